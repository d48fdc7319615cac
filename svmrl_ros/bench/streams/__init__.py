"""The lag, the smoothness and the cost of streamed targets, beside a path that is known ahead."""

import argparse
from pathlib import Path

from svmrl_ros.bench.csv_file import write_csv
from svmrl_ros.bench.geared import OURS
from svmrl_ros.bench.geared.runs import Case, build
from svmrl_ros.bench.mismatch import add_arms
from svmrl_ros.bench.streams.runs import PLANNED, Result, Run, microseconds_a_step, run
from svmrl_ros.bench.streams.senders import SENDERS
from svmrl_ros.bench.sweep import add_count, add_sweep_arguments, sweep
from svmrl_ros.recording.page import Page
from svmrl_ros.recording.run_folder import REPORT_NAME
from svmrl_ros.recording.text import cell_text

DRIVES, FORMS = ("rough", "geared"), (PLANNED, *SENDERS)
# In Hz: the rate of the runs, and that at which the cost is measured.
RATE, COST_RATE = 500.0, 1000.0
HEADER = ("Arm", "Drive", "Form", "Lag, ms", "Error, mm", "Torque noise, % of the limit", "Stop")
COST_HEADER = ("Arm", "Form", "µs a step")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_arms(parser)
    add_count(parser, "--seconds", 20, "the length of a run, of which the last 10 s count")
    add_sweep_arguments(parser)


def main(arguments: argparse.Namespace, out: Path) -> int:
    """Run the study, and write its page and its runs."""
    cases = [Case(urdf, drive, RATE, 0, OURS) for urdf in arguments.urdf for drive in DRIVES]
    for case in cases:
        build(case).close()
    jobs = [Run(case, form, arguments.seconds) for case in cases for form in FORMS]
    results = sweep(run, jobs, "streams", arguments.jobs, arguments.scheduler)
    rows = [
        (Path(case.urdf).stem, case.drive, form, *result)
        for (case, form, _), result in zip(jobs, results, strict=True)
    ]
    seconds = arguments.seconds / 4
    costs = [
        (
            Path(case.urdf).stem,
            form,
            microseconds_a_step(case._replace(rate=COST_RATE), form, seconds),
        )
        for case in cases[:: len(DRIVES)]
        for form in FORMS
    ]
    page = Page("Streams")
    page.table(HEADER, rows, "How the tool follows the sender's path, from a fresh start.")
    page.table(COST_HEADER, costs, "What the reference costs a loop at 1 kHz, on average.")
    page.save(out / REPORT_NAME)
    write_csv(out / "runs.csv", ("arm", "drive", "form", *Result._fields), rows)
    for row in (HEADER, *rows, COST_HEADER, *costs):
        print("; ".join(map(cell_text, row)))
    return 0
