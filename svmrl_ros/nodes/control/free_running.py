"""The controller beside a driver that keeps its own time."""

import gc
import math
import time

from std_srvs.srv import Trigger

from svmrl_ros.control.arm_controller import Mode
from svmrl_ros.control.safety.board import Board, board_path
from svmrl_ros.control.safety.handover import Handover, Phase
from svmrl_ros.control.safety.stop_reason import Cause, StopReason
from svmrl_ros.control.task import build_task
from svmrl_ros.errors import SvmrlError
from svmrl_ros.nodes.control.activation import ActivationChecks
from svmrl_ros.nodes.control.guard_link import GuardLink
from svmrl_ros.nodes.control.session import Session
from svmrl_ros.nodes.delivery import heard_by
from svmrl_ros.nodes.driver_input import DriverStates
from svmrl_ros.nodes.runtime import Every, shield_loop
from svmrl_ros.nodes.status import hand_back_advice
from svmrl_ros.priority import Priority
from svmrl_ros.signals import ignore_ctrl_z

# How long an activation waits for its checks to pass, and --activate for the recorder, in s.
ACTIVATION_SECONDS = 2.5
RECORDER_SECONDS = 10.0
# An arm that another controller already moves never settles under ours.
RELEASE_SECONDS = 3.0
# Learning is left out of a step that has used up this share of its period.
HURRY_SHARE = 0.6
NO_GUARD = "the guard is not running"


class FreeRunning:
    """Answers the newest state while the arm is ours, and does the node's chores in between."""

    def __init__(self, session: Session) -> None:
        self._session, self._arm, self._outputs = session, session.arm, session.outputs
        node, settings, topic = (
            session.node,
            session.arm.settings,
            session.outputs.commands.topic_name,
        )
        self._simulated = settings.simulation != "none"
        self._task = build_task(self._arm) if settings.trajectory or self._simulated else None
        self._arm.planner.warm_up()
        self._states = DriverStates(node, settings.state_topic)
        board = Board(board_path(node.context.get_domain_id(), topic))
        self._handover = Handover(self._arm, board, time.monotonic())
        self._guard = GuardLink(node, self._handover)
        self._checks = ActivationChecks(node, topic, self._handover)
        self._activate_wanted = settings.activate
        self._started = time.monotonic()
        self._was_active = self._stopping = False
        self._release_by = math.inf
        self._shown: object = None
        self._logged: StopReason | None = None
        self._failure = ""
        self._diagnose, self._tidy, self._look = Every(0.25), Every(1.0), Every(0.1)
        node.activate = self._activate
        node.create_service(Trigger, "~/follow", self._on_follow)

    def run(self) -> None:
        """Control until the arm is released, or until a signal while it is not ours."""
        shield_loop(self._session.node, Priority.CONTROLLER)
        ignore_ctrl_z()
        while not self._finished():
            self._cycle()
            self._housekeep()
        self._handover.release(time.monotonic())
        self._handover.board.leave()
        self._guard.close()
        if self._simulated and (failure := self._failure or self._outputs.notice):
            raise SvmrlError(f"the arm did not follow its path to the end: {failure}")

    def _cycle(self) -> None:
        arm, outputs = self._arm, self._outputs
        woke = self._states.pass_to(arm)
        answering = arm.states.waiting
        torque = self._handover.command(woke)
        if torque is not None:
            outputs.send_command(torque)
            if answering:
                outputs.send_reference()
        elif arm.mode is Mode.INACTIVE:
            self._checks.others.listen()
        now = time.monotonic()
        self._handover.finish(now, arm.states.behind or now - woke > HURRY_SHARE * arm.period)
        if torque is not None:
            outputs.count_step(time.monotonic() - woke)

    def _housekeep(self) -> None:
        session, arm = self._session, self._arm
        session.trajectories.poll()
        session.touch.poll()
        if session.node.active and not arm.active:
            session.node.trigger_deactivate()
        # One chore a step at most, so that they never add up to a missed state.
        if (arm.reason, self._outputs.notice, arm.guiding) != self._shown or self._diagnose.due():
            self._show_status()
        elif self._tidy.due():
            if arm.mode is Mode.TRACKING:
                session.save_if_due()
            if not arm.motions.planning:
                gc.collect()
        elif self._look.due():
            self._watch_guard()
            if self._activate_wanted:
                self._activate_when_ready()
        else:
            session.callbacks.serve_if_due()

    def _watch_guard(self) -> None:
        had, phase = self._guard.pid, self._handover.phase
        ending = phase is Phase.FINISHED or (phase is Phase.IDLE and self._session.ending)
        self._guard.look(time.monotonic(), replace_lost=not (ending or self._simulated))
        if had and not self._guard.pid and not (ending or self._simulated):
            self._session.log.warn("The guard is dead or frozen. A spare takes its place.")

    def _show_status(self) -> None:
        arm, log, reason = self._arm, self._session.log, self._arm.reason
        # A simulator that falls silent has come to its end, or will itself report a failure.
        expected = self._stopping or (self._simulated and arm.states.stale(time.monotonic()))
        if not expected and reason != self._logged:
            if reason is None:
                log.info("Tracking again.")
            elif arm.active:
                log.warn(f"Interrupted: {reason}. It goes on if the break is short.")
            else:
                self._failure = reason.message
                log.warn(f"{arm.mode.value.title()} until activated: {reason}. {reason.remedy}")
            self._logged = reason
        self._shown = reason, self._outputs.notice, arm.guiding
        unguarded = self._guard.missing and arm.mode is not Mode.INACTIVE
        self._outputs.send_diagnostics(NO_GUARD if unguarded else "", self._guard.pid)

    def _finished(self) -> bool:
        session, arm = self._session, self._arm
        if not session.ending:
            return False
        if self._simulated or self._handover.phase in (Phase.IDLE, Phase.FINISHED):
            return True
        session.released |= session.signals.interrupts >= 2
        if not self._stopping:
            self._stopping = True
            arm.stop(StopReason(Cause.REQUESTED, "released" if session.released else "interrupted"))
            if not session.released:
                advice = hand_back_advice(session.node, self._outputs.commands.topic_name)
                session.log.warn(f"Braking, and holding the arm. {advice}")
        if not session.released:
            return False
        self._release_by = min(self._release_by, time.monotonic() + RELEASE_SECONDS)
        return (arm.mode is Mode.HOLDING and arm.settled) or time.monotonic() > self._release_by

    def _follow_task(self) -> None:
        assert self._task is not None
        repeats = 10**9 if self._simulated else self._arm.settings.repeats
        self._session.trajectories.follow(self._task.waypoints or self._task.motion, None, repeats)

    def _on_follow(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if self._task is None:
            response.message = "no --trajectory was given"
        elif not self._arm.active:
            response.message = "activate the controller first"
        else:
            self._follow_task()
            response.success = True
        return response

    def _activate_when_ready(self) -> None:
        session, waited = self._session, time.monotonic() - self._started
        recorder = ["recorder"] * self._arm.settings.recorded
        if waited < RECORDER_SECONDS and not heard_by(
            session.node, self._outputs.commands, recorder
        ):
            return
        if self._arm.states.rate is not None and not self._guard.missing:
            session.node.trigger_activate()
        elif waited > ACTIVATION_SECONDS:
            session.notify(f"Waiting to activate: {self._refusal_reason()}.")

    def _refusal_reason(self) -> str:
        if self._session.ending:
            return "the controller is ending"
        if problem := self._arm.states.refusal_reason(time.monotonic()):
            topic = self._states.inbox.subscription.topic_name
            return f"{problem} (on {topic})"
        return NO_GUARD if self._guard.missing else self._checks.refusal_reason()

    def _activate(self) -> bool:
        self._activate_wanted = False
        self._checks.begin()
        deadline = time.monotonic() + ACTIVATION_SECONDS
        while (refusal := self._refusal_reason()) and time.monotonic() < deadline:
            while not self._look.due():
                self._cycle()
            self._watch_guard()
        self._session.notify(f"Activation refused: {refusal}." if refusal else "")
        if refusal:
            return False
        # The checks took time, in which the arm may have moved on.
        self._cycle()
        self._handover.activate(time.monotonic(), self._checks.acting())
        self._logged = None
        self._cycle()
        self._session.log.info("Active, and holding the pose that the arm is in.")
        if self._task is not None and not self._was_active and self._arm.active:
            self._follow_task()
        self._was_active = True
        return True
