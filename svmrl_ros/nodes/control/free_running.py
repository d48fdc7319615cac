"""The controller beside a driver that keeps its own time."""

import gc
import time

from std_srvs.srv import Trigger

from svmrl_ros.control.arm_controller import Mode
from svmrl_ros.control.safety.board import Board, board_path
from svmrl_ros.control.safety.handover import Handover, Phase
from svmrl_ros.control.safety.stop_reason import Cause, StopReason
from svmrl_ros.control.switching.supervision import SwitchSupervision
from svmrl_ros.errors import SvmrlError
from svmrl_ros.nodes.control.activation import ActivationChecks
from svmrl_ros.nodes.control.ending import Ending
from svmrl_ros.nodes.control.guard_link import GuardLink
from svmrl_ros.nodes.control.session import Session
from svmrl_ros.nodes.control.switch_in import SwitchIn
from svmrl_ros.nodes.controller_manager import ControllerManager
from svmrl_ros.nodes.delivery import heard_by
from svmrl_ros.nodes.driver_input import DriverStates
from svmrl_ros.nodes.runtime import Every, shield_loop
from svmrl_ros.priority import Priority
from svmrl_ros.signals import ignore_ctrl_z

# How long an activation waits for its checks to pass, and --activate for the recorder, in s.
ACTIVATION_SECONDS = 2.5
RECORDER_SECONDS = 10.0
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
        self._task = session.read_task() if settings.trajectory or self._simulated else None
        self._arm.planner.warm_up()
        self._states = DriverStates(node, settings.state_topic)
        board = Board(board_path(node.context.get_domain_id(), topic))
        self._handover = Handover(self._arm, board, time.monotonic())
        self._guard = GuardLink(node, self._handover)
        self._checks = ActivationChecks(node, topic, self._handover)
        manager = ControllerManager(node, settings.switching.manager)
        self._switcher = manager.switcher(self._arm, topic)
        self._switching = SwitchSupervision(self._arm, self._switcher)
        self._switch_in = SwitchIn(session, manager, self._switcher, self._checks, self._states)
        self._ending = Ending(session, self._handover, self._switching)
        self._activate_wanted = settings.activate
        self._started = time.monotonic()
        self._was_active = False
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
        while not self._ending.reached():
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
        self._switching.poll(time.monotonic(), self._ending.wants_hand_back)
        session.poll()
        if session.node.active and not arm.active:
            session.node.trigger_deactivate()
        # One chore a step at most, so that they never add up to a missed state.
        if self._status() != self._shown or self._diagnose.due():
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

    def _status(self) -> object:
        return self._arm.reason, self._outputs.notice, self._arm.guiding, self._switcher.state

    def _watch_guard(self) -> None:
        self._guard.hand_back_to(self._switcher.previous)
        had, phase = self._guard.pid, self._handover.phase
        ending = phase is Phase.FINISHED or (phase is Phase.IDLE and self._session.ending)
        self._guard.look(time.monotonic(), replace_lost=not (ending or self._simulated))
        if had and not self._guard.pid and not (ending or self._simulated):
            self._session.log.warn("The guard is dead or frozen. A spare takes its place.")

    def _show_status(self) -> None:
        arm, log, reason = self._arm, self._session.log, self._arm.reason
        # A simulator that falls silent has come to its end, or will itself report a failure.
        expected = self._ending.begun or (self._simulated and arm.states.stale(time.monotonic()))
        if not expected and reason != self._logged:
            if reason is None:
                log.info("Tracking again.")
            elif arm.active:
                log.warn(f"Interrupted: {reason}. It goes on if the break is short.")
            else:
                self._failure = reason.message
                log.warn(f"{arm.mode.value.title()} until activated: {reason}. {reason.remedy}")
            self._logged = reason
        self._shown, dropped = self._status(), self._switching.notice
        if self._session.goals is not None:
            self._session.goals.refusal = dropped
        ours = arm.mode is not Mode.INACTIVE
        warnings = (
            NO_GUARD * (ours and self._guard.missing),
            dropped * (ours and dropped not in str(reason)),
            self._switching.failure,
        )
        warning = "; ".join(filter(None, warnings))
        self._outputs.send_diagnostics(warning, self._guard.pid, self._switcher.state)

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
        if self._guard.missing:
            return NO_GUARD
        return self._checks.refusal_reason() or self._switch_in.refusal_reason()

    def _activate(self) -> bool:
        self._activate_wanted = False
        refusal = self._await_checks() or self._take_arm()
        self._session.notify(f"Activation refused: {refusal}." if refusal else "")
        if not refusal and self._task is not None and not self._was_active and self._arm.active:
            self._follow_task()
        self._was_active |= not refusal
        return not refusal

    def _await_checks(self) -> str:
        """Return what still stands against activation after a while, if anything."""
        self._checks.begin()
        self._switch_in.begin()
        deadline = time.monotonic() + ACTIVATION_SECONDS
        while (refusal := self._refusal_reason()) and time.monotonic() < deadline:
            if self._switch_in.preparing:
                self._await_switcher()
                deadline = time.monotonic() + ACTIVATION_SECONDS
            while not self._look.due():
                self._cycle()
                self._switching.poll(time.monotonic())
            self._watch_guard()
        return refusal

    def _take_arm(self) -> str:
        """Start to command the arm, and then switch the driver. Say why that failed, if it did."""
        switcher, ignored = self._switcher, self._switcher.switched_off
        acting = self._switch_in.acting() if ignored else self._checks.acting()
        # The checks took time, in which the arm may have moved on.
        self._cycle()
        self._handover.activate(time.monotonic(), acting, ignored)
        self._logged = None
        self._cycle()
        switched = ""
        if ignored and self._arm.settings.switching.automatic:
            self._watch_guard()
            switched = f" Switched from [{', '.join(switcher.holders)}] to {switcher.effort}."
            switcher.take(time.monotonic())
            self._await_switcher()
            if switcher.failure:
                self._arm.stop(StopReason(Cause.SWITCHED_OFF, "the driver was not switched"))
                return switcher.failure
        self._session.log.info(f"Active, and holding the pose that the arm is in.{switched}")
        return ""

    def _await_switcher(self) -> None:
        while self._switcher.busy:
            self._cycle()
            self._switching.poll(time.monotonic())
