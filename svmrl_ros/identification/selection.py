"""Which joints a fit takes from its logs, and whether their numbers make sense."""

import math
from collections.abc import Sequence

import numpy as np

from svmrl_ros.errors import InputError
from svmrl_ros.identification.log import Log
from svmrl_ros.identification.track import usual_interval
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.description import Description
from svmrl_ros.model.state import per_joint

# A joint that stays within this many rad has not moved.
LEAST_TRAVEL = 0.02
# Rows must come at least this often, in s.
LONGEST_INTERVAL = 0.21
# Positions are no radians if they pass a joint's range by this many rad, or its speed limit this
# many times, or else this many rad/s.
FAR_OUTSIDE, TOO_FAST, FASTEST = 3 * math.pi, 4.0, 60.0


def chosen_joints(description: Description, driven: Sequence[str], log: Log) -> tuple[str, ...]:
    """Return the joints that a log drives. One at a tip, such as a finger, may be left out."""
    if not set(driven) & log.positions.keys():
        raise InputError(
            f"{log.source}: it has no positions of the URDF's joints, {', '.join(driven)}. "
            "Is it another arm's URDF?"
        )
    carriers, wanted = description.carriers(), set(log.joints) & set(driven)
    useful = [name for name in driven if name in log.positions and _varies(log, name)]
    for name in () if wanted else useful or log.positions.keys() & set(driven):
        while name:
            wanted.add(name)
            name = carriers.get(description.movable[name].parent, "")
    return log.joints if wanted == set(log.joints) else tuple(n for n in driven if n in wanted)


def check_motion(log: Log, model: ArmModel) -> None:
    """Refuse positions that are absent, still or too far apart, or that cannot be radians."""
    if absent := [name for name in model.joints if name not in log.positions]:
        raise InputError(
            f"{log.source}: it has no positions of {', '.join(absent)}. Check the names, and that "
            "the URDF is this arm's. Or choose the joints with --joints."
        )
    signals = [log.positions[name] for name in model.joints]
    if (interval := max(map(usual_interval, signals))) > LONGEST_INTERVAL:
        raise InputError(
            f"{log.source}: it has too few rows, or they are {interval:.3g} s apart. A fit needs "
            "5 a second, in rising time. If the time is not in s, give its unit: time (ms)."
        )
    for joint, (clock, values) in enumerate(signals):
        low, high = np.quantile(values, (0.005, 0.995))
        speed = np.quantile(np.abs(np.diff(values) / np.diff(clock)), 0.98)
        scale, limit = model.scales[joint], model.velocity_limit[joint]
        outside = max(model.lower[joint] - low, high - model.upper[joint]) > FAR_OUTSIDE * scale
        if outside or speed > (max(TOO_FAST * limit, 10 * scale) if limit else FASTEST * scale):
            unit = "mm" if model.prismatic[joint] else "deg"
            raise InputError(
                f"{log.source}: {model.joints[joint]} goes from {low:.4g} to {high:.4g}, at up to "
                f"{speed:.3g} a second, which is far past its limits. Are the positions in "
                f"{'millimetres' if unit == 'mm' else 'degrees'}? Add ({unit}) to their titles."
            )


def check_travel(logs: Sequence[Log], model: ArmModel) -> None:
    """Refuse logs in which nothing moves."""
    for log in logs:
        for name, scale in zip(model.joints, model.scales, strict=True):
            if (
                np.ptp(np.quantile(log.positions[name].values, (1e-4, 1 - 1e-4)))
                > LEAST_TRAVEL * scale
            ):
                return
    raise InputError(
        f"{logs[0].source}: the arm never moves: no joint goes further than {LEAST_TRAVEL} rad. "
        "Record it on the path of `svmrl excite`."
    )


def check_efforts(log: Log, model: ArmModel) -> None:
    """Refuse a log whose efforts are absent, or the same throughout although the joint moves."""
    if absent := [name for name in model.joints if name not in log.efforts]:
        raise InputError(
            f"{log.source}: it has no efforts of {', '.join(absent)}. A CSV file needs a column "
            f"such as {absent[0]}_effort, and a bag the field `effort` or our commands."
        )
    for name, scale in zip(model.joints, model.scales, strict=True):
        if not _varies(log, name) and np.ptp(log.positions[name].values) > LEAST_TRAVEL * scale:
            value = log.efforts[name].values[0]
            raise InputError(
                f"{log.source}: the efforts of {name} are all {'zero' if value == 0 else value} "
                "while it moves. Does the driver measure none? Record its torques or currents."
            )


def to_torques(log: Log, model: ArmModel, torque_constant: Sequence[float]) -> None:
    """Multiply the measured efforts by Nm/A, and refuse currents for which that is not given."""
    if torque_constant and not log.commanded:
        factors = per_joint("torque_constant", torque_constant, model.joints)
        for name, factor in zip(model.joints, factors, strict=True):
            if effort := log.efforts.get(name):
                log.efforts[name] = effort._replace(values=factor * effort.values)
    elif log.amperes & set(model.joints):
        raise InputError(
            f"{log.source}: its efforts are motor currents in amperes. Give each joint's Nm per A, "
            "gear included, with --torque-constant."
        )


def _varies(log: Log, name: str) -> bool:
    values = log.efforts[name].values if name in log.efforts else np.zeros(1)
    return bool(np.ptp(values) > 1e-9 * np.abs(values).max())
