"""What the recorder keeps of a run: its bag, PD's result, and in the end the report."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from svmrl_ros.errors import SvmrlError
from svmrl_ros.files import MEGABYTE
from svmrl_ros.recording.bag.contents import Message, Topic
from svmrl_ros.recording.bag.notes import RunNotes, baseline_note, baseline_stop_note, episodes_note
from svmrl_ros.recording.bag.writer import BagWriter, RecordingStoppedError
from svmrl_ros.recording.run_folder import (
    BAG_NAME,
    IDENTIFIED_FILES,
    METRICS_NAME,
    MODEL_NAME,
    REPORT_NAME,
    output_folder,
    writing_to,
)
from svmrl_ros.recording.settings import RecorderSettings
from svmrl_ros.topics import STATES, TOPICS

# PD is simulated this many states at a time, between which the clock is looked at.
_BASELINE_SLICE = 10
# The page, the metrics and the bag's index.
_REPORT_BYTES = 3 * MEGABYTE


class RunRecord:
    """Takes batches of messages until it is finished, also after the disk has filled up.

    Args:
        config: The run's settings file, which need not exist unless PD is to be simulated.
        names: The full name of the topic in each role.
        warn: Tells the user at once that something has failed.
    """

    def __init__(
        self,
        folder: Path,
        config: Path,
        settings: RecorderSettings,
        names: Mapping[str, str],
        warn: Callable[[str], None],
    ) -> None:
        self._folder = folder
        self._settings = settings
        self._warn = warn
        self._state_topic = names.get(STATES.role)
        self._states = self._simulated = self._baseline_episodes = 0
        self._baseline = None
        if settings.baseline:
            # Imported late, like the report, so that beside a real arm recording starts at once.
            from svmrl_ros.sim.baseline import Baseline

            self._baseline = Baseline(config, settings.earlier_episodes)
        self._complete = True
        files = (
            (BAG_NAME, METRICS_NAME, REPORT_NAME, *IDENTIFIED_FILES)
            if self._state_topic
            else (BAG_NAME,)
        )
        output_folder(folder, files)
        topics = [Topic(names[t.role], t.message_type, t.latched) for t in TOPICS[settings.task]]
        with writing_to(folder):
            text = config.read_text("utf-8", "replace") if config.is_file() else ""
            notes = RunNotes(settings, names, text).encoded()
            split = round(settings.split_size * MEGABYTE)
            self._bag = BagWriter(folder / BAG_NAME, topics, notes, split)

    def add(self, messages: Sequence[Message]) -> None:
        """Write a batch."""
        with suppress(OSError):
            # The next checkpoint is written beside the last, and may be larger.
            needed = 2 * (self._folder / MODEL_NAME).stat().st_size + _REPORT_BYTES
            self._bag.reserve = max(self._bag.reserve, needed)
        if self._write(messages, {}):
            self._states += sum(message[0] == self._state_topic for message in messages)

    def simulate_baseline(self, deadline: float) -> None:
        """Let PD catch up with the recorded states, until a time on `time.monotonic`."""
        while self._baseline and self._simulated < self._states and time.monotonic() < deadline:
            self._simulated = min(self._simulated + _BASELINE_SLICE, self._states)
            for metrics in self._baseline.advance(self._simulated):
                self._baseline_episodes += 1
                self._write((), baseline_note(self._baseline_episodes, metrics))
            if stop := self._baseline.stop:
                self._write((), baseline_stop_note(*stop))
                self._baseline = None

    def finish(self) -> bool:
        """Close the bag, write an arm's metrics and report, and tell whether nothing is missing."""
        if not self._bag.closed:
            self.simulate_baseline(float("inf"))
        try:
            if self._write((), episodes_note(self._settings, self._states)):
                self._bag.close()
        except RecordingStoppedError as error:
            self._fail(error)
        if self._state_topic:
            from svmrl_ros.recording.report.outputs import make_report

            try:
                make_report([self._folder / BAG_NAME]).save(self._folder)
            except SvmrlError as error:
                self._fail(error)
        return self._complete

    def _write(self, messages: Sequence[Message], notes: Mapping[str, str]) -> bool:
        if not self._bag.closed:
            try:
                self._bag.write(messages, notes)
            except RecordingStoppedError as error:
                self._fail(f"{error} The run goes on.")
        return not self._bag.closed

    def _fail(self, cause: object) -> None:
        self._complete = False
        self._warn(str(cause))
