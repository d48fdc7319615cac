"""Finds each joint's gain from its ordinary motion."""

import json
import math

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.arrays import Snapshot, Vector
from svmrl_ros.control.gains.breakaway import LEAST_TRAVEL, BreakawayRamp
from svmrl_ros.control.gains.margin import Margin
from svmrl_ros.control.gains.response_fit import Response, ResponseFit
from svmrl_ros.control.terms.term import Observation, Outcome, Term, TermContext
from svmrl_ros.errors import InputError
from svmrl_ros.kernels.snapshot import saved_array
from svmrl_ros.model.limits import SLOW_METRES, SLOW_RADIANS

# Steps are averaged into samples of at least this many s, and lose what is below this many rad/s.
SAMPLE_SECONDS, HIGH_PASS = 0.002, 20.0
# The fit looks back over this many s, within these numbers of samples.
ORDER_SECONDS, LEAST_ORDER, MOST_ORDER = 0.04, 5, 12
# One joint has its turn in this many s.
TURN_SECONDS = 0.004
# The dither may change a joint's speed by about this many rad/s. It stays within this share of the
# torque limit, and of a sample at the rate limit.
DITHER_SPEED = 0.05
DITHER_SHARE, DITHER_RATE_SHARE = 0.015, 0.3
# It shrinks, down to this share, once the response is known more exactly than to this one.
LEAST_DITHER, EXACT = 0.1, 0.02
# Its sign flips with this chance, which gives every frequency some power, and the low ones most.
FLIP_CHANCE = 0.3
# From this speed on, in rad/s, friction hardly changes, so that the joint is a linear system.
SLIDING_SPEED = 0.015
# While its reference rests, a joint is tuned only this many rad or more away from it.
FAR = 0.01
# A joint that sticks has a gear, and so a rotor. Until its answer is known, it gets the gain that
# would give the torque on it at this many rad/s, but no more than its safe level.
STICKING_SPEED = 0.4
# It must have stood for this many samples, which no joint does that merely turns round.
STUCK_SAMPLES = 4
# A joint that has not clearly answered after this share of its samples, while others have, is too
# heavy for its dither. It may rise to its links' gain, as far as its response is surely small.
UNANSWERED_SHARE = 0.2
# A higher gain may add this share of the torque limit to the feedback in one turn.
BUMP_SHARE = 0.03
# The sensor's noise may become this share of the torque limit, RMS.
NOISE_SHARE = 0.03
# A tuned joint follows what is known of its rotor once in this many steps.
ROTOR_STEPS = 250
# Tuning pauses once its joints have rested at their goals for this many s.
IDLE_SECONDS = 1.0
# A joint is tuned after this many samples or s, and remembers about this share of them.
SAMPLES, SECONDS, MEMORY = 2000, 8.0, 0.75


class GainTuner(Term):
    """Adds a small random torque to each moving joint, and sets its gain by the answer. **Ours.**

    The loop is opened, on paper, at one joint: its command against its share of Kv q̇. A joint that
    sticks would seem to bear any gain, so only samples in which it slides count.

    Attributes:
        searching: The joints that are not yet tuned.
        soft: The arm is to yield, so no joint is freed by force, and a contact is no answer.
    """

    supervised = False

    def __init__(self, context: TermContext, max_velocity: Vector) -> None:
        super().__init__(context)
        self._pd, self._urdf, self._scales = context.pd, context.model_torque, context.model.scales
        self.soft = False
        # The dithers of all joints can add up on a light one, and pass a low velocity limit.
        slow = np.where(context.model.prismatic, SLOW_METRES, SLOW_RADIANS)
        self._dither_speed = DITHER_SPEED * self._scales * np.minimum(max_velocity / slow, 1.0)
        self._seed, count = context.settings.seed, len(context.names)
        self._stride = max(round(SAMPLE_SECONDS / context.period), 1)
        seconds = self._stride * context.period
        self._weight = -math.expm1(-HIGH_PASS * seconds)
        self._margin = Margin(float(context.pd.slope.max()), seconds, context.pd.filter)
        order = min(max(round(ORDER_SECONDS / seconds), LEAST_ORDER), MOST_ORDER)
        angles = self._margin.frequencies * seconds
        self._samples = min(SAMPLES, SECONDS / seconds)
        self._fits = [ResponseFit(angles, order, MEMORY * self._samples) for _ in range(count)]
        # The samples between two turns of a joint.
        self._round = max(round(count * TURN_SECONDS / seconds), 1)
        self._turns = np.arange(count) * self._round // count
        self._max_dither = np.minimum(
            DITHER_SHARE * context.max_torque, DITHER_RATE_SHARE * seconds * context.max_torque_rate
        )
        self._dither, self._ceiling = np.zeros(count), np.full(count, np.finfo(float).max)
        self._strength, self._answered = np.ones(count), np.zeros(count, dtype=bool)
        # These have never answered. One that has ceased to may be ignoring us.
        self._unknown = ~self._answered
        # Torque, velocity and whether they count, since each joint last had its turn.
        self._signals = np.zeros((order + self._round, 3, count))
        self._ramp = BreakawayRamp(context.max_torque, self._scales)
        self._pd.schedule.adopt(np.array((np.zeros(count), 1 / self._pd.safe_levels)))
        self._search(np.ones(count, dtype=bool))
        self.reset()

    def roll_back(self) -> None:
        """Take back what joints got that never answered: the driver may be ignoring us."""
        schedule = self._pd.schedule
        for joint in np.flatnonzero(~self._answered):
            start = 1 / (1 / schedule.rigid_levels[joint] + 1 / self._pd.safe_levels[joint])
            schedule.set_level(int(joint), min(start, schedule.levels[joint]))
            self._dither[joint] = 0.0
            self.search_below(int(joint), self._ceiling[joint])

    def end_breakaway(self) -> None:
        """Stop pushing the joints that stick, and start again gently."""
        self._ramp.reset()

    def keep_below(self, joint: int, ceiling: float) -> None:
        """Lower a joint's gain for good."""
        self._ceiling[joint] = min(self._ceiling[joint], ceiling)
        self._pd.schedule.set_level(joint, ceiling)

    def search_below(self, joint: int, ceiling: float) -> None:
        """Tune a joint afresh, because it has oscillated at a level above this one."""
        self._ceiling[joint], self._strength[joint] = ceiling, 1.0
        self._fits[joint].clear()
        self._signals[:, 2, joint] = 0.0
        self._search(self.searching | (np.arange(len(self._fits)) == joint))

    def reset(self) -> None:
        """Forget the recent steps."""
        self._signals[:] = 0.0
        self._ramp.reset()
        self._sum: Vector | float = 0.0
        self._slow: Vector | None = None
        self._steps = self._turn = self._age = self._idle_steps = 0
        self._still_for = self._sticking = self._dithering = self.torque = 0 * self.torque
        self._signs = np.ones(len(self.torque))
        # A stream of its own, which a checkpoint's count of samples puts back in its place.
        self._rng = np.random.default_rng((self._seed, sum(fit.samples for fit in self._fits)))

    def learn(self, observation: Observation, outcome: Outcome) -> None:
        """Take in the step, and choose the next torque."""
        if self.soft and (outcome.touched or observation.holding):
            outcome = outcome._replace(trusted=False)
        if outcome.steps > 1 or self._pd.undersampled or self.soft:
            self._ramp.reset()
        self.torque = self._ramp.follow(observation, self.joints.period)
        self._age += 1
        if self._age % ROTOR_STEPS == 0:
            self._pd.schedule.follow_rotors(~self.searching)
        # A joint that is never used, such as a finger, must not cost its tuning in every step.
        if self._active and self._needed(observation):
            self._tune(observation, outcome)
            self.torque = self.torque + self._dithering * self.searching

    def _needed(self, observation: Observation) -> bool:
        """Tell whether any joint that is not yet tuned should move, or lately had to."""
        away = np.abs(observation.error) > LEAST_TRAVEL * self._scales
        if np.count_nonzero(self.searching & (away | (observation.reference.velocity != 0))):
            self._idle_steps = 0
        self._idle_steps += 1
        return self._idle_steps * self.joints.period < IDLE_SECONDS

    def _tune(self, observation: Observation, outcome: Outcome) -> None:
        """Choose the next dither, and give one joint its turn."""
        pd, state = self._pd, observation.state
        own = pd.gain.diagonal()
        deviation = pd.gain.dot(state.velocity - observation.reference.velocity) / own
        surplus = outcome.command - self._urdf.torque
        self._sum = self._sum + np.array((surplus, deviation, state.velocity))
        self._steps += 1
        if outcome.steps > 1 or not outcome.trusted:
            self._signals[-1, 2] = 0.0
        if self._steps < self._stride:
            return
        still = (np.abs(state.velocity) < SLIDING_SPEED * self._scales) & outcome.trusted
        self._still_for = still * (self._still_for + 1)
        stuck = self._still_for >= STUCK_SAMPLES
        self._sticking = np.maximum(self._sticking, stuck * np.abs(surplus))
        self._add_sample(observation)
        self._signs = np.where(self._rng.random(len(own)) < FLIP_CHANCE, -self._signs, self._signs)
        calm = outcome.trusted and not outcome.hurried
        due = self.searching & (self._turns == self._turn % self._round) & calm
        for joint in np.flatnonzero(due):
            self._adjust(int(joint))
        # A joint that moves by itself and never answers may be another controller's.
        ours = self._answered | (observation.reference.velocity != 0)
        size = np.maximum(self._dither_speed * own, self._dither * ours)
        sliding = self.searching & self._signals[-3:, 2].all(axis=0)
        self._dithering = (
            sliding * np.minimum(size, self._max_dither) * self._strength * self._signs
        )

    def export_state(self) -> Snapshot:
        """Return a copy of the evidence so far."""
        return {
            "flags": np.array((self.searching, self._answered)),
            "limits": np.array((self._dither, self._ceiling, self._strength)),
            "sums": np.array([fit.sums for fit in self._fits]),
            "counts": np.array([(fit.samples, fit.weight) for fit in self._fits], float),
        }

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        count = len(self._fits)
        searching, self._answered = saved_array(snapshot, "flags", (2, count), np.bool_).copy()
        sums = saved_array(snapshot, "sums", (count, *self._fits[0].sums.shape))
        counts = saved_array(snapshot, "counts", (count, 2), above=-1.0)
        limits = saved_array(snapshot, "limits", (3, count), above=-1.0)
        self._dither, self._ceiling, self._strength = limits.copy()
        for fit, own, (samples, weight) in zip(self._fits, sums, counts, strict=True):
            fit.sums, fit.samples, fit.weight = own.copy(), int(samples), weight
        self._search(searching.copy())
        self.reset()

    def summary(self) -> str:
        """Return JSON rows for `adopt`: the floors, the inverse caps, and who is being tuned."""
        rows = (*self._pd.schedule.parameters, self.searching)
        return json.dumps([[float(f"{number:.4g}") for number in row] for row in rows])

    def adopt(self, summary: str) -> None:
        """Take gains that were found on this arm at this rate, or raise `InputError`."""
        try:
            found = {"gains": np.array(json.loads(summary), float)}
        except (ValueError, TypeError):
            raise InputError("the gains are no table of numbers.") from None
        rows = saved_array(found, "gains", (3, len(self._fits)), above=-1e-300)
        self._answered = rows[2] == 0
        self._pd.schedule.adopt(np.where(self._answered, rows[:2], self._pd.schedule.parameters))
        self._search(~self._answered)

    def _search(self, joints: NDArray[np.bool_]) -> None:
        self.searching, self._active = joints, bool(joints.any())
        self._unknown = self._unknown & ~self._answered

    def _add_sample(self, observation: Observation) -> None:
        sample = np.asarray(self._sum) / self._stride
        self._sum, self._steps, self._turn = 0.0, 0, self._turn + 1
        slow = sample if self._slow is None else self._slow
        self._slow = slow = slow + self._weight * (sample - slow)
        planned, least = observation.reference.velocity, SLIDING_SPEED * self._scales
        sliding = (np.abs(slow[2]) > least) & (slow[2] * observation.state.velocity >= 0)
        # At its goal, a joint that seems to move may only have a noisy sensor.
        sliding &= (planned != 0) | (np.abs(observation.error) > FAR * self._scales)
        self._signals[:-1] = self._signals[1:]
        self._signals[-1] = *(sample - slow)[:2], sliding

    def _adjust(self, joint: int) -> None:
        fit, pd = self._fits[joint], self._pd
        wanted = level = pd.schedule.levels[joint]
        if fit.add(self._signals[:, :, joint]) and (response := fit.response()) is not None:
            wanted = level * self._factor(joint, response)
            ample = wanted > 0.99 * self._margin.MAX_RISE * level
            wanted = min(wanted, max(level, pd.schedule.explained(joint, wanted, ample)))
            self._dither[joint] = self._dither_speed[joint] / self._margin.reach(response)
            self._strength[joint] = min(max(self._margin.doubt(response) / EXACT, LEAST_DITHER), 1)
            self.searching[joint] = fit.samples < self._samples
            self._search(self.searching)
        if self._unknown[joint]:
            enough = self._sticking[joint] / (STICKING_SPEED * self._scales[joint])
            wanted = max(wanted, min(enough, pd.safe_levels[joint]))
        self._sticking = self._sticking * (np.arange(len(self._fits)) != joint)
        if wanted == level:
            return
        smooth = 1 + BUMP_SHARE * self.joints.max_torque[joint] / (abs(pd.torque[joint]) + 1e-12)
        pd.schedule.set_level(joint, min(wanted, smooth * level, max(self._ceiling[joint], level)))

    def _factor(self, joint: int, response: Response) -> float:
        schedule = self._pd.schedule
        gain, most = schedule.gain[joint, joint], math.inf
        # An arm that another controller moves along our path would seem to bear any gain.
        self._answered[joint] = self._margin.clear(response)
        if not self._answered[joint]:
            late = self._fits[joint].samples > UNANSWERED_SHARE * self._samples
            heavy = late and self._unknown[joint] and self._answered.any()
            most = max(heavy * schedule.rigid_levels[joint] / schedule.levels[joint], 1.0)
            response = response._replace(deviation=(1 + heavy) * response.deviation)
        factor = min(self._margin.factor(schedule, joint, response), most)
        quiet = NOISE_SHARE * self.joints.max_torque[joint] / (gain * response.noise)
        return min(factor, max(quiet, self._margin.MAX_FALL))
