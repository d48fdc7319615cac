"""The controller beside a simulator that waits for each command."""

import gc
import time

from sensor_msgs.msg import JointState as JointStateMessage

from svmrl_ros.cdr import StateFields, StateReader
from svmrl_ros.control.arm_controller import Mode
from svmrl_ros.errors import SvmrlError
from svmrl_ros.model.state import Measurement
from svmrl_ros.nodes.control.session import Session
from svmrl_ros.nodes.delivery import KEEP_ALL, await_delivery, heard_by
from svmrl_ros.nodes.runtime import Inbox, shield_loop

# A checkpoint from between two episodes resumes exactly, so one is taken inside long ones only.
LONG_EPISODE_SECONDS = 60.0


class Lockstep:
    """Answers every state, and counts them into episodes. No result depends on the wall clock."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._task = session.read_task()
        self._steps_per_second = round(session.arm.settings.rate)
        self._count = self._stops = 0
        self._reader = StateReader()

    def run(self) -> None:
        """Control until a signal comes, or raise `SvmrlError` then if the arm was ever stopped."""
        session, outputs = self._session, self._session.outputs
        session.node.trigger_activate()
        while not (session.signals.received or self._heard()):
            session.callbacks.serve(0.02)
        shield_loop(self._session.node)
        # The simulator starts when it sees this subscription, so it comes last.
        topic = session.arm.settings.state_topic
        states = Inbox(session.node, JointStateMessage, topic, KEEP_ALL, raw=True)
        while not session.ending:
            if (raw := states.await_answer(0.02)) is not None:
                self._answer(self._reader.read(raw))
            session.callbacks.serve_if_due()
        if self._count:
            outputs.send_diagnostics()
        await_delivery(outputs.commands, outputs.reference, outputs.diagnostics.publisher)
        if self._stops:
            raise SvmrlError(f"the arm was stopped in {self._stops} of the episodes.")

    def _heard(self) -> bool:
        session, outputs = self._session, self._session.outputs
        recorder = ["recorder"] if session.arm.settings.recorded else []
        return (
            heard_by(session.node, outputs.commands, ["arm_sim", *recorder])
            and heard_by(session.node, outputs.reference, recorder)
            and heard_by(session.node, outputs.diagnostics.publisher, recorder)
        )

    def _answer(self, fields: StateFields) -> None:
        session, arm, task = self._session, self._session.arm, self._task
        started = time.perf_counter()
        step, now = self._count % task.steps, self._count * arm.period
        stopped = step > 0 and arm.mode is Mode.HOLDING
        if (whole := arm.states.merger.merge(*fields)) is None:
            lacking = ", ".join(arm.states.merger.unnamed or ())
            raise SvmrlError(f"the simulator's states lack {lacking}.")
        if step == 0:
            state = Measurement(whole[0] * 1e-9, *whole[1:])
            arm.start_episode(state, task.motion, task.end, now)
        else:
            arm.states.push(*whole, now)
        session.outputs.send_command(arm.command(None, now))
        session.outputs.send_reference()
        arm.learn()
        session.outputs.count_step(time.perf_counter() - started)
        self._count += 1

        session.poll()
        if arm.mode is Mode.HOLDING and not stopped:
            self._stops += 1
            session.log.warn(f"Holding for the rest of this episode: {arm.reason}.")
            session.outputs.send_diagnostics()
        if step % self._steps_per_second == 0:
            session.outputs.send_diagnostics()
            gc.collect()
        if step == task.steps - 1 or step * arm.period > LONG_EPISODE_SECONDS:
            session.save_if_due()
