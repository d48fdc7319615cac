"""The controller beside a driver that keeps its own time."""

import gc
import time
from functools import partial

from std_srvs.srv import Trigger

from svmrl_ros.control.loop import Mode
from svmrl_ros.control.safety.state_stream import Sample
from svmrl_ros.control.setup import build_task
from svmrl_ros.errors import SvmrlError
from svmrl_ros.nodes.control.activation import ActivationChecks
from svmrl_ros.nodes.control.guard_link import GuardLink
from svmrl_ros.nodes.control.session import Session
from svmrl_ros.nodes.delivery import heard_by
from svmrl_ros.nodes.driver_input import DriverStates, HeardCommands
from svmrl_ros.nodes.runtime import Every, shield_loop
from svmrl_ros.nodes.status import hand_back_advice
from svmrl_ros.signals import ignore_ctrl_z

# How long an activation waits for its checks to pass, and for a guard to stand down.
ACTIVATION_SECONDS = 2.5
RECORDER_SECONDS = 10.0
# An arm that another controller already moves never settles under ours.
RELEASE_SECONDS = 3.0
# Learning is left out of a step that has used up this share of its period.
HURRY_SHARE = 0.6


class FreeRunning:
    """Answers the newest state, and sees to it that someone always holds the arm."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._loop = loop = session.loop
        self._outputs = session.outputs
        node, settings = session.node, session.settings
        self._simulated = simulated = settings.simulation != "none"
        self._task = build_task(settings, loop.model) if settings.trajectory or simulated else None
        self._repeats = 1_000_000_000 if simulated else settings.repeats
        self._states = DriverStates(node, settings, loop.model)
        self._guard = GuardLink(node, settings, loop.model)
        self._others = HeardCommands(node, settings.command_topic, len(loop.model.joints))
        self._checks = ActivationChecks(
            node,
            self._outputs.commands.topic_name,
            loop.model.joints,
            settings.rate,
            self._states.stream,
        )
        self._activate_wanted = settings.activate
        self._started = time.monotonic()
        self._was_active = False
        self._stopping = False
        self._release_by = float("inf")
        self._shown = ""
        self._logged = ""
        self._failure = ""
        self._stamp = 0
        self._diagnose, self._tidy, self._look = Every(0.25), Every(1.0), Every(0.05)
        node.activate = self._activate
        node.create_service(Trigger, "~/follow", self._on_follow)

    def run(self) -> None:
        """Control until the arm is released, or until a signal while it is not ours."""
        shield_loop()
        ignore_ctrl_z()
        session = self._session
        while not self._finished():
            self._serve_states()
            self._housekeep()
        if session.released or self._simulated:
            self._guard.release()
        failure = self._failure or self._outputs.notice
        if self._simulated and failure:
            raise SvmrlError(f"the arm did not follow its path to the end: {failure}")

    def _serve_states(self) -> None:
        loop, states = self._loop, self._states
        states.wait()
        woke = time.monotonic()
        sample = states.newest()
        if loop.mode is Mode.INACTIVE:
            self._others.listen()
        elif self._guard.engaged:
            loop.deactivate("the guard has taken over")
        elif (stalled := self._guard.stalled(time.monotonic())) and self._guard.leave_arm():
            loop.deactivate("the controller stalled, and leaves the arm to the guard")
        else:
            if stalled:
                loop.stop("the controller stalled, and its guard is dead")
            if sample is not None:
                self._answer(sample, woke)
            elif (command := states.blind_command(loop)) is not None:
                self._outputs.send_command(command)
            self._guard.beat(woke)

    def _answer(self, sample: Sample, woke: float) -> None:
        loop, outputs = self._loop, self._outputs
        self._stamp = sample.stamp
        outputs.send_command(loop.step(*sample))
        outputs.send_reference(sample.stamp, self._states.stream.as_reported)
        hurried = self._states.behind or time.monotonic() - woke > HURRY_SHARE * loop.period
        loop.finish(hurried)
        outputs.missed_states += loop.steps - 1
        outputs.skipped_learning += hurried
        outputs.count_step(time.monotonic() - woke)

    def _housekeep(self) -> None:
        session, loop = self._session, self._loop
        session.trajectories.poll()
        if session.node.active and loop.mode is not Mode.TRACKING:
            session.node.trigger_deactivate()
        # One chore a step at most, so that they never add up to a missed state.
        if (loop.reason + self._outputs.notice) != self._shown or self._diagnose.due():
            self._show_status()
        elif self._tidy.due():
            loop.model.place_other_joints(self._states.stream.other_positions())
            if loop.mode is Mode.TRACKING:
                session.save_if_due()
            if not session.trajectories.busy:
                gc.collect()
        elif self._activate_wanted and self._look.due():
            self._activate_when_ready()
        else:
            session.callbacks.serve_if_due()

    def _show_status(self) -> None:
        loop = self._loop
        # A simulator that falls silent has come to its end, or will itself report a failure.
        expected = self._stopping or (self._simulated and self._states.stale)
        if not expected and loop.reason != self._logged:
            self._logged = loop.reason
            if loop.reason:
                self._failure = loop.reason
                self._session.log.warn(f"{loop.mode.value.title()} until activated: {loop.reason}.")
        if not self._guard.ready and loop.mode is not Mode.INACTIVE and not self._stopping:
            self._session.notify("The guard is not running.")
        self._shown = loop.reason + self._outputs.notice
        latest = self._states.stream.latest
        self._stamp = latest.stamp if latest else self._stamp
        stamp = self._stamp or self._session.node.get_clock().now().nanoseconds
        self._outputs.send_diagnostics(stamp, self._states.stream.skipped)

    def _finished(self) -> bool:
        session, loop = self._session, self._loop
        if not (session.signals.received or session.released):
            return False
        if self._simulated:
            return True
        if loop.mode is Mode.INACTIVE:
            return True
        session.released |= session.signals.interrupts >= 2
        if not self._stopping:
            self._stopping = True
            loop.stop("released" if session.released else "interrupted")
            if not session.released:
                session.log.warn(f"Braking, and holding the arm. {hand_back_advice(session.node)}")
        if not session.released:
            return False
        self._release_by = min(self._release_by, time.monotonic() + RELEASE_SECONDS)
        return loop.settled or time.monotonic() > self._release_by

    def _on_follow(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if self._task is None:
            response.message = "no --trajectory was given"
        elif self._loop.mode is not Mode.TRACKING:
            response.message = "activate the controller first"
        else:
            self._session.trajectories.follow(self._task, self._repeats)
            response.success = True
        return response

    def _activate_when_ready(self) -> None:
        session = self._session
        waited = time.monotonic() - self._started
        recorder = ["recorder"] * session.settings.recorded
        if waited < RECORDER_SECONDS and not heard_by(
            session.node, self._outputs.commands, recorder
        ):
            return
        missing = self._missing()
        if self._states.stream.rate is not None and self._guard.ready:
            session.node.trigger_activate()
        elif missing and waited > ACTIVATION_SECONDS:
            session.notify(f"Waiting to activate: {missing}.")

    def _missing(self) -> str:
        if self._states.stale:
            topic = self._session.node.resolve_topic_name(self._session.settings.state_topic)
            return f"{self._states.stream.obstacle} on {topic}"
        return "" if self._guard.ready else "the guard is not running"

    def _obstacle(self) -> str:
        if self._session.signals.received or self._session.released:
            return "the controller is ending"
        # Slow states are stale most of the time, and their rate is the better explanation.
        checks = partial(self._checks.obstacle, self._guard.engaged)
        obstacle = (checks() if self._states.stream.rate else "") or self._missing() or checks()
        if not obstacle and self._others_sent(0.5) and not self._guard.engaged:
            return f"another publisher is sending commands on {self._outputs.commands.topic_name}"
        return obstacle

    def _others_sent(self, seconds: float) -> bool:
        silent = self._loop.mode is Mode.INACTIVE
        return silent and time.monotonic() - self._others.heard_at < seconds

    def _activate(self) -> bool:
        self._activate_wanted = False
        self._checks.begin()
        deadline = time.monotonic() + ACTIVATION_SECONDS
        while (obstacle := self._obstacle()) and time.monotonic() < deadline:
            while not self._look.due():
                self._serve_states()
        obstacle = obstacle or self._take_arm()
        self._session.notify(f"Activation refused: {obstacle}." if obstacle else "")
        if not obstacle:
            self._session.log.info("Active, and holding the pose that the arm is in.")
            if self._task is not None and not self._was_active:
                self._session.trajectories.follow(self._task, self._repeats)
            self._was_active = True
        return not obstacle

    def _take_arm(self) -> str:
        """Hold the pose that the arm is in, once any guard has stood down, or say why not."""
        loop, stream = self._loop, self._states.stream
        if loop.mode is Mode.INACTIVE:
            self._guard.claim()
        deadline = time.monotonic() + ACTIVATION_SECONDS
        while self._others_sent(max(0.01, 3 * loop.period)) or self._states.stale:
            if time.monotonic() > deadline:
                return self._missing() or "the guard did not stand down"
            self._serve_states()
        inherited = self._others.last if self._others_sent(1.0) else None
        assert stream.latest is not None
        loop.model.place_other_joints(stream.other_positions())
        loop.activate(*stream.latest, inherited if loop.mode is Mode.INACTIVE else loop.command)
        self._guard.start_beating()
        self._answer(stream.latest, time.monotonic())
        return ""
