"""The controller's own time, through missed states and through breaks."""

import math
from functools import partial

from svmrl_ros.control.motions import MotionQueue
from svmrl_ros.control.safety.limiter import TorqueLimiter
from svmrl_ros.control.safety.state_stream import Sample, StateStream
from svmrl_ros.control.safety.stopping import Stopping
from svmrl_ros.control.terms.torque_sum import TorqueSum
from svmrl_ros.model.state import JointState

# A path is resumed after a break of up to half a second. This allows for the time to notice one.
MAX_BREAK_SECONDS = 0.55
# A gap in the states is taken for one of many if another ended within this time, in s.
ISOLATED_GAP_SECONDS = 0.25
# The PD loop is never softened for longer gaps than this, in s.
MAX_GAP_SECONDS = 0.25
MAX_BREAKS_IN_A_ROW = 3
# A break in which no more periods than this pass on the states' clock is a pause.
PAUSE_STEPS = 3


class Timeline:
    """Lets time pass with the states. A break is a time without states, or without the arm.

    Most breaks end with the next state that is ours to answer. One in which the arm is coasting,
    because the driver takes in no commands, ends when the arm has been braked.

    Attributes:
        time: Seconds since the activation.
        steps: The periods that the last step covered.
        sample: The last state that was answered.
        missed_states: States that got no command of their own.
        resumable: A break is under way, after which the motions may go on.
        coasting: That break waits for the arm to be braked.
    """

    def __init__(
        self,
        states: StateStream,
        terms: TorqueSum,
        limiter: TorqueLimiter,
        stopping: Stopping,
        motions: MotionQueue,
    ) -> None:
        self._states, self._terms, self._limiter = states, terms, limiter
        self._stopping, self._motions = stopping, motions
        self._period, self._timeout = terms.context.period, terms.context.settings.state_timeout
        self.time, self.steps, self.missed_states = 0.0, 1, 0
        self._gap_at, self._in_a_row = -math.inf, 0
        self.sample: Sample
        self.forget_break()

    def forget_break(self) -> None:
        """End a break, if there is one, without going back to any motion."""
        self.resumable = self.coasting = self._paused = False
        self._break_began: int | None = None
        self._blind_steps = 0

    def carry_on_from(self, sample: Sample) -> None:
        """Make this state the present one, whatever its stamp."""
        self.sample, self._origin = sample, sample.time - round(self.time * 1e9)

    def start(self, sample: Sample) -> None:
        """Count from zero at this state, unless a break is under way."""
        if self._break_began is None:
            self.time, self._gap_at = 0.0, -math.inf
        self._in_a_row = 0
        self.carry_on_from(sample)

    def ends_break(self, sample: Sample) -> bool:
        """Tell whether a state comes after a break, also after one that nobody has noticed."""
        gap = (sample.time - self.sample.time) * 1e-9
        late = gap > max(self._timeout, self._bearable_gap())
        return self._broken or late or sample.jumped

    @property
    def _broken(self) -> bool:
        return self._break_began is not None and not self.coasting

    def advance(self, sample: Sample) -> None:
        """Let the time pass until a state. After a break, start to brake from that state."""
        pd, broken = self._terms.pd, self._broken
        gap = (sample.time - self.sample.time) * 1e-9
        self.steps = max(round(gap / self._period), 1)
        self.missed_states += self.steps - 1
        # The driver's time has stood still, as that of a paused simulator does.
        self._paused = broken and self.steps <= PAUSE_STEPS and not sample.jumped
        pd.lag_suspected = self._states.lag.suspected(sample.time * 1e-9)
        long = gap > pd.harmless_gap + self._period / 2 or (broken and not self._paused)
        if long and self.time - self._gap_at > ISOLATED_GAP_SECONDS:
            # The arm has drifted, so the error must not be corrected all at once.
            self._limiter.start_from(self._limiter.command)
        else:
            # A command that is held for a time is late by half of it, on average.
            lag = 2 * self._states.lag.proven(sample.time * 1e-9, pd)
            pd.allow_for_gap(min(self.steps * self._period + lag, MAX_GAP_SECONDS))
        if broken:
            self._in_a_row = (
                self._in_a_row + 1 if self.time - self._gap_at <= ISOLATED_GAP_SECONDS else 1
            )
            self.steps, self.time = 1, self.time + self._period
            self.carry_on_from(sample)
            self._stopping.from_state(self.time, sample.state, self._terms.load, ours=True)
        else:
            self.sample, self.time = sample, (sample.time - self._origin) * 1e-9
        self._gap_at = self.time if long else self._gap_at

    def blind_steps(self, now: float) -> int:
        """Return the periods to pass without a state: none until they are stale, or at rest."""
        done, states = self._blind_steps, self._states
        settled = done and self.time >= self._stopping.settled_at and not states.partly_alive(now)
        if settled or not states.stale(now):
            return 0
        silence = now - self._states.heard_at
        return max(int(silence / self._period + 1e-6) - done, 0) * (silence > self._bearable_gap())

    def _bearable_gap(self) -> float:
        """Return the seconds without a state that start no break, beyond the timeout.

        Each break brakes anew from the arm's speed, so a series of them would never stop it.
        """
        series = self._in_a_row >= MAX_BREAKS_IN_A_ROW and self._terms.pd.undersampled
        return MAX_GAP_SECONDS if series else 0.0

    def advance_blind(self, now: float) -> JointState:
        """Let the time pass on the caller's clock, and return where the braked arm should be."""
        steps, first = self.blind_steps(now), not self._blind_steps
        self._blind_steps += steps
        # After a long stall an estimate is worthless, and catching up would only take time.
        self.steps = min(steps, round(2 * self._timeout / self._period))
        self.time += self.steps * self._period
        if first:
            self._stopping.blind(self.time, self.steps, partial(self._states.completed, now=now))
        return self._states.completed(JointState(*self._motions.route.at(self.time)[:2]), now)

    def begin_break(self, tracking: bool, coasting: bool = False) -> None:
        """Note that a break has begun, unless one is under way."""
        self.coasting = coasting
        if self._break_began is None:
            self._break_began, self.resumable = self.sample.time, tracking
            if tracking:
                self._motions.suspend(self.time)

    def follow_coasting(self, braked: bool) -> None:
        """Let the break end with the next state, if the arm is braked or it is too late."""
        assert self._break_began is not None
        late = (self.sample.time - self._break_began) * 1e-9 > MAX_BREAK_SECONDS
        self.coasting = not (braked or late)

    def resume(self, grace: float) -> str:
        """Go back to the suspended route at the end of a break, or say why not."""
        assert self._break_began is not None
        seconds = (self.sample.time - self._break_began) * 1e-9 - grace
        if seconds > MAX_BREAK_SECONDS:
            return f"The break of {seconds:.2g} s was too long to go on"
        if self._in_a_row >= MAX_BREAKS_IN_A_ROW and not self._paused:
            return "One break follows another"
        if self._paused:
            self._motions.resume(self.time - seconds, None)
        elif not self._motions.resume(self.time, self.sample.state):
            return "The arm is too far from its path to go on"
        return ""
