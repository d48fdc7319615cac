"""`metrics.json`, and the few lines of it that a command prints."""

import json
import math
from contextlib import suppress
from pathlib import Path

import yaml

from svmrl_ros.files import save_output
from svmrl_ros.motion.metrics import Metrics
from svmrl_ros.recording.bag.notes import read_baseline, read_baseline_stop
from svmrl_ros.recording.page import text_table
from svmrl_ros.recording.report.analysis import Analysis
from svmrl_ros.recording.report.tracking import Episode, representative_episodes

METRICS_VERSION = 1


def run_settings(analysis: Analysis) -> dict[str, str]:
    """Return the settings that tell runs apart, as far as the bag has them."""
    wanted = {"svmrl_controller": ("controller", "seed"), "arm_sim": ("plant", "drive", "scenario")}
    found: dict[str, str] = {}
    with suppress(yaml.YAMLError, RecursionError, KeyError, TypeError):
        tree = yaml.load(analysis.run.config, yaml.BaseLoader)
        for node, names in wanted.items():
            values = tree[node]["ros__parameters"]
            found |= {name: str.strip(values[name]) for name in names if name in values}
    return found


def baseline_of(analysis: Analysis, episode: Episode) -> Metrics | None:
    """Return PD's result in an episode, if the bag has it and the two can be compared."""
    if episode.stopped or not episode.complete:
        return None
    return read_baseline(analysis.bag.findings.notes, episode.number, len(episode.metrics.rms))


def baseline_stop_notice(episode: int, time: float, reason: str) -> str:
    """Return why a result has no PD beside it."""
    return (
        f"PD on the same arm was stopped {time:,.2f} s into episode {episode}, so it has no result "
        f"from there on: {reason.rstrip('.')}."
    )


def oscillation_notice(joints: str) -> str:
    """Return what a reader must know about joints that oscillated."""
    return f"The arm oscillated, and its gains were lowered: {joints}."


def write_metrics(analysis: Analysis, path: Path) -> None:
    """Write `metrics.json`."""
    tracking = analysis.tracking
    episodes = []
    for episode in analysis.episodes:
        baseline = baseline_of(analysis, episode)
        episodes.append(
            {
                "episode": episode.number,
                "start": round(episode.start, 6),
                "end": round(episode.end, 6),
                "steps": episode.steps,
                "complete": episode.complete,
                "stopped": episode.stopped,
                **_plain(episode.metrics),
                "tool_error_mm": episode.tool_error if math.isfinite(episode.tool_error) else None,
                "pd": baseline and _plain(baseline),
            }
        )
    document = {
        "version": METRICS_VERSION,
        "controller": run_settings(analysis).get("controller"),
        "joints": tracking.joints if tracking else (),
        "unit": tracking.unit if tracking else None,
        "problems": analysis.problems,
        "oscillation": analysis.status.oscillation or None,
        "stops": [
            {"time": round(stop.start, 6), "reason": stop.reason} for stop in analysis.status.stops
        ],
        "pd_stop": read_baseline_stop(analysis.bag.findings.notes),
        "result_episode": representative_episodes(analysis.episodes)[-1].number
        if episodes
        else None,
        "episodes": episodes,
    }
    save_output(path, json.dumps(document, indent=1, allow_nan=False) + "\n")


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


def _plain(metrics: Metrics) -> dict[str, list[float | None]]:
    return {
        name: [value if math.isfinite(value) else None for value in values.tolist()]
        for name, values in metrics._asdict().items()
    }
