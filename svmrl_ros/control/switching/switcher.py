"""The calls that switch a driver to its effort controller and back, one step at a time."""

import math
from collections.abc import Callable, Generator, Sequence

from svmrl_ros.control.interface_settings import SwitchingSettings
from svmrl_ros.control.switching.manager import (
    CONFIGURE,
    LIST,
    LOAD,
    START_FROM_STATE,
    SWITCH,
    Answer,
    Call,
    Controller,
    Manager,
    holders,
    unheld,
)
from svmrl_ros.model.arm_model import ArmModel

# The controllers are listed this often, in s.
LOOK_SECONDS = 0.25
# How long an answer may take, in s. Loading reads a library from disk.
PATIENCE_SECONDS = {LIST: 2.0, LOAD: 10.0, CONFIGURE: 10.0, SWITCH: 5.0, START_FROM_STATE: 2.0}
# A manager that has agreed to a switch gets this many s to show it.
LATE_SECONDS = 2.0
UNKNOWN = "unknown"

# Yields calls, is sent their answers, and returns why it has failed, if it has.
Job = Generator[Call, Answer, str]


class Switcher:
    """Knows the state of the effort controller, and does one job at a time as it is polled.

    Each switch is strict and is then checked in the list, since the manager's word alone may be
    lost or late. One that has left the arm with no controller is undone.

    Args:
        effort: The name of the controller that takes our commands.

    Attributes:
        state: Its state in the last list. Empty while it has never been listed, and `UNKNOWN`
            during a switch and while the manager does not answer.
        previous: The controllers that last had the arm, if they held all of it.
        failure: Why the last job failed, if it did.
    """

    def __init__(
        self, manager: Manager, effort: str, model: ArmModel, settings: SwitchingSettings
    ) -> None:
        self.manager, self.effort, self._model, self._settings = manager, effort, model, settings
        self.previous: tuple[str, ...] = ()
        self.forget()

    def forget(self) -> None:
        """Give up the job, and all that the lists have said but who had the arm."""
        self.state = self.failure = ""
        self._controllers: Sequence[Controller] = ()
        self._job: Job | None = None
        self._looking = False
        self._deadline = self._look_at = -math.inf

    @property
    def busy(self) -> bool:
        """Whether `prepare`, `take` or `hand_back` is under way."""
        return self._job is not None and not self._looking

    @property
    def switched_off(self) -> bool:
        """Whether the driver is known to drop our commands."""
        return self.state not in ("", "active", UNKNOWN)

    @property
    def holders(self) -> tuple[str, ...]:
        """The other controllers that had the arm in the last list."""
        return tuple(holder.name for holder in self._holders())

    @property
    def held_by_driver(self) -> bool:
        """Whether the effort controller is inactive, and something else holds the whole arm."""
        held = self._settings.driver_holds or not unheld(self._holders(), self._model.joints)
        return self.switched_off and held and not self.busy

    @property
    def successors(self) -> tuple[str, ...]:
        """The controllers that would get the arm back."""
        return self._settings.hand_back_to or self.previous

    @property
    def can_hand_back(self) -> bool:
        """Whether something would hold the arm after `hand_back`."""
        settings = self._settings
        return settings.automatic and bool(self.successors or settings.driver_holds)

    def prepare(self, now: float) -> None:
        """Start to load, configure and check the effort controller."""
        self._start(self._prepare(), now)

    def take(self, now: float) -> None:
        """Start to switch from the controllers that have the arm to the effort controller."""
        self._start(self._take(), now)

    def hand_back(self, now: float, confirm: Callable[[], bool] = lambda: True) -> None:
        """Start to switch back. It succeeds at once if another controller has the arm.

        Args:
            confirm: Is asked last of all whether the switch is still wanted.
        """
        self._start(self._hand_back(confirm), now)

    def poll(self, now: float) -> None:
        """Go on with the job, or else list the controllers now and then."""
        if self._job is not None:
            answer = self.manager.answer()
            if answer is not None or now > self._deadline:
                self._advance(answer or Answer(False, "it does not answer"), now)
        elif now >= self._look_at:
            self._look_at = now + LOOK_SECONDS
            if self.manager.present():
                self._start(self._look(), now, looking=True)

    def _start(self, job: Job, now: float, looking: bool = False) -> None:
        self._job, self._looking = job, looking
        self._send(next(job), now)

    def _send(self, call: Call, now: float) -> None:
        self.manager.send(call)
        self._deadline = now + PATIENCE_SECONDS[call.service]

    def _advance(self, answer: Answer, now: float) -> None:
        assert self._job is not None
        self._now = now
        try:
            self._send(self._job.send(answer), now)
        except StopIteration as end:
            self.failure = self.failure if self._looking else end.value
            self._job, self._look_at = None, now + LOOK_SECONDS

    def _holders(self) -> list[Controller]:
        others = [other for other in self._controllers if other.name != self.effort]
        return holders(others, self._model.joints)

    def _find(self, name: str) -> Controller:
        known = (controller for controller in self._controllers if controller.name == name)
        return next(known, Controller(name, "not loaded"))

    def _look(self) -> Job:
        answer = yield Call(LIST, {})
        if not answer.ok:
            self.state = self.state and UNKNOWN
            return f"{self.manager.name} does not answer"
        self._controllers = answer.controllers
        # A manager that runs neither the arm nor our controller is another device's.
        ours = self._find(self.effort)
        if self.state or ours in answer.controllers or self.holders:
            self.state = ours.state
        if self.switched_off and self.holders:
            self.previous = () if unheld(self._holders(), self._model.joints) else self.holders
        return ""

    def _prepare(self) -> Job:
        if failure := (yield from self._look()):
            return failure
        for name in (self.effort, *self._settings.hand_back_to):
            if failure := (yield from self._make_ready(name)):
                return failure
        wanted = [f"{joint}/effort" for joint in self._model.joints]
        if (required := list(self._find(self.effort).required)) not in ([], wanted):
            return (
                f"{self.effort} commands [{', '.join(required)}], but we send "
                f"[{', '.join(wanted)}]. Give it interface_name: effort, and set joints to its own"
            )
        named = list(map(self._find, self._settings.hand_back_to))
        if named and (loose := unheld(named, self._model.joints)):
            return f"switching.hand_back_to: none of these would hold {', '.join(loose)}"
        chained = tuple(f"{name}/" for name in self.holders)
        for holder in self._holders() if self.switched_off else ():
            others = holder.joints.difference(self._model.joints)
            if others := {joint for joint in others if not joint.startswith(chained)}:
                return (
                    f"{holder.name} also holds {', '.join(sorted(others))}, which would be left "
                    "with no controller. Give that one of its own, or set switching.automatic to "
                    "false and switch by hand"
                )
        for name in self.successors:
            if self._find(name).kind.endswith("JointTrajectoryController"):
                yield Call(START_FROM_STATE, {"name": name})
        return ""

    def _make_ready(self, name: str) -> Job:
        for state, service in (("not loaded", LOAD), ("unconfigured", CONFIGURE)):
            if self._find(name).state == state:
                yield Call(service, {"name": name})
                if failure := (yield from self._look()):
                    return failure
                if self._find(name).state == state:
                    return (
                        f"{self.manager.name} could not {service.partition('_')[0]} {name}. "
                        "Give its type and parameters in the manager's parameter file, as "
                        "config/controller_manager/generic.yaml shows"
                    )
        return ""

    def _take(self) -> Job:
        if (failure := (yield from self._look())) or self.state == "active":
            return failure
        return (yield from self._switch((self.effort,), self.holders))

    def _hand_back(self, confirm: Callable[[], bool]) -> Job:
        if failure := (yield from self._look()):
            return failure
        if self.switched_off and (self.holders or not self.can_hand_back):
            return ""
        if not self._settings.automatic:
            return "switching.automatic is false"
        if not self.can_hand_back:
            return "no controller is known that would hold all of it (switching.hand_back_to)"
        on = tuple(name for name in self.successors if self._find(name).state != "active")
        off = () if self.switched_off else (self.effort,)
        return (yield from self._switch(on, off)) if (on or off) and confirm() else ""

    def _switch(self, on: tuple[str, ...], off: tuple[str, ...]) -> Job:
        self.state = UNKNOWN
        answer = yield Call(SWITCH, {"activate_controllers": on, "deactivate_controllers": off})
        until = self._now + LATE_SECONDS * answer.ok
        while True:
            if failure := (yield from self._look()):
                return failure
            started = [name for name in on if self._find(name).state == "active"]
            stopped = [name for name in off if self._find(name).state != "active"]
            if started or stopped or self._now >= until:
                break
        if (len(started), len(stopped)) == (len(on), len(off)):
            return ""
        if stopped:
            self.state = UNKNOWN
            yield Call(SWITCH, {"activate_controllers": stopped, "deactivate_controllers": started})
            yield from self._look()
        return (
            f"{self.manager.name} did not switch from [{', '.join(off)}] to [{', '.join(on)}]: "
            + (answer.message.strip().rstrip(".") if answer.message else "its log says why")
        )
