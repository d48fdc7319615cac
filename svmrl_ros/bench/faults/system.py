"""A driver, a controller and its guard in one process and on simulated time."""

import math
from collections import deque
from pathlib import Path

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.control.safety.board import Board
from svmrl_ros.control.safety.handover import Handover, Phase, guard_settings
from svmrl_ros.model.state import JointState
from svmrl_ros.sim.imperfect_plant import ImperfectPlant

# As many states as a node's subscription keeps.
QUEUE_DEPTH = 12
# From the loss of a guard until its replacement stands ready, in s.
REPLACEMENT_SECONDS = 1.5
EPOCH = 1_700_000_000 * 10**9

Message = tuple[int, Vector, Vector]


class Process:
    """What a node does with its `Handover`, and what can befall it.

    Attributes:
        frozen_until: It does nothing before this time, which is infinite once it is dead.
        freeze_before_sending: Seconds for which it will freeze between a step and its message.
    """

    def __init__(self, arm: ArmController, board: Path, now: float, team: int = 0) -> None:
        self.arm, self.handover = arm, Handover(arm, Board(board), now, team)
        self.handover.connected = True
        self.inbox: deque[Message] = deque(maxlen=QUEUE_DEPTH)
        self.frozen_until = self.freeze_before_sending = self._next_look = 0.0
        self._unsent: Vector | None = None

    def cycle(self, now: float) -> Vector | None:
        """Run for one period, and return the command that it sends."""
        handover = self.handover
        if now < self.frozen_until or now + self.arm.period / 2 < self._next_look:
            return None
        torque, self._unsent = self._unsent, None
        if torque is None:
            while self.inbox and handover.needs_states:
                self.arm.states.push(*self.inbox.popleft(), now)
            torque = handover.command(now)
        if torque is not None and self.freeze_before_sending:
            self.frozen_until, self.freeze_before_sending = now + self.freeze_before_sending, 0.0
            self._unsent = torque
            return None
        handover.finish(now, self.arm.states.behind)
        self._next_look = 0.0 if handover.needs_states else now + handover.next_look(now)
        return torque

    def kill(self) -> None:
        """End it without a word."""
        if self.frozen_until < math.inf:
            self.frozen_until = math.inf
            self.handover.board.close()


class System:
    """The arm moves under the last torque that came, whoever sent it and however long ago.

    Attributes:
        lost_until, late_until: Until then states are dropped, or held back.
        deaf_until: Until then the driver takes in no commands.
        paused_until: Until then the driver's time stands still, as a simulator's may.
        stamp: The driver's clock in ns.
        stamp_error: Added to the next stamp alone.
        senders: Who sent a command in the last period.
    """

    def __init__(
        self, arm: ArmController, plant: ImperfectPlant, home: Vector, board: Path
    ) -> None:
        self.plant, self._board, self._period = plant, board, arm.period
        self.now, self.stamp, self.stamp_error = 0.0, EPOCH, 0
        self.lost_until = self.late_until = self.deaf_until = self.paused_until = 0.0
        self.controller = Process(arm, board, self.now)
        self.guards = [self._new_guard()]
        self.senders: list[Process] = []
        self.torque: Vector | None = None
        self._state = JointState(home, np.zeros(len(home)))
        self._held_back: list[Message] = []
        self._unguarded_since = math.inf

    def start(self, rng: np.random.Generator) -> None:
        """Open the brakes, and activate the controller."""
        self._state = self.plant.reset(self._state, rng)
        self.step()
        self.controller.handover.activate(self.now)
        self.torque = self.controller.cycle(self.now)

    @property
    def processes(self) -> list[Process]:
        """The controller and every guard that it has had."""
        return [self.controller, *self.guards]

    def step(self) -> None:
        """Let one period pass."""
        self.now += self._period
        if self.now >= self.paused_until:
            self._drive()
        self.senders = []
        for process in self.processes:
            if (torque := process.cycle(self.now)) is not None:
                self.torque = torque if self.now >= self.deaf_until else self.torque
                self.senders.append(process)
        if self.stamp // round(self._period * 1e9) % 25 == 0:
            self._keep_one_guard()

    def close(self) -> None:
        """Free the board and the plant."""
        for process in self.processes:
            process.kill()
        self.plant.close()

    def _drive(self) -> None:
        if self.torque is not None:
            self._state = self.plant.step(self.torque)
        self.stamp += round(self._period * 1e9)
        if self.now >= self.lost_until:
            self._held_back.append((self.stamp + self.stamp_error, *self._state))
            self.stamp_error = 0
        if self.now >= self.late_until:
            for process in self.processes:
                process.inbox.extend(self._held_back)
            self._held_back.clear()

    def _new_guard(self) -> Process:
        theirs = self.controller.arm
        arm = ArmController(guard_settings(theirs.settings), theirs.model)
        return Process(arm, self._board, self.now, self.controller.handover.team)

    def _keep_one_guard(self) -> None:
        now = self.now
        for guard in self.guards:
            running = now >= guard.frozen_until
            if running and (
                guard.handover.phase is Phase.FINISHED or guard.handover.superseded(now)
            ):
                guard.kill()
        if now >= self._unguarded_since + REPLACEMENT_SECONDS:
            self._unguarded_since = math.inf
            self.guards.append(self._new_guard())
        elif now >= self.controller.frozen_until and not self.controller.handover.guards(now):
            self._unguarded_since = min(self._unguarded_since, now)
