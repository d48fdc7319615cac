"""The `recorder` node, which writes a run's topics to a bag and then its metrics and report.

It never waits on a message. It wakes at a fixed period, takes whatever the middleware has queued
as raw bytes, and writes that in one go.
"""

import gc
import importlib
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from svmrl_ros.files import MEGABYTE
from svmrl_ros.nodes.delivery import KEEP_ALL
from svmrl_ros.nodes.parameters import declare_settings, read_settings
from svmrl_ros.nodes.runtime import Callbacks, Inbox, best_effort, reliable, run_node
from svmrl_ros.recording.bag.contents import Message
from svmrl_ros.recording.bag.yielding import yielding_cpu
from svmrl_ros.recording.run_folder import CONFIG_NAME, claim_folder
from svmrl_ros.recording.run_record import RunRecord
from svmrl_ros.recording.settings import RecorderSettings
from svmrl_ros.signals import Signals
from svmrl_ros.topics import (
    COMMANDS,
    EXTERNAL_TORQUE,
    EXTERNAL_WRENCH,
    REFERENCE,
    STATES,
    TOPICS,
    RecordedTopic,
)

NAME = "recorder"
# A kill loses one period of messages, plus the time for which the recorder was kept waiting.
PERIOD = 0.03
NICENESS = 5
SILENCE_AFTER_INTERRUPT = 0.5
SILENCE_AFTER_TERMINATION = 0.15
MAX_DRAIN_SECONDS = 2.0
# As many as Fast DDS keeps by default: 5 s at 1 kHz.
_DEPTH = 5000
_BATCH_BYTES = 8 * MEGABYTE
# No message is taken to be longer on its way.
_TRANSIT_NS = 1_000_000_000
_REPORT_MODULE = "svmrl_ros.recording.report.outputs"


class TopicQueue:
    """A topic's queue of raw messages."""

    def __init__(self, node: Node, topic: RecordedTopic, settings: RecorderSettings) -> None:
        package, _, kind = topic.message_type.split("/")
        message_class = getattr(importlib.import_module(f"{package}.msg"), kind)
        source = topic.copy or topic.name
        self._inbox = Inbox(node, message_class, source, _qos(topic, settings), raw=True)
        self._name = node.resolve_topic_name(topic.name)
        # Nodes in lockstep share a clock. A driver may run on a machine whose clock differs.
        self._shared_clock = settings.lockstep and not topic.latched
        self._ahead: list[Message] = []
        self._last_until = time.time_ns()
        self._newest = 0

    def take(self, until: int) -> list[Message]:
        """Return the messages that came up to a time in ns, so that batches do not overlap."""
        messages, self._ahead = self._ahead, []
        since, self._last_until = self._last_until, until
        began = time.time_ns()
        bytes_left = _BATCH_BYTES
        for data, times in yielding_cpu(iter(self._inbox.take_with_info, None)):
            sent, arrival = times["source_timestamp"], times["received_timestamp"]
            if self._shared_clock:
                arrival = sent or until
            elif not 0 < arrival < began:
                # Cyclone DDS gives 0, or the time of taking. The time of sending orders the topics
                # instead, unless it is from a clock that differs from ours.
                arrival = sent if since - _TRANSIT_NS < sent <= time.time_ns() else until
            # A message that had to be sent again arrives after those that it is delivered before.
            self._newest = arrival = max(arrival, self._newest)
            message = self._name, arrival, sent or arrival, data
            if arrival > until and arrival <= time.time_ns():
                self._ahead.append(message)
                break
            messages.append(message)
            bytes_left -= len(data)
            if bytes_left <= 0:
                break
        return messages

    @property
    def idle(self) -> bool:
        """The last `take` left nothing for the next."""
        return not self._ahead


class StopCondition:
    """Decides when a signal ends the recording.

    Silence is counted in batches, so that time for which the recorder was suspended does not count.
    """

    def __init__(self, signals: Signals) -> None:
        self._signals = signals
        self._silent = 0
        self._draining = 0

    def reached(self, heard: bool) -> bool:
        """Tell whether to end after a batch, which did or did not hold a sign of life."""
        if not self._signals.received:
            return False
        self._silent = 0 if heard else self._silent + 1
        if signal.SIGTERM not in self._signals.received:
            return self._silent * PERIOD >= SILENCE_AFTER_INTERRUPT
        self._draining += 1
        return (
            self._silent * PERIOD >= SILENCE_AFTER_TERMINATION
            or self._draining * PERIOD >= MAX_DRAIN_SECONDS
        )


def _qos(topic: RecordedTopic, settings: RecorderSettings) -> QoSProfile:
    if topic.latched:
        return QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    if settings.lockstep or settings.task == "discrete":
        # When this queue is full, the publishers wait.
        return KEEP_ALL
    if topic in (STATES, COMMANDS, REFERENCE, EXTERNAL_TORQUE, EXTERNAL_WRENCH):
        # It matches any publisher, and asks nothing of a control loop.
        return best_effort(_DEPTH)
    return reliable(100)


def _yield_to_control() -> None:
    """Lower the priority of this thread, and so of all that the middleware starts from it.

    A batch thread that wakes for a message does not push the controller off its core.
    """
    with suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        os.nice(NICENESS)


def _record(node: Node, signals: Signals) -> int:
    settings = read_settings(node, RecorderSettings())
    declare_settings(node, settings)
    folder = Path(settings.out).expanduser() if settings.out else claim_folder(None)
    topics = TOPICS[settings.task]
    names = {topic.role: node.resolve_topic_name(topic.name) for topic in topics}
    # Publishers in lockstep start once they are subscribed to, so the bag must be there first.
    record = RunRecord(folder, folder / CONFIG_NAME, settings, names, _warn)
    queues = {topic: TopicQueue(node, topic, settings) for topic in topics}
    if not settings.out:
        print(f"Recording to {folder}", flush=True)
    # A real arm's driver goes on publishing for ever, so only our commands show that a run is on.
    watched = topics if settings.lockstep or COMMANDS not in topics else (COMMANDS,)
    callbacks = Callbacks(node, period=0.1)
    stop = StopCondition(signals)
    # The report's libraries are loaded while the last messages are awaited.
    report = threading.Thread(target=importlib.import_module, args=[_REPORT_MODULE])
    gc.freeze()
    while True:
        deadline = time.monotonic() + PERIOD
        now = time.time_ns()
        batches = {topic: queue.take(now) for topic, queue in queues.items()}
        record.add([message for batch in batches.values() for message in batch])
        if stop.reached(any(batches[topic] or not queues[topic].idle for topic in watched)):
            break
        if signals.received and not report.ident and STATES in topics:
            report.start()
        callbacks.serve_if_due()
        record.simulate_baseline(deadline)
        time.sleep(max(deadline - time.monotonic(), 0))
    # Its queues would fill while the report is written, and hold up a publisher in lockstep.
    node.destroy_node()
    return 0 if record.finish() else 1


def _warn(message: str) -> None:
    # The terminal may be gone, or its log be on the disk that has just filled up.
    with suppress(OSError):
        os.write(2, f"{NAME}: {message}\n".encode(errors="replace"))


def main() -> int:
    """Record until a signal ends the run."""
    _yield_to_control()
    return run_node(NAME, _record)


if __name__ == "__main__":
    sys.exit(main())
