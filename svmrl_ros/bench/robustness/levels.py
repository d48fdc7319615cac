"""The imperfections, and how much of each a real two-link arm has.

The realistic levels come from 10 s of the double pendulum of the DFKI Underactuated Robotics Lab:
github.com/dfki-ric-underactuated-lab/double_pendulum at 1e8544e, design C.0,
20220914/sys_id/trajectory_00.csv (BSD-3-Clause). A test derives each of them from that file.
"""

from collections.abc import Callable
from typing import NamedTuple

# The least step between two positions, in rad.
ENCODER_RESOLUTION = 3.8e-4
# The standard deviation about a smooth curve on the noisier joint, in rad and rad/s.
POSITION_NOISE = 3.8e-4
VELOCITY_NOISE = 0.27
# The Coulomb friction that would use up the motors' work, as a share of each one's peak torque.
FRICTION_SHARE = 0.2
# A command shows in the measured torque one period after the next state, in s.
COMMAND_DELAY = 0.002
# The time constant that fits the rise after the log's only step in torque, in s.
TORQUE_LAG = 0.0029

# What PD asks of the two-link arm's motors, in Nm.
PEAK_TORQUE = (34.5, 10.7)
PAPER_RATE = 100.0
# The paper's gains are unstable at its own rate with one step of delay.
DRIVER_RATE = 500.0

Changes = dict[str, object]


class Imperfection(NamedTuple):
    """One axis of the study.

    Attributes:
        realistic: Its realistic level, in words.
        rate: The control rate in Hz.
        multiples: The levels of the study, as multiples of the realistic one.
        changes: Gives the plant's settings for a multiple.
    """

    realistic: str
    rate: float
    multiples: tuple[float, ...]
    changes: Callable[[float], Changes]


def _level(setting: str, realistic: float) -> Callable[[float], Changes]:
    return lambda multiple: {setting: multiple * realistic}


def _friction(setting: str) -> Callable[[float], Changes]:
    # The path's top speed is 1 rad/s, so one number serves both kinds of friction.
    return lambda multiple: {setting: [multiple * FRICTION_SHARE * peak for peak in PEAK_TORQUE]}


def _encoder(multiple: float) -> Changes:
    # As in the log, a velocity is the difference of two counts.
    step = multiple * ENCODER_RESOLUTION
    return {"encoder_resolution": step, "velocity_resolution": step * PAPER_RATE}


def _together(multiple: float) -> Changes:
    # The noise of the log already holds its encoder's steps, and its friction counts only once.
    kinds = ("position_noise", "velocity_noise", "coulomb_friction", "command_delay", "torque_lag")
    return {k: v for kind in kinds for k, v in IMPERFECTIONS[kind].changes(multiple).items()}


_WIDE = (0.25, 1.0, 4.0)
_FRICTION = " / ".join(f"{FRICTION_SHARE * peak:.1f}" for peak in PEAK_TORQUE)

IMPERFECTIONS: dict[str, Imperfection] = {
    "position_noise": Imperfection(
        f"{POSITION_NOISE} rad", PAPER_RATE, _WIDE, _level("position_noise", POSITION_NOISE)
    ),
    "velocity_noise": Imperfection(
        f"{VELOCITY_NOISE} rad/s", PAPER_RATE, _WIDE, _level("velocity_noise", VELOCITY_NOISE)
    ),
    "encoder_resolution": Imperfection(f"{ENCODER_RESOLUTION} rad", PAPER_RATE, _WIDE, _encoder),
    "coulomb_friction": Imperfection(
        f"{_FRICTION} Nm", PAPER_RATE, _WIDE, _friction("coulomb_friction")
    ),
    "viscous_friction": Imperfection(
        f"{_FRICTION} Nm s/rad", PAPER_RATE, _WIDE, _friction("viscous_friction")
    ),
    "command_delay": Imperfection(
        f"{1000 * COMMAND_DELAY:g} ms",
        DRIVER_RATE,
        (1.0, 3.0, 6.0, 8.0),
        _level("command_delay", COMMAND_DELAY),
    ),
    "torque_lag": Imperfection(
        f"{1000 * TORQUE_LAG:g} ms",
        DRIVER_RATE,
        (1.0, 6.0, 12.0, 16.0),
        _level("torque_lag", TORQUE_LAG),
    ),
    "together": Imperfection("the realistic levels", DRIVER_RATE, (0.25, 1.0), _together),
}
