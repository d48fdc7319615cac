"""Commands that belong to no reference, such as those of another controller."""

from collections.abc import Collection

from svmrl_ros.cdr import NANOSECONDS
from svmrl_ros.recording.bag.decoding import command_rows, decoded
from svmrl_ros.recording.bag.reader import Bag
from svmrl_ros.recording.page import Page
from svmrl_ros.recording.report import plots
from svmrl_ros.recording.report.analysis import Analysis
from svmrl_ros.recording.report.arms import MAX_ARMS, command_topics, holds_torque
from svmrl_ros.recording.report.envelope import Envelope
from svmrl_ros.recording.report.sections import MAX_PLOTTED_JOINTS
from svmrl_ros.topics import COMMANDS


def describe_commands(page: Page, label: str, bag: Bag, arms: Collection[Analysis]) -> None:
    """Plot each topic of commands that the tracking of the bag's arms does not show."""
    shown = {arm.topics.get(COMMANDS.role) for arm in arms if arm.tracking}
    topics = [topic for topic in command_topics(bag) if topic not in shown]
    if not topics:
        return
    if topics[MAX_ARMS:]:
        page.notice(f"A page plots {MAX_ARMS} topics of commands, of the {len(topics)} in {label}.")
    start = min((arm.first_arrival for arm in arms if arm.sources), default=None)
    found: dict[str, tuple[Envelope, int]] = {}
    for block in bag.blocks(topics[:MAX_ARMS]):
        for topic, batch in block.items():
            start = int(batch.arrival[0]) if start is None else start
            lengths = (len(message.data) for _, message in decoded(batch, COMMANDS.message_type))
            if topic not in found and (width := next(filter(None, lengths), 0)):
                found[topic] = Envelope(min(width, MAX_PLOTTED_JOINTS)), width
            if topic in found:
                envelope, width = found[topic]
                rows = command_rows(batch, width)[:, :MAX_PLOTTED_JOINTS]
                envelope.add((batch.arrival - start) / NANOSECONDS, rows)
    for topic, (envelope, width) in found.items():
        columns = {f"data[{n}]": (envelope, n) for n in range(min(width, MAX_PLOTTED_JOINTS))}
        ylabel = "torque, Nm" if holds_torque(topic) else "command"
        page.heading(f"Commands on {topic}")
        page.figure(
            plots.overlay_figure(list(columns), ylabel, {label: columns}),
            "By the time of their arrival. A command names no joints: its order is that of its "
            "controller's setting `joints`.",
        )
