"""Turn a bag into report.html and metrics.json, or several bags into one comparison page.

It reads MCAP and SQLite bags of any recorder, also when they are cut off or lack metadata.yaml.
"""

import argparse
import sys
from pathlib import Path

from svmrl_ros.recording.report.outputs import make_report
from svmrl_ros.recording.report.sections import timing_lines
from svmrl_ros.recording.result import metrics_table
from svmrl_ros.recording.run_folder import (
    IDENTIFIED_FILES,
    METRICS_NAME,
    REPORT_NAME,
    output_folder,
    require_unused,
)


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
    files = REPORT_NAME, METRICS_NAME, *IDENTIFIED_FILES
    if arguments.out:
        # Before the bags are read, which can take minutes.
        require_unused(arguments.out, files, "a report")
    report = make_report(arguments.bags)
    out = output_folder(arguments.out, files, "a report", prefix="report-")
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
