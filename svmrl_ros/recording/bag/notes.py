"""What our bags say about their run, so that a bag alone gives the report."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import yaml

from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.errors import InputError
from svmrl_ros.motion.metrics import Metrics
from svmrl_ros.recording.settings import RecorderSettings

NOTES_VERSION = 1
_BASELINE, _BASELINE_STOP = "pd/", "pd_stop"
_DAMAGE = (InputError, KeyError, TypeError, ValueError, AttributeError, RecursionError)


@dataclass(frozen=True)
class RunNotes:
    """The notes that each file of a bag starts with.

    Attributes:
        topics: The name under which each role's topic was recorded.
        config: The text of the run's `config.yaml`, if it has one.
    """

    settings: RecorderSettings = field(default_factory=RecorderSettings)
    topics: Mapping[str, str] = field(default_factory=dict)
    config: str = ""

    def encoded(self) -> dict[str, str]:
        """Return the notes as a bag stores them."""
        settings = {name: value for name, value, _ in self.settings.declared() if name != "out"}
        return {
            "version": str(NOTES_VERSION),
            "recorder": json.dumps(settings),
            "topics": json.dumps(dict(self.topics)),
            "config": self.config,
        }


def read_run_notes(notes: Mapping[str, str]) -> RunNotes | None:
    """Return the notes of our recorder, or None if they are absent, damaged or of a newer kind."""
    with suppress(*_DAMAGE):
        if int(notes["version"]) == NOTES_VERSION:
            settings = RecorderSettings().updated(json.loads(notes["recorder"]))
            topics = {role: str(name) for role, name in json.loads(notes["topics"]).items()}
            return RunNotes(settings, topics, notes["config"])
    return None


def controller_settings(run: RunNotes | None) -> ControllerSettings | None:
    """Return the settings of a run's controller, as far as this release knows them."""
    with suppress(*_DAMAGE, yaml.YAMLError):
        values = yaml.safe_load(run.config if run else "")["svmrl_controller"]["ros__parameters"]
        known = {name for name, _, _ in ControllerSettings().declared()}
        return ControllerSettings().updated({name: values[name] for name in known & values.keys()})
    return None


def episodes_note(settings: RecorderSettings, states: int) -> dict[str, str]:
    """Return the note that gives the start and end of each episode, in s after the first state."""
    length = settings.episode_states
    bounds = [
        [first / settings.rate, min(first + length, states) / settings.rate]
        for first in (range(0, states, length) if length else ())
    ]
    return {"episodes": json.dumps(bounds)}


def baseline_note(episode: int, metrics: Metrics) -> dict[str, str]:
    """Return the note that holds PD's result in an episode, counted from 1."""
    values = {name: vector.tolist() for name, vector in metrics._asdict().items()}
    return {f"{_BASELINE}{episode}": json.dumps(values)}


def read_baseline(notes: Mapping[str, str], episode: int, joints: int) -> Metrics | None:
    """Return PD's result in an episode, if the bag has it."""
    with suppress(*_DAMAGE):
        values = json.loads(notes[f"{_BASELINE}{episode}"])
        return Metrics(*(np.array(values[name], float).reshape(joints) for name in Metrics._fields))
    return None


def baseline_stop_note(episode: int, time: float, reason: str) -> dict[str, str]:
    """Return the note that says in which episode PD was stopped, after how many s, and why."""
    stop = {"episode": episode, "time": round(time, 6), "reason": reason}
    return {_BASELINE_STOP: json.dumps(stop)}


def read_baseline_stop(notes: Mapping[str, str]) -> dict[str, Any] | None:
    """Return the `episode`, `time` and `reason` of PD's stop, if the bag has one."""
    with suppress(*_DAMAGE, OverflowError):
        stop = json.loads(notes[_BASELINE_STOP], parse_constant=int)
        kinds = {"episode": int, "time": float, "reason": str}
        return {name: kind(stop[name]) for name, kind in kinds.items()}
    return None
