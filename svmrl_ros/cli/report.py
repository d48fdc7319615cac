"""Turn a bag into report.html and metrics.json, or several bags into one comparison page.

It reads MCAP and SQLite bags of any recorder, also when they are cut off or lack metadata.yaml.
"""

import argparse
import os
import sys
from pathlib import Path

from svmrl_ros.cli.bringup.plan import dated_folder
from svmrl_ros.errors import InputError
from svmrl_ros.recording.report.outputs import make_report
from svmrl_ros.recording.report.sections import timing_lines
from svmrl_ros.recording.report.summary import metrics_table
from svmrl_ros.recording.settings import METRICS_NAME, REPORT_NAME


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the bags and --out."""
    parser.add_argument(
        "bags",
        nargs="+",
        type=Path,
        metavar="BAG",
        help="a rosbag2 folder, a run's folder, or an .mcap or .db3 file",
    )
    parser.add_argument(
        "--out", metavar="DIR", help="where the files go (default: runs/report-<date-time>)"
    )


def main(arguments: argparse.Namespace) -> int:
    """Write the report, and say what the bags lack."""
    out = Path(arguments.out).expanduser() if arguments.out else None
    for name in (REPORT_NAME, METRICS_NAME):
        if out and os.path.lexists(out / name):
            raise InputError(f"{out}: already holds a {name}. Give --out a new folder.")
    report = make_report(arguments.bags)
    try:
        out = out or dated_folder("report-")
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{out or 'runs'}: cannot write a report there: {error.strerror}."
        ) from None
    report.save(out)
    for problem in report.problems:
        print(problem, file=sys.stderr)
    for label, arm in report.arms.items():
        for line in timing_lines(arm):
            print(f"{label}: {line}")
        if len(report.arms) == 1 and arm.tracking:
            print(metrics_table(out / METRICS_NAME))
    print(f"Wrote {out / REPORT_NAME}")
    return 0
