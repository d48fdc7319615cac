"""Who commands the arm: the state machine that a controller and its guard both run.

Only the board's owner sends. Either takes the arm when the other owns it and is dead or silent.
The controller also takes it back once it has run evenly for a moment. Nobody ever gives the arm
away, so at no time does it belong to a process that has not just been running.

    IDLE ── activate ──▶ COMMANDING ◀── the other is lost, or we have recovered ── STANDING_BY
                             │  └──────────── our team's other process took it ───────▶ │
                             └──── another run took it, or it was released ──▶ FINISHED ◀┘
"""

import math
import os
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.arm_controller import ArmController, Mode
from svmrl_ros.control.safety.board import Board, Record
from svmrl_ros.control.safety.stop_reason import Cause, StopReason
from svmrl_ros.control.settings import ControllerSettings

# A controller takes the arm back after running this long with no pause above this, in s. By then
# the guard has braked the arm, and a computer that is still too busy has shown it.
RECOVERY_SECONDS = 0.2
PAUSE_SECONDS = 0.03
# A guard that is silent this long, in s, counts as lost.
GUARD_TIMEOUT = 0.6
CONTROLLER_LOST = StopReason(Cause.CONTROLLER_LOST, "the controller died or hangs")
STALLED = StopReason(Cause.CONTROLLER_LOST, "the controller stalled, and the guard took over")
TAKEN = StopReason(Cause.CONTROLLER_LOST, "another controller has taken the arm")
RELEASED = StopReason(Cause.REQUESTED, "the arm was released")


class Phase(Enum):
    """Where a process stands. A guard is `IDLE` until its controller has taken the arm."""

    IDLE = auto()
    COMMANDING = auto()
    STANDING_BY = auto()
    FINISHED = auto()


def guard_settings(settings: ControllerSettings) -> ControllerSettings:
    """Return the controller's model, gains and limits, with nothing that learns."""
    return replace(settings, controller="pd", model=settings.model_use, load="")


class Handover:
    """Runs an `ArmController` in its turn. In each cycle call `command`, send, and call `finish`.

    Args:
        now: Here and below, seconds on a clock that all processes share.
        team: For a guard, its controller's token.

    Attributes:
        connected: For the node to set, once it and the driver have found each other.
        ending: Why it has finished.
    """

    def __init__(self, arm: ArmController, board: Board, now: float, team: int = 0) -> None:
        self.arm, self.board, self._is_guard = arm, board, bool(team)
        self.team = team or board.token
        self.phase = Phase.IDLE
        self._started = self._beat_at = self._even_since = now
        self._lost_since = self._deadline = math.inf
        self.ending: StopReason | None = None
        self._pid, self.connected = os.getpid(), False
        self._stepped = self._released = False
        self._torques: tuple[Vector, ...] = ()
        self.finish(now)

    def command(self, now: float) -> Vector | None:
        """Return the torque to send now, if it is our turn and there is a new one."""
        board = self.board
        if board.owner != board.token:
            self._watch(now)
        if self.phase is not Phase.COMMANDING or not self.arm.due(now):
            return None
        torque = self.arm.command(None, now)
        self._stepped = True
        # We may have been frozen since the look above.
        return torque if board.owner == board.token else None

    def finish(self, now: float, hurried: bool = False) -> None:
        """Learn from the cycle's step, if it had one, and show that we are alive."""
        if self._stepped:
            self._stepped = False
            self.arm.learn(hurried)
            self._note(self.arm.torque)
        if now - self._beat_at > PAUSE_SECONDS:
            self._even_since = now
        self._beat_at = now
        who = self.board.token, self.team, self._started
        self.board.write(
            Record(
                *who, now, self._pid, self._is_guard, self.connected, self._released, self._torques
            )
        )

    def activate(self, now: float, acting: Vector | None = None, ignored: bool = False) -> None:
        """Take the arm from whoever has it, and start to track.

        Args:
            acting: The last command on the driver's topic, if it came from outside the board.
            ignored: The driver takes no commands yet, so no earlier one says what carries the arm.
        """
        if ignored:
            self.arm.deactivate()
            self.arm.states.put_back()
        elif (guard := self.holding_guard()) is not None and guard.torques:
            acting = guard.torques[0]
        elif self.phase is Phase.COMMANDING and self._torques:
            acting = self._torques[0]
        self.arm.activate(None, acting)
        self._claim(now, acting)

    def release(self, now: float) -> None:
        """Let go of the arm for good, and tell the team."""
        self._released = True
        self._end(RELEASED)
        self.finish(now)

    def holding_guard(self) -> Record | None:
        """Return the living guard of any run that has the arm, if one has."""
        owner = self.board.read(self.board.owner)
        return owner if owner and owner.is_guard and self.board.alive(owner.token) else None

    def guards(self, now: float) -> list[Record]:
        """Return the team's other guards that run. Those that are `connected` could take over."""
        return [
            other
            for other in self.board.others()
            if other.is_guard and other.team == self.team and now - other.heartbeat < GUARD_TIMEOUT
        ]

    def superseded(self, now: float) -> bool:
        """Tell whether this guard was taken for lost, and a newer one stands in its place."""
        newer = any(other.connected and other.started > self._started for other in self.guards(now))
        return newer and self.phase is not Phase.COMMANDING

    def responsible(self, now: float) -> bool:
        """Tell whether the arm is ours, or would be if only the driver sent a state."""
        waiting = now - self._lost_since > self.arm.settings.state_timeout
        return self.phase is Phase.COMMANDING or waiting

    @property
    def in_service(self) -> bool:
        """Whether this guard holds the arm, or has a controller that is alive."""
        return self.phase is not Phase.IDLE or self.board.alive(self.team)

    @property
    def needs_states(self) -> bool:
        """Whether states should be read. A guard that merely watches saves that work."""
        return not self._is_guard or self.phase is Phase.COMMANDING or self._lost_since < math.inf

    def next_look(self, now: float) -> float:
        """Return the seconds for which a guard that needs no states may sleep."""
        # However patient the user is with stalls, the guard must not sleep until it counts as lost.
        longest = min(self.arm.settings.stall_timeout / 7, GUARD_TIMEOUT / 4)
        return min(max(self._deadline - now, 0.0), longest)

    def _watch(self, now: float) -> None:
        """Decide what to do about an arm that another process owns."""
        board, self._deadline = self.board, math.inf
        owner = board.read(board.owner)
        leader = board.read(self.team) if self._is_guard else None
        ours = owner is not None and owner.team == self.team
        if (leader and leader.released) or (ours and owner and owner.released):
            self._end(RELEASED)
        elif owner is None or not ours:
            if self.phase is Phase.COMMANDING or (
                self.phase is Phase.STANDING_BY and not self._is_guard
            ):
                self._end(TAKEN)
            elif self.phase is Phase.STANDING_BY:
                self.phase, self._lost_since = Phase.IDLE, math.inf
        elif self.phase is not Phase.FINISHED:
            self._stand_by(now, owner)

    def _stand_by(self, now: float, owner: Record) -> None:
        arm = self.arm
        if self.phase is Phase.COMMANDING:
            self._even_since = now
            arm.deactivate() if self._is_guard else arm.suspend(STALLED)
        self.phase = Phase.STANDING_BY
        self._deadline = owner.heartbeat + arm.settings.stall_timeout
        if now <= self._deadline and self.board.alive(owner.token):
            self._lost_since = math.inf
        elif self._lost_since == math.inf:
            self._lost_since = now
            if self._is_guard:
                arm.states.restart()
        even = now - self._beat_at <= PAUSE_SECONDS and now - self._even_since >= RECOVERY_SECONDS
        recovered = even and not self._is_guard
        # The first states that a guard reads have waited in its queue, for any length of time.
        if (recovered and not arm.states.stale(now)) or self._has_news(now):
            acting, load, *gains = owner.torques or (None, np.zeros(len(arm.model.joints)))
            if gains:
                arm.terms.pd.schedule.adopt(np.array(gains))
            load = load - arm.terms.model.payload_torque
            arm.take_over(CONTROLLER_LOST, acting, load, now - self._even_since)
            self._claim(now, acting)

    def _has_news(self, now: float) -> bool:
        """Tell whether the owner is lost, and a state has come that cannot be an old one."""
        states = self.arm.states
        if self._lost_since == math.inf or states.latest is None or states.stale(now):
            return False
        return states.heard_at > max(self._lost_since, states.first_heard_at)

    def _claim(self, now: float, acting: Vector | None) -> None:
        self.phase, self._lost_since = Phase.COMMANDING, math.inf
        # The record comes first, so that nobody finds an owner without a heartbeat.
        self._note(acting)
        self.finish(now)
        self.board.claim()

    def _note(self, torque: Vector | None) -> None:
        terms = self.arm.terms
        # A guard hears of no payload.
        load = terms.load + terms.model.payload_torque
        self._torques = () if torque is None else (torque, load, *terms.pd.schedule.parameters)

    def _end(self, reason: StopReason) -> None:
        self.phase, self.ending, self._lost_since = Phase.FINISHED, reason, math.inf
        if self.arm.mode is not Mode.INACTIVE or self.arm.active:
            self.arm.deactivate(reason)
