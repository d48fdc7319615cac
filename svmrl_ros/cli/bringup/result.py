"""What a command or a launch file says when a run has ended."""

from pathlib import Path

from svmrl_ros.recording.report.summary import metrics_table
from svmrl_ros.recording.run_folder import METRICS_NAME, REPORT_NAME


def result_text(out: Path) -> str:
    """Return a run's errors beside PD's and where its report is, or nothing if it has none."""
    if not (out / METRICS_NAME).exists():
        return ""
    return f"{metrics_table(out / METRICS_NAME)}\nReport: {out / REPORT_NAME}"
