"""The few lines of `metrics.json` that a command or a launch file prints."""

import json
from pathlib import Path

from svmrl_ros.recording.run_folder import METRICS_NAME, REPORT_NAME
from svmrl_ros.recording.text import text_table


def result_text(out: Path) -> str:
    """Return a run's errors beside PD's and where its report is, or nothing if it has none."""
    if not (out / METRICS_NAME).exists():
        return ""
    return f"{metrics_table(out / METRICS_NAME)}\nReport: {out / REPORT_NAME}"


def metrics_table(path: Path) -> str:
    """Return the RMS error of a run's result episode beside PD's, from `metrics.json`."""
    document = json.loads(path.read_text(encoding="utf-8"))
    if not document["episodes"]:
        return "The controller followed no reference, so there is no error to show."
    (last,) = (row for row in document["episodes"] if row["episode"] == document["result_episode"])
    columns = {"joint": document["joints"], document["controller"] or "error": last["rms"]}
    if last["pd"]:
        columns["PD"] = last["pd"]["rms"]
        columns["PD / this"] = [
            f"{pd / own:.2f}" if pd is not None and own else None
            for pd, own in zip(last["pd"]["rms"], last["rms"], strict=True)
        ]
    cut = "" if last["complete"] else f" (its first {last['steps']:,} steps)"
    title = f"RMS error in {document['unit']} {last['episode']}{cut}, in rad:"
    lines = [title, text_table(list(columns), zip(*columns.values(), strict=True))]
    if last.get("tool_error_mm") is not None:
        lines.append(f"RMS error of the tool: {last['tool_error_mm']:.3g} mm")
    if document.get("pd_stop"):
        lines.append(baseline_stop_notice(**document["pd_stop"]))
    if document.get("oscillation"):
        lines.append(oscillation_notice(document["oscillation"]))
    if last["stopped"]:
        lines.append("This understates the error, because the arm was stopped and held in it.")
    for stop in document["stops"][-1:]:
        lines.append(f"Stopped at {stop['time']:,.2f} s: {stop['reason']}")
    return "\n".join(lines)


def baseline_stop_notice(episode: int, time: float, reason: str) -> str:
    """Return why a result has no PD beside it."""
    return (
        f"PD on the same arm was stopped {time:,.2f} s into episode {episode}, so it has no result "
        f"from there on: {reason.rstrip('.')}."
    )


def oscillation_notice(joints: str) -> str:
    """Return what a reader must know about joints that oscillated."""
    return f"The arm oscillated, and its gains were lowered: {joints}."
