"""The figures of a report."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogFormatter, MaxNLocator
from matplotlib.transforms import blended_transform_factory

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.recording.page import literal, new_figure, new_panels
from svmrl_ros.recording.report.contact import ContactLog
from svmrl_ros.recording.report.envelope import TAIL_SECONDS, Envelope
from svmrl_ros.recording.report.states import Source
from svmrl_ros.recording.report.status import Event
from svmrl_ros.recording.report.tracking import Tracking

BASELINE = "PD"
_FIELDS = ("position, rad", "velocity, rad/s", "effort, Nm")
_MARKED_EVENTS, _NAMED_JOINTS = 50, 10


def learning_figure(
    joints: Sequence[str], unit: str, curves: Mapping[str, tuple[Vector, Matrix]]
) -> Figure:
    """Plot RMS errors, with a panel per joint. A curve is its episodes and a row for each."""
    figure, panels = _panels(joints)
    for joint, panel in enumerate(panels):
        for label, (numbers, errors) in curves.items():
            style = {"color": "0.35", "linestyle": "--"} if label == BASELINE else {}
            marker = "." if len(numbers) <= 60 else None
            panel.plot(numbers, errors[:, joint], marker=marker, label=literal(label), **style)
        _error_scale(panel, np.concatenate([errors[:, joint] for _, errors in curves.values()]))
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        panel.set(xlabel=unit, ylabel="RMS error, rad")
    panels[0].legend(fontsize="small")
    return figure


def joint_figure(
    tracking: Tracking, joint: int, measured: tuple[Envelope, int], events: Sequence[Event]
) -> Figure:
    """Plot a joint's angle, error and torque over the whole run, and over its last seconds.

    Args:
        measured: An envelope and its column with all the joint's angles, also those from times
            when the controller was silent.
    """
    count = len(tracking.joints)
    end = tracking.motion.end
    views: list[tuple[str, tuple[Envelope, int], Envelope, Envelope]] = [
        ("whole run", measured, tracking.motion, tracking.torque)
    ]
    if end - tracking.motion.start > TAIL_SECONDS:
        # Just short of the full time, so that the step before an episode is not among them.
        start = end - TAIL_SECONDS + 1e-6
        tails = tracking.motion.between(start, end), tracking.torque.between(start, end)
        views.append((f"last {TAIL_SECONDS:g} s", (tails[0], count + joint), *tails))
    figure, axes = new_figure(3, len(views), row_height=1.8, fitted=False, sharex="col")
    figure.subplots_adjust(left=0.095, right=0.985, bottom=0.09, top=0.945, wspace=0.18)
    for (title, actual, motion, torque), panels in zip(views, axes.T, strict=True):
        angles, errors, torques = panels
        _draw(angles, motion, joint, color="0.7", linewidth=3, label="reference")
        _draw(angles, *actual, label="actual")
        _draw(errors, motion, 2 * count + joint, color="C3")
        _draw(torques, torque, joint, color="C2")
        angles.set_title(title, fontsize="medium", loc="left", y=1.0)
        torques.set_xlabel("time, s")
    for panel, label in zip(axes[:, 0], ("angle, rad", "error, rad", "torque, Nm"), strict=True):
        panel.set_ylabel(label)
        panel.yaxis.set_label_coords(
            0.022, 0.5, blended_transform_factory(figure.transFigure, panel.transAxes)
        )
        for event in events[:_MARKED_EVENTS]:
            panel.axvline(event.time, color="C1", linewidth=1, linestyle=":")
    axes[0, -1].legend(
        loc="lower right", bbox_to_anchor=(1, 0.97), ncol=2, frameon=False, fontsize="small"
    )
    return figure


def state_figure(source: Source, joint: int) -> Figure:
    """Plot whichever of a joint's position, velocity and effort its states hold."""
    columns = {label: field * len(source.names) + joint for field, label in enumerate(_FIELDS)}
    shown = [label for label, column in columns.items() if source.envelope.has(column)]
    figure, axes = new_figure(1, max(len(shown), 1), row_height=2.2)
    for panel, label in zip(axes.flat, shown or _FIELDS[:1], strict=True):
        _draw(panel, source.envelope, columns[label], color=f"C{_FIELDS.index(label)}")
        panel.set(xlabel="time, s", ylabel=label)
    return figure


def interval_figure(sources: Sequence[Source]) -> Figure:
    """Plot the time between consecutive states."""
    figure, axes = new_figure(row_height=2.2)
    panel = axes[0, 0]
    for number, source in enumerate(sources, 1):
        time, seconds = source.intervals.envelope.line(0, broken=False)
        panel.plot(time, 1000 * seconds, linewidth=1, label=f"set {number}")
    panel.set(xlabel="time, s", ylabel="interval, ms")
    panel.set_ylim(0, 1.1 * panel.get_ylim()[1])
    if len(sources) > 1:
        panel.legend(fontsize="small")
    return figure


def dictionary_figure(sizes: Envelope) -> Figure:
    """Plot the size of the kernel dictionary over time."""
    figure, ((panel,),) = new_figure(row_height=2.2)
    _draw(panel, sizes, 0, broken=False, linewidth=1.5)
    panel.set(xlabel="time, s", ylabel="entries")
    return figure


def contact_figure(contact: ContactLog, events: Sequence[Event]) -> Figure:
    """Plot the external force at the tool, and the external torque on each joint."""
    figure, ((force,), (torque,)) = new_figure(2, 1, row_height=2.2, sharex="col")
    _draw(force, contact.force, 0, color="C3")
    force.set(ylabel="force at the tool, N", ylim=(0, None))
    torque.set(xlabel="time, s", ylabel="torque, Nm")
    if contact.torque:
        for joint, name in enumerate(contact.joints[:_NAMED_JOINTS]):
            _draw(torque, contact.torque, joint, label=literal(name, 30))
        torque.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small", frameon=False)
    for panel, event in product((force, torque), events[:_MARKED_EVENTS]):
        panel.axvline(event.time, color="C1", linewidth=1, linestyle=":")
    return figure


def overlay_figure(
    joints: Sequence[str], ylabel: str, lines: Mapping[str, Mapping[str, tuple[Envelope, int]]]
) -> Figure:
    """Plot several runs over each other. Each gives an envelope and a column for its joints."""
    figure, panels = _panels(joints)
    for joint, panel in zip(joints, panels, strict=True):
        for number, columns in enumerate(lines.values()):
            if joint in columns:
                _draw(panel, *columns[joint], color=f"C{number}", alpha=0.7)
        panel.set(xlabel="time, s", ylabel=ylabel)
    # Above the panels, where it hides no peak.
    keys = [Line2D([], [], color=f"C{n}", label=literal(label)) for n, label in enumerate(lines)]
    panels[0].legend(handles=keys, loc="lower left", bbox_to_anchor=(0, 1.1), fontsize="small")
    return figure


def _panels(joints: Sequence[str]) -> tuple[Figure, list[Any]]:
    figure, panels = new_panels(len(joints), 2 if len(joints) <= 4 else 3, row_height=2.8)
    for panel, joint in zip(panels, joints, strict=True):
        panel.set_title(literal(joint, 30), fontsize="medium")
    return figure, panels


def _error_scale(panel: Any, errors: Vector) -> None:
    known = errors[np.isfinite(errors)]
    if len(known) and 0 < 10 * known.min() < known.max():
        panel.set_yscale("log")
        panel.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(0, 0)))
    else:
        panel.set_ylim(0, 1.1 * known.max(initial=0) or None)


def _draw(panel: Any, envelope: Envelope, column: int, broken: bool = True, **style: Any) -> None:
    time, values = envelope.line(column, broken)
    # A line cannot show a bin that has gaps on both sides.
    missing = np.isnan(np.pad(values, 2, constant_values=np.nan))
    alone = np.flatnonzero(~missing[2:-2] & missing[1:-3] & missing[4:]).tolist()
    marks = {"marker": ".", "markevery": alone} if alone else {}
    panel.plot(time, values, **{"linewidth": 1, **marks, **style})
