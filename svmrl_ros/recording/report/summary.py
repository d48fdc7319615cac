"""`metrics.json`."""

import json
import math
from contextlib import suppress
from pathlib import Path

import yaml

from svmrl_ros.files import save_output
from svmrl_ros.motion.metrics import Metrics
from svmrl_ros.recording.bag.notes import read_baseline, read_baseline_stop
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


def _plain(metrics: Metrics) -> dict[str, list[float | None]]:
    return {
        name: [value if math.isfinite(value) else None for value in values.tolist()]
        for name, values in metrics._asdict().items()
    }
