"""The parts of a report on one arm."""

from collections.abc import Sequence

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.recording.bag.notes import read_baseline_stop
from svmrl_ros.recording.page import Page
from svmrl_ros.recording.report import plots
from svmrl_ros.recording.report.analysis import Analysis
from svmrl_ros.recording.report.states import GAP_FACTOR, Source
from svmrl_ros.recording.report.summary import baseline_of, run_settings
from svmrl_ros.recording.report.tracking import (
    WINDOW_SECONDS,
    Episode,
    Tracking,
    representative_episodes,
)
from svmrl_ros.recording.result import baseline_stop_notice, oscillation_notice
from svmrl_ros.recording.text import cell_text
from svmrl_ros.topics import REFERENCE, STATES

# These keep a page under 10 MB.
MAX_PLOTTED_JOINTS = 30
MAX_TABLE_ROWS = 400
PEAKS = "Each line passes through the least and greatest value of every pixel, so no peak is lost."


def describe_results(page: Page, analysis: Analysis) -> None:
    """Add what was recorded of an arm, and how well it tracked."""
    if analysis.status.oscillation:
        page.notice(oscillation_notice(analysis.status.oscillation))
    page.paragraph(overview(analysis))
    for problem in analysis.problems:
        page.notice(problem)
    if analysis.tracking:
        _results(page, analysis, analysis.tracking)


def describe_recording(page: Page, analysis: Analysis) -> None:
    """Add the controller's status, the states and the settings."""
    _status(page, analysis)
    if analysis.contact.force.has(0):
        page.heading("Contact")
        page.figure(
            plots.contact_figure(analysis.contact, analysis.status.events[1:]),
            f"The estimate of what touched the arm, which peaks at "
            f"{analysis.contact.force.extremes(0)[1]:.3g} N. It includes the model's own error, "
            "most of all in the first seconds, and any part that was not announced.",
        )
    if analysis.sources:
        _timing(page, analysis.sources)
        _joints(page, analysis)
    if analysis.run.config:
        page.heading("Settings")
        page.listing("config.yaml", analysis.run.config)


def overview(analysis: Analysis) -> str:
    """Return a few sentences that say what was recorded."""
    topic = analysis.topics[STATES.role]
    if not analysis.sources:
        return f"No state was recorded on {topic}."
    states = sum(source.count for source in analysis.sources)
    duration = max(source.intervals.duration for source in analysis.sources)
    text = f"{states:,} states on {topic}, over {duration:,.2f} s."
    if analysis.tracking:
        text += (
            f" {analysis.tracking.steps:,} have a reference on {analysis.topics[REFERENCE.role]}."
        )
    else:
        text += " They have no reference, so there is no tracking error to show."
    if settings := run_settings(analysis):
        text += (
            " Settings: " + ", ".join(f"{name} {value}" for name, value in settings.items()) + "."
        )
    return text + " For a prismatic joint, read m and N for rad and Nm."


def stop_notice(analysis: Analysis) -> str:
    """Return what a reader of the results must know about stops, if there were any."""
    if not any(episode.stopped for episode in analysis.episodes):
        return ""
    first = analysis.status.stops[0]
    counted = representative_episodes(analysis.episodes)[-1].stopped
    return (
        f"The controller stopped the arm at {first.start:,.2f} s: {first.reason.rstrip('.')}. "
        "An arm that is held sits on its reference, so "
        + ("the result understates the error." if counted else "the result leaves such times out.")
    )


def timing_lines(analysis: Analysis) -> list[str]:
    """Return the rate and gaps of each set of joints, for a terminal."""
    return [
        f"{source.count:,} states at {cell_text(source.intervals.rate)} Hz, "
        f"gaps: {source.intervals.gap_count:,}, "
        f"longest interval: {cell_text(1000 * source.intervals.longest)} ms"
        for source in analysis.sources
    ]


def learning_curve(episodes: Sequence[Episode]) -> tuple[Vector, Matrix]:
    """Return the numbers and RMS errors of the episodes that tell how well the arm tracked."""
    shown = representative_episodes(episodes)
    numbers = np.array([episode.number for episode in shown], float)
    return numbers, np.array([episode.metrics.rms for episode in shown])


def _results(page: Page, analysis: Analysis, tracking: Tracking) -> None:
    episodes = analysis.episodes
    last = representative_episodes(episodes)[-1]
    if note := stop_notice(analysis):
        page.notice(note)
    page.heading(f"Result in {tracking.unit} {last.number}")
    columns = {"Joint": tracking.joints, "RMS error, rad": last.metrics.rms}
    if baseline := baseline_of(analysis, last):
        columns["PD's, rad"] = baseline.rms
        columns["PD / this"] = baseline.rms / np.where(last.metrics.rms, last.metrics.rms, np.nan)
    columns["MSE, rad²"] = last.metrics.mse
    columns["Max error, rad"] = last.metrics.max_error
    columns["Max torque, Nm"] = last.metrics.max_torque
    columns["RMS torque change per step, Nm"] = last.metrics.rms_torque_change
    caption = f"From {last.start:,.2f} to {last.end:,.2f} s"
    caption += "." if last.complete else f", which is only a part of the {tracking.unit}."
    page.table(list(columns), zip(*columns.values(), strict=True), caption)
    if stop := read_baseline_stop(analysis.bag.findings.notes):
        page.paragraph(baseline_stop_notice(**stop))
    if np.isfinite(last.tool_error):
        page.paragraph(
            f"The tool's RMS error is {last.tool_error:.3g} mm, as the encoders show it."
        )

    page.heading("Learning curve")
    curves = {run_settings(analysis).get("controller", "this run"): learning_curve(episodes)}
    caption = f"RMS error in each {tracking.unit}"
    caption += f" of {WINDOW_SECONDS:g} s" if tracking.unit == "window" else ""
    pd = {
        episode.number: found.rms
        for episode in episodes
        if (found := baseline_of(analysis, episode))
    }
    if pd:
        curves[plots.BASELINE] = np.array(list(pd), float), np.array(list(pd.values()))
        caption += ", beside PD's on the same arm and path with the same seed"
    joints = tracking.joints[:MAX_PLOTTED_JOINTS]
    page.figure(plots.learning_figure(joints, tracking.unit, curves), caption + ".")
    rows = [
        [
            episode.number,
            episode.start,
            episode.steps,
            episode.complete,
            episode.stopped,
            *episode.metrics.rms[: len(joints)],
        ]
        for episode in episodes[-MAX_TABLE_ROWS:]
    ]
    which = (
        f"the last {len(rows)} {tracking.unit}s"
        if episodes[len(rows) :]
        else f"every {tracking.unit}"
    )
    header = [tracking.unit.capitalize(), "Start, s", "Steps", "Complete", "Stopped", *joints]
    page.table(header, rows, f"RMS error in rad in {which}", folded=True)


def _status(page: Page, analysis: Analysis) -> None:
    status = analysis.status
    if status.dictionary_size.extremes(0)[1] > 0:
        page.heading("Dictionary growth")
        figure = plots.dictionary_figure(status.dictionary_size)
        page.figure(figure, "The number of samples that the largest kernel model keeps.")
    if status.events:
        page.heading("Modes")
        caption = "Dotted lines mark later changes in the plots." if status.events[1:] else ""
        if status.event_count > len(status.events):
            caption = f"The first {len(status.events)} of {status.event_count:,} changes."
        rows = [event._replace(time=round(event.time, 3)) for event in sorted(status.events)]
        page.table(["Time, s", "What", "Became", "Reason"], rows, caption)
    if "missed_states" in status.latest:
        page.paragraph(
            f"In all, the controller missed {status.latest['missed_states']} states, "
            f"and skipped learning in {status.latest.get('skipped_learning', '0')} steps."
        )


def _joints(page: Page, analysis: Analysis) -> None:
    page.heading("Joints")
    page.paragraph(PEAKS)
    tracked = analysis.tracking.joints if analysis.tracking else ()
    measured: dict[str, tuple[Source, int]] = {}
    for source in sorted(analysis.sources, key=lambda source: -source.count):
        for column, name in enumerate(source.names):
            measured.setdefault(name, (source, column))
    events = [event for event in analysis.status.events[1:] if event.subject != "supervisor"]
    names = [name for name in dict.fromkeys([*tracked, *measured]) if name in measured]
    for name in names[:MAX_PLOTTED_JOINTS]:
        page.heading(name, level=3)
        source, column = measured[name]
        if analysis.tracking and name in tracked:
            joint = tracked.index(name)
            figure = plots.joint_figure(analysis.tracking, joint, (source.envelope, column), events)
            overall = analysis.tracking.overall()
            error, torque = overall.max_error[joint], overall.max_torque[joint]
            peaks = f"Largest error {error:.4g} rad"
            page.figure(
                figure, peaks + ("." if np.isnan(torque) else f", largest torque {torque:.4g} Nm.")
            )
        else:
            low, high = source.envelope.extremes(column)
            caption = f"From {low:.4g} to {high:.4g} rad." if low <= high else "It has no position."
            page.figure(plots.state_figure(source, column), caption)
    if names[MAX_PLOTTED_JOINTS:]:
        page.notice(
            f"A page plots {MAX_PLOTTED_JOINTS} joints. "
            f"It leaves out {', '.join(names[MAX_PLOTTED_JOINTS:])}."
        )


def _timing(page: Page, sources: Sequence[Source]) -> None:
    page.heading("Rate and gaps")
    header = ["Set", "Joints", "States", "Mean rate, Hz", "Median interval, ms", "Longest, ms"]
    header += ["Gaps", "Bad stamps", "Missing positions"]
    rows = [
        [
            number,
            len(source.names),
            source.count,
            source.intervals.rate,
            1000 * source.intervals.median,
            1000 * source.intervals.longest,
            source.intervals.gap_count,
            source.clock.bad_stamps,
            source.bad_positions,
        ]
        for number, source in enumerate(sources, 1)
    ]
    page.table(
        header,
        rows,
        f"A set is the states that name the same joints. A gap is an interval of over {GAP_FACTOR} "
        "times the median. A bad stamp is zero, repeated, backward or far ahead.",
    )
    if any(source.intervals.longest > 1.001 * source.intervals.median for source in sources):
        page.figure(plots.interval_figure(sources), "The time between consecutive states.")
    gaps = [
        [number, f"{gap.start:,.3f}", 1000 * gap.length]
        for number, source in enumerate(sources, 1)
        for gap in source.intervals.longest_gaps
    ]
    if gaps:
        page.table(["Set", "From, s", "Length, ms"], gaps, "The longest gaps.")
