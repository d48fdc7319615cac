"""One page for several bags, or for several arms in one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from svmrl_ros.recording.page import Page
from svmrl_ros.recording.report import plots
from svmrl_ros.recording.report.analysis import Analysis
from svmrl_ros.recording.report.envelope import Envelope
from svmrl_ros.recording.report.sections import (
    MAX_PLOTTED_JOINTS,
    PEAKS,
    learning_curve,
    overview,
    stop_notice,
)
from svmrl_ros.recording.report.summary import run_settings
from svmrl_ros.recording.report.tracking import Episode, Tracking, representative_episodes

Columns = dict[str, tuple[Envelope, int]]


def compare(page: Page, runs: Mapping[str, Analysis]) -> None:
    """Add tables and plots that set the labelled runs side by side. Joints are matched by name."""
    header = ["Bag", "Controller", "States", "Duration, s", "Mean rate, Hz", "Gaps"]
    page.table([*header, "Longest interval, ms"], [_facts(*run) for run in runs.items()])
    for label, analysis in runs.items():
        for notice in filter(None, [*analysis.problems, stop_notice(analysis)]):
            page.notice(f"{label}: {notice}")
    tracked = {label: run.tracking for label, run in runs.items() if run.tracking}
    if tracked:
        _results(page, tracked, {label: runs[label].episodes for label in tracked})
        errors = {label: _columns(t.joints, t.motion, 2) for label, t in tracked.items()}
        _overlay(page, "Error", "error, rad", errors)
        torques = {label: _columns(t.joints, t.torque) for label, t in tracked.items()}
        _overlay(page, "Torque", "torque, Nm", torques)
    positions: dict[str, Columns] = {label: {} for label in runs}
    for label, analysis in runs.items():
        for source in sorted(analysis.sources, key=lambda source: source.count):
            positions[label] |= _columns(source.names, source.envelope)
    _overlay(page, "Position", "position, rad", positions)
    page.heading("The bags")
    for label, analysis in runs.items():
        page.heading(label, level=3)
        page.paragraph(overview(analysis))
        if analysis.run.config:
            page.listing("config.yaml", analysis.run.config)


def _facts(label: str, analysis: Analysis) -> list[Any]:
    named = [label, run_settings(analysis).get("controller")]
    if not analysis.sources:
        return [*named, 0, None, None, None, None]
    source = max(analysis.sources, key=lambda source: source.count)
    timing = source.intervals
    return [
        *named,
        source.count,
        timing.duration,
        timing.rate,
        timing.gap_count,
        1000 * timing.longest,
    ]


def _results(
    page: Page, tracked: Mapping[str, Tracking], episodes: Mapping[str, list[Episode]]
) -> None:
    joints = list(dict.fromkeys(name for run in tracked.values() for name in run.joints))
    last = {label: representative_episodes(found)[-1] for label, found in episodes.items()}
    rows = [
        [
            joint,
            label,
            f"{run.unit} {last[label].number}" + ("" if last[label].complete else ", partial"),
        ]
        + [values[run.joints.index(joint)] for values in last[label].metrics[1:]]
        for joint in joints
        for label, run in tracked.items()
        if joint in run.joints
    ]
    page.heading("Result at the end of each run")
    header = ["Joint", "Bag", "In", "RMS error, rad", "Max error, rad", "Max torque, Nm"]
    page.table([*header, "RMS torque change per step, Nm"], rows)

    page.heading("Learning curve")
    joints = joints[:MAX_PLOTTED_JOINTS]
    curves = {}
    for label, run in tracked.items():
        numbers, errors = learning_curve(episodes[label])
        known = dict(zip(run.joints, errors.T, strict=True))
        absent = np.full(len(numbers), np.nan)
        curves[label] = numbers, np.column_stack([known.get(joint, absent) for joint in joints])
    unit = " or ".join(sorted({run.unit for run in tracked.values()}))
    page.figure(plots.learning_figure(joints, unit, curves), f"RMS error in each {unit}.")


def _columns(joints: tuple[str, ...], envelope: Envelope, group: int = 0) -> Columns:
    return {name: (envelope, group * len(joints) + index) for index, name in enumerate(joints)}


def _overlay(page: Page, title: str, ylabel: str, lines: Mapping[str, Columns]) -> None:
    joints = list(dict.fromkeys(joint for columns in lines.values() for joint in columns))
    if joints:
        page.heading(title)
        shown = joints[:MAX_PLOTTED_JOINTS]
        caption = PEAKS + ("" if shown == joints else f" Only {len(shown)} joints are plotted.")
        page.figure(plots.overlay_figure(shown, ylabel, lines), caption)
