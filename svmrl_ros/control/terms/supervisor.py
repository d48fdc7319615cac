"""Keeps the learned terms within bounds, and fades them out while they do harm."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

from svmrl_ros.arrays import Snapshot, Vector
from svmrl_ros.control.terms.feedback import ProportionalDerivative
from svmrl_ros.control.terms.rollback import Rollback
from svmrl_ros.control.terms.term import Joints, Observation, Outcome, Term
from svmrl_ros.errors import InputError
from svmrl_ros.kernels.snapshot import saved_array
from svmrl_ros.model.state import JointState, Reference
from svmrl_ros.settings import Settings, setting

OK, HARMFUL, OSCILLATING, NOT_FINITE, RECOVERING = STATUSES = (
    "ok",
    "harmful",
    "oscillating",
    "not_finite",
    "recovering",
)
# Seconds between two verdicts, over which torques are smoothed, and over which evidence is weighed.
VERDICT_SECONDS = 0.01
SMOOTHING_SECONDS = 0.05
EVIDENCE_SECONDS = 0.3
# A torque that swings about its mean by this share of its bound, RMS, is oscillating.
OSCILLATION = 0.6
# Seconds of learning between two copies of the terms.
COPY_SECONDS = 1.0


@dataclass(frozen=True)
class SupervisorSettings(Settings):
    """When the learned terms are faded out, and how they come back."""

    harm_ratio: float = setting(
        1.5, "Learned terms do harm when they make the error this many times larger.", above=1.0
    )
    harmless_error: float = setting(
        0.002, "An error below this is never harm.", unit="rad", minimum=0.0, maximum=1.0
    )
    fade_time: float = setting(0.1, "How long fading out takes.", unit="s", minimum=0.001)
    recovery_time: float = setting(
        1.0,
        "How long all must be well before fading in starts, and how long it takes.",
        unit="s",
        minimum=0.001,
    )


class Supervisor(Term):
    """The sum of the learned terms, bounded and scaled by `share`. **Ours.**

    The arm's load is what the PD loop and the learned terms carry together. From it follows the
    error that the PD loop would need with all of the learned torque and with none, whatever share
    is let through now. So the terms are judged even while they are faded out, and go on learning.
    A term that stops being finite is set back to its last sound copy.

    Attributes:
        status: One of `STATUSES`.
        share: How much of the learned torque is let through, from 0 to 1.
    """

    def __init__(
        self,
        settings: SupervisorSettings,
        joints: Joints,
        terms: Sequence[Term],
        pd: ProportionalDerivative,
    ) -> None:
        super().__init__(joints)
        self._settings, self._terms, self._pd = settings, terms, pd
        self._lowest, self._highest = -joints.max_learned, joints.max_learned
        self._stride = max(round(VERDICT_SECONDS / joints.period), 1)
        self._recent: Rollback[list[Snapshot]] = Rollback(round(COPY_SECONDS / joints.period))
        self._fallback = self._copy()
        self.status = OK
        self.share = 1.0
        self._wait = 0.0
        self._forget_steps()

    def reset(self) -> None:
        """Forget the recent steps. Terms that were faded out stay so."""
        for term in self._terms:
            term.reset()
        self._forget_steps()

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Prepare the terms."""
        for term in self._terms:
            term.prepare(state, ahead)

    def act(self, observation: Observation) -> Vector:
        """Return the torque in Nm, which is always finite and within `max_learned`."""
        total = self._terms[0].act(observation)
        for term in self._terms[1:]:
            total = total + term.act(observation)
        self._finite = math.isfinite(sum(total.tolist()))
        # Otherwise the last sound torque is faded out, so that the arm feels no step.
        if self._finite:
            self._asked = np.minimum(np.maximum(total, self._lowest), self._highest)
        self.torque = self._asked if self.share == 1 else self.share * self._asked
        return self.torque

    def learn(self, observation: Observation, outcome: Outcome) -> None:
        """Let the terms learn, judge them, and move the share."""
        if self._finite:
            # However slowly a contact builds up, `roll_back` must reach back before it.
            learning = outcome.driven and not (observation.holding or outcome.touched)
            if learning and self._recent.due():
                self._recent.copies.append(self._copy())
            for term in self._terms:
                term.learn(observation, outcome)
            self._steps += 1
            if self._steps % self._stride == 0:
                self._judge()
        else:
            self._fade_out(NOT_FINITE)
            if self.share == 0:
                self._repair()
        if self.status != OK:
            self._fade()

    def take_load(self, torque: Vector) -> Vector:
        """Pass a steady load on to the terms, unless they are faded out."""
        for term in self._terms if self.status == OK else ():
            torque = term.take_load(torque)
        return torque

    def confirm(self) -> None:
        """Keep all that has been learned so far from `roll_back`."""
        self._fallback = self._recent.copies[0] if self._recent.copies else self._fallback
        self._recent.clear()

    def roll_back(self) -> None:
        """Take back the last one to two seconds of learning.

        An arm that coasts or falls because its driver ignores us looks like one with a new load,
        until its error passes a limit. What it taught meanwhile is nonsense.
        """
        if self._recent.copies:
            self._restore(self._recent.copies[0], self._terms)
        self.confirm()

    def export_state(self) -> Snapshot:
        """Return the verdict, without the terms' own states."""
        return {"status": np.array(self.status), "fading": np.array([self.share, self._wait])}

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, after the terms have been restored."""
        status = str(saved_array(snapshot, "status", (), np.str_))
        share, wait = saved_array(snapshot, "fading", (2,)).tolist()
        if status not in STATUSES or not 0 <= share <= 1 or (status == OK and share != 1):
            raise InputError("the saved state of the supervisor is out of range.")
        self.status, self.share, self._wait = status, share, min(wait, self._settings.recovery_time)
        self._fallback = self._copy()
        self._recent.clear()

    def _forget_steps(self) -> None:
        count = len(self.joints.names)
        self._asked = np.zeros(count)
        self._finite = True
        self._steps = 0
        self._smooth = np.zeros((2, count))
        self._swing = np.zeros(count)
        self._with = self._without = 0.0

    def _judge(self) -> None:
        seconds = self._stride * self.joints.period
        smoothing, weight = seconds / SMOOTHING_SECONDS, seconds / EVIDENCE_SECONDS
        # A wild state must not outweigh the evidence of many seconds.
        limit = self.joints.max_torque
        load = np.fmin(np.fmax(self._pd.torque + self.torque, -limit), limit)
        change = np.array((load - self._asked, load)) - self._smooth
        self._smooth += smoothing * change
        errors = dposv(self._pd.gain, self._smooth.T)[1].T / self._pd.slope
        with_terms, without = np.square(errors).sum(axis=1).tolist()
        if math.isfinite(with_terms + without):
            self._with += weight * (with_terms - self._with)
            self._without += weight * (without - self._without)
        self._swing += weight * (np.square((change[1] - change[0]) / self._highest) - self._swing)
        ratio = self._settings.harm_ratio if self.status in (OK, RECOVERING) else 1.0
        if max(self._swing.tolist()) > OSCILLATION**2:
            self._fade_out(OSCILLATING)
        elif self._with > ratio**2 * self._without + self._settings.harmless_error**2:
            self._fade_out(HARMFUL)

    def _fade_out(self, status: str) -> None:
        self.status, self._wait = status, self._settings.recovery_time

    def _fade(self) -> None:
        period = self.joints.period
        if self._wait > 0:
            self._wait -= period
            self.share = max(self.share - period / self._settings.fade_time, 0.0)
        else:
            self.share = min(self.share + period / self._settings.recovery_time, 1.0)
            self.status = OK if self.share == 1 else RECOVERING

    def _copy(self) -> list[Snapshot]:
        return [term.export_state() for term in self._terms]

    def _restore(self, snapshots: list[Snapshot], chosen: Sequence[Term]) -> None:
        for term, snapshot in zip(self._terms, snapshots, strict=True):
            if term in chosen:
                # A copy that is not finite is refused, and `_repair` goes on to an older one.
                with suppress(InputError):
                    term.restore_state(snapshot)
                term.reset()

    def _repair(self) -> None:
        """Give each broken term its newest unused copy. If it stays broken, this comes again."""
        broken = [term for term in self._terms if not np.isfinite(term.torque).all()]
        self._restore(self._recent.copies.pop() if self._recent.copies else self._fallback, broken)
