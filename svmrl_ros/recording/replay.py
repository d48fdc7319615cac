"""Reading from a bag a motion that is to be replayed."""

import math
from pathlib import Path

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.cdr import NANOSECONDS
from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.errors import InputError
from svmrl_ros.files import naming
from svmrl_ros.identification.log import Log, Signal
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.motion.replay import STEP, Replay, replay_of
from svmrl_ros.motion.smoothing import GLITCH_SPEED
from svmrl_ros.recording.bag.decoding import decoded
from svmrl_ros.recording.bag.reader import Bag, Batch
from svmrl_ros.recording.fit.bag_log import read_bag_log
from svmrl_ros.recording.report.status import last_status
from svmrl_ros.topics import DESCRIPTION, DIAGNOSTICS, RecordedTopic

GUIDING = "guiding"
MAX_SECONDS = 3600.0


def read_replay(path: Path | str, arm: ArmController) -> Replay:
    """Return a bag's measured motion, smoothed and within the limits of this arm.

    If the arm was guided by hand in it, only those stretches count.

    Args:
        path: A run's folder, a bag's folder or one of its files.
    """
    model = arm.model
    log = read_bag_log(path := Path(path), model.joints, lambda _: None)
    guided = _guided_times(Bag(path), log)
    with naming(path):
        replay = replay_of(_stretches(log, guided, model), model, arm.limits)
    source = "what was guided by hand" if guided else "the whole bag"
    summary = " ".join((f"Replaying {source}.", replay.summary, *log.problems))
    return replay._replace(summary=summary)


def recorded_urdf(path: Path) -> str:
    """Return the first URDF in a bag, or nothing."""
    for batch in _batches(Bag(path), DESCRIPTION):
        for _, message in decoded(batch, DESCRIPTION.message_type):
            return message.data
    return ""


def _batches(bag: Bag, topic: RecordedTopic) -> list[Batch]:
    """Return the messages of a slow topic, in whichever namespace it is."""
    names = [name for name in bag.topic_counts() if name.endswith(f"/{topic.name}")]
    names = [bag.run.topics[topic.role]] if bag.run and topic.role in bag.run.topics else names
    return [batch for block in bag.blocks(names) for batch in block.values()]


def _guided_times(bag: Bag, log: Log) -> list[list[float]]:
    """Return the start and the end of each guided stretch, on the log's clock."""
    changes: list[float] = []
    for batch in _batches(bag, DIAGNOSTICS):
        for row in range(len(batch.data)):
            one = Batch(batch.arrival[row : row + 1], batch.data[row : row + 1])
            mode = last_status(one).get("mode")
            if mode and (mode == GUIDING) != len(changes) % 2:
                arrival, array = next(decoded(one, DIAGNOSTICS.message_type))
                stamp = array.header.stamp
                changes.append((stamp.sec * NANOSECONDS + stamp.nanosec or arrival) * 1e-9)
    changes += [math.inf] * (len(changes) % 2)
    # A state without a stamp, such as a simulation's first, has its far later arrival instead.
    stamps = np.minimum.accumulate(log.time[::-1])[::-1]
    return np.interp(changes, stamps, log.clock).reshape(-1, 2).tolist()


def _stretches(log: Log, guided: list[list[float]], model: ArmModel) -> list[Matrix]:
    if lacking := [joint for joint in model.joints if joint not in log.positions]:
        raise InputError(
            f"its joint states have no positions of {', '.join(lacking)}. "
            "Control fewer joints with the setting `joints`."
        )
    spans = guided or [[log.clock.min(), log.clock.max()]]
    if (seconds := sum(end - start for start, end in spans)) > MAX_SECONDS:
        raise InputError(
            f"its {seconds:.0f} s are past the limit of {MAX_SECONDS:.0f} s for a replay. "
            "Give one of its files, or cut it with 'ros2 bag convert'."
        )
    tracks = [
        _cleaned(log.positions[joint], turning)
        for joint, turning in zip(model.joints, model.continuous, strict=True)
    ]
    grids = (np.arange(start, max(start, end) + STEP, STEP) for start, end in spans)
    return [np.transpose([np.interp(grid, *track) for track in tracks]) for grid in grids]


def _cleaned(signal: Signal, turning: bool) -> Signal:
    """Leave out glitches, such as the mean of an angle that wraps, and undo the wrapping."""

    def unwrapped(values: Vector) -> Vector:
        return np.unwrap(values) if turning else values

    clock, values = signal
    jumps = np.abs(np.diff(unwrapped(values))) > GLITCH_SPEED * np.diff(clock)
    kept = np.ones(len(clock), bool)
    kept[1:-1] = ~(jumps[:-1] & jumps[1:])
    return Signal(clock[kept], unwrapped(values[kept]))
