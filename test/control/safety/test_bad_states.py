"""States that are missed, late, frozen or wrongly stamped, in closed loop."""

from itertools import cycle

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from support.arms import BULLET_PANDA, COBOT, IIWA, LIMIT, state, wheel
from support.driver import FIXED, Cell, mismatch

from svmrl_ros import Cause, Mode
from svmrl_ros.control.safety.lag_watch import LagWatch
from svmrl_ros.control.safety.stuck_joints import StuckJoints

ARMS = {"cobot": COBOT, "iiwa": IIWA, "panda": BULLET_PANDA}
FRICTION = {"coulomb_friction": 0.1, "viscous_friction": 0.1, "rotor_inertia": 0.005}
GEARED = {"coulomb_friction": [6, 6, 6, 1, 1, 1], "rotor_inertia": [1, 1, 1, 0.1, 0.1, 0.1]}


def cruising(plant=FRICTION, controller="computed_torque", gains=FIXED):
    cell = Cell(COBOT, {"controller": controller, **gains}, plant).activate()
    cell.run(0.2)
    return cell, cell.cruise(0.5)


@settings(max_examples=25, phases=[Phase.explicit, Phase.generate])
@given(
    st.sampled_from(list(ARMS)),
    st.sampled_from(["computed_torque", "pid", "krls_q", "krls_ff"]),
    st.booleans(),
    st.lists(
        st.tuples(st.integers(1, 49), st.sampled_from([1, 1, 3, 20, 150])), min_size=1, max_size=4
    ),
)
@example("iiwa", "krls_ff", True, [(6, 1)])
@example("iiwa", "computed_torque", True, [(45, 1)])
@example("panda", "pid", True, [(49, 1)])
@example("cobot", "krls_ff", True, [(49, 1), (1, 20)])
def test_the_arm_tracks_or_is_held_whichever_states_are_missed(arm, controller, tuning, pattern):
    """The pattern is of (periods between two answers, how often in a row), and repeats."""
    given = {"controller": controller, "joint_count": 7} | ({} if tuning else FIXED)
    cell = Cell(ARMS[arm], given, mismatch).activate()
    # An arm that is half a second into tuning is still soft.
    reach = (3 if tuning else 2) * cell.arm.limits.error
    cell.run(0.3)
    cell.follow_default_path()
    cell.run(0.5)
    gaps, stopped_at = cycle([gap for gap, count in pattern for _ in range(count)]), None
    while cell.now < 4.0:
        for _ in range(next(gaps)):
            cell.tick()
        cell.answer()
        if cell.arm.mode is Mode.TRACKING:
            assert (np.abs(cell.arm.reference.position - cell.position) < reach).all()
        else:
            stopped_at = cell.position if stopped_at is None else stopped_at
            assert (np.abs(cell.position - stopped_at) < reach).all()


def test_one_wild_sample_does_not_stop_the_arm():
    cell = Cell(wheel(0.5), FIXED).activate()
    cell.distort = lambda r: r._replace(position=r.position + 1, velocity=r.velocity + 9)
    cell.run(cell.period)
    cell.distort = lambda report: report
    assert np.abs(cell.run(0.3)[0]).max() < 0.002
    assert cell.arm.mode is Mode.TRACKING


def test_a_short_gap_is_bridged():
    cell, _ = cruising()
    last = cell.driver.torque
    cell.run(0.06, deaf=True)
    assert cell.run(0.2)[2][0] == pytest.approx(last)
    assert (cell.arm.mode, cell.arm.timeline.missed_states, cell.arm.breaks) == (
        Mode.TRACKING,
        30,
        0,
    )


@pytest.mark.parametrize("seconds", [0.15, 0.5, 0.8])
def test_stale_states_brake_blind_and_the_path_goes_on_after_a_short_break(seconds):
    cell, motion = cruising()
    start = cell.position
    _, _, blind = cell.run(seconds, deaf=True)
    assert (cell.arm.mode, cell.arm.reason.cause) == (Mode.HOLDING, Cause.STALE_STATES)
    assert np.abs(cell.position - start).max() < 0.15
    _, references, commands = cell.run(1.7)
    assert np.abs(np.diff([blind[-1], *commands], axis=0)).max() < 4.0
    assert np.abs(np.diff(references, axis=0)).max() < 1.0 * cell.period
    assert (motion.done, cell.arm.breaks) == ((True, 1) if seconds <= 0.5 else (False, 0))
    assert motion.done or "too long" in motion.reason.message


def test_a_stop_during_a_break_waits_for_activation():
    cell, motion = cruising()
    cell.run(0.2, deaf=True)
    cell.arm.stop()
    cell.run(0.5)
    assert (cell.arm.mode, motion.reason.cause) == (Mode.HOLDING, Cause.REQUESTED)


def test_an_arm_that_was_moved_far_during_a_break_is_held():
    cell, motion = cruising()
    cell.run(0.2, deaf=True)
    cell.place(cell.position - 0.5)
    moved_to = cell.position
    assert np.abs(cell.run(0.5)[0] - moved_to).max() < 0.02
    assert "too far from its path" in motion.reason.message


@pytest.mark.parametrize("periods", [20, 75, 2500])
def test_a_paused_simulator_goes_on_where_it_was(periods):
    cell, motion = cruising(controller="krls_ff")
    for _ in range(periods):
        cell.now += cell.period
        cell.answer()
    positions, references, _ = cell.run(0.85)
    assert np.abs(positions - references)[:, :3].max() < 1e-3
    assert (motion.done, cell.arm.breaks) == (True, periods > 50)


@pytest.mark.parametrize("step", [-1.6e9, -5.0, -0.02, 0.006, 0.05, 0.3, 3600.0])
@pytest.mark.parametrize("lasting", [True, False])
def test_a_clock_that_steps_disturbs_nothing(step, lasting):
    cell, motion = cruising()
    last = cell.driver.torque
    cell.stamp += round(step * 1e9)
    cell.run(cell.period)
    cell.stamp -= 0 if lasting else round(step * 1e9)
    assert np.abs(cell.run(0.02)[2] - last).max() < 1.5
    cell.run(0.85)
    assert motion.done


@pytest.mark.parametrize("habits", [{}, {"velocity": False}])
@pytest.mark.parametrize("rate", [500, 1000])
def test_stamps_that_jitter_add_little_noise(habits, rate):
    noises, rng = [], np.random.default_rng(0)
    for jitter in (0, 200_000):
        cell = Cell(COBOT, {"rate": rate} | FIXED, {"encoder_resolution": 2e-6}, habits)
        cell.distort = lambda r, j=jitter: r._replace(stamp=r.stamp + round(rng.uniform(-j, j)))
        cell.run(1.0)
        cell.activate().follow_default_path()
        noises.append(np.diff(cell.run(2.0)[2], 2, axis=0).std())
    assert noises[1] < 2 * noises[0]


def test_true_stamps_of_an_uneven_sampling_are_believed():
    cell, rng = Cell(COBOT, FIXED), np.random.default_rng(0)

    def sampled_late(report):
        late = rng.uniform(-2e-4, 2e-4)
        position = report.position + late * report.velocity
        return report._replace(stamp=report.stamp + round(late * 1e9), position=position)

    cell.distort = sampled_late
    cell.activate().follow_default_path()
    cell.run(0.5)
    assert np.diff(cell.run(1.0)[2], 2, axis=0).std() < 0.02


@pytest.mark.parametrize("habits", [{"velocity": False}, {"bad_share": 0.05}])
def test_the_arm_tracks_without_velocities_and_through_bad_samples(habits):
    cell = Cell(COBOT, FIXED, habits=habits).activate()
    cell.follow_default_path()
    positions, references, _ = cell.run(2.0)
    assert cell.arm.mode is Mode.TRACKING
    assert np.ptp(references, axis=0).min() > 0.1
    assert np.abs(positions - references).max() < 2e-3


@pytest.mark.parametrize("from_the_start", [True, False])
def test_velocities_that_stay_zero_are_noticed_and_estimated(from_the_start):
    cell = Cell(COBOT).activate()
    cell.follow_default_path()
    cell.run(0.0 if from_the_start else 1.0)
    cell.distort = lambda report: report._replace(velocity=0 * report.velocity)
    positions, references, _ = cell.run(2.0)
    assert "pan, lift, elbow, pitch, yaw, roll stays 0" in cell.arm.states.notice
    assert cell.arm.mode is Mode.TRACKING
    assert np.abs(positions - references).max() < 0.02


@pytest.mark.parametrize("friction", [0.0, 15.0])
def test_a_learner_may_turn_round_the_friction_that_a_load_has_hidden(friction):
    """The joint came forwards on no torque of the learner's, and stands while 60 Nm pull back."""
    arm = Cell(wheel(1.0, LIMIT.replace("50", "150"))).activate().arm
    arm.terms.by_name["pd"].friction = friction
    stuck, still = StuckJoints(arm.limits, arm.terms, arm.states, np.ones(1)), np.zeros(1)
    for time, position, error, added in ((0, 0, 0, 0), (0.01, 1, 0, 0), (0.1, 1, -0.01, -60)):
        observation = arm.terms.observation._replace(
            state=state([position]), error=still + error, sliding_error=still + error
        )
        found = stuck.find(time, observation, still + added)
    assert found == (None if friction else 0)


@pytest.mark.parametrize("moving", [True, False])
@pytest.mark.parametrize("velocities", ["frozen", "zero", "alive", "none"])
def test_positions_that_freeze_stop_the_arm(velocities, moving):
    habits = {"velocity": velocities != "none"}
    cell = Cell(COBOT, {"controller": "krls_ff"}, GEARED, habits).activate()
    cell.run(0.2)
    motion = cell.follow_default_path()
    cell.run(1.0 if moving else 0.0)
    first, speed = [], cell.speed

    def freeze(report):
        first.append(report)
        velocity = {"frozen": first[0].velocity, "zero": 0 * report.velocity}
        return first[0]._replace(
            stamp=report.stamp, velocity=velocity.get(velocities, report.velocity)
        )

    cell.distort = freeze
    speeds = [(cell.run(0.01), cell.speed)[1] for _ in range(50)]
    assert cell.arm.mode is Mode.HOLDING
    assert "froze" in cell.arm.reason.message
    assert not motion.done
    assert max(speeds) < speed + (0.5 if moving else 2.5)


def test_one_frozen_joint_stops_the_arm():
    cell, _ = cruising(GEARED, "krls_ff")
    column, start = cell.driver.names[0].index("lift"), cell.position

    def freeze(report):
        report.position[column], report.velocity[column] = start[1], 0.0
        return report

    cell.distort = freeze
    cell.run(0.6)
    assert "froze" in cell.arm.reason.message
    assert np.abs(cell.position - start).max() < 0.15


@pytest.mark.parametrize("velocity", ["alive", "zero"])
def test_a_frozen_wrist_leaves_the_other_joints_their_feedback(velocity):
    cell, motion = cruising(lambda model: FRICTION | {"payload": 2.0}, "krls_ff")
    column, start = cell.driver.names[0].index(cell.model.joints[-1]), cell.position

    def freeze(report):
        report.position[column] = start[-1]
        report.velocity[column] *= velocity == "alive"
        return report

    cell.distort = freeze
    positions, _, commands = cell.run(0.9)
    assert len(commands) > 0.95 * 0.9 / cell.period
    cell.run(1.0)
    assert "froze" in motion.reason.message
    live = slice(None if velocity == "alive" else -1)
    assert np.abs(np.vstack((positions, cell.position)) - start)[:, live].max() < 0.12


@pytest.mark.parametrize("fault", ["frozen", "tiny", "reversed"])
def test_false_velocities_are_noticed_and_estimated(fault):
    cell = Cell(COBOT, {"controller": "krls_ff"}, GEARED).activate()
    motion = cell.follow([3.0], [cell.home + 0.5])
    cell.run(0.4)
    reports = []

    def falsify(report):
        reports.append(report)
        false = {"frozen": reports[0].velocity, "tiny": 1e-6 * report.velocity}
        return report._replace(velocity=false.get(fault, -report.velocity))

    cell.distort = falsify
    cell.run(3.5)
    assert "is false, so it is estimated" in cell.arm.states.notice
    assert motion.done or fault == "reversed"
    assert cell.speed < 0.05


def test_a_stamp_that_sticks_while_the_arm_moves_disturbs_nothing():
    cell, motion = cruising()
    stamp = cell.stamp
    cell.distort = lambda report: report._replace(stamp=stamp)
    cell.run(0.5)
    cell.distort = lambda report: report
    cell.run(0.5)
    assert motion.done
    assert not cell.arm.breaks


def frozen(cell, seconds, joint=None, velocity=0.0):
    """Repeat the positions, or one of them, for a while. Return the highest speed until later."""
    column = slice(None) if joint is None else cell.driver.names[0].index(joint)
    reports, usual = [], cell.distort

    def freeze(report):
        reports.append(report := usual(report))
        report.position[column] = reports[0].position[column]
        report.velocity[column] = velocity
        return report

    cell.distort = freeze
    speeds = [(cell.run(0.01), cell.speed)[1] for _ in range(round(100 * seconds))]
    cell.distort = usual
    return max(speeds + [(cell.run(0.01), cell.speed)[1] for _ in range(50)])


def test_a_freeze_in_slow_motion_and_its_thaw_throw_nothing():
    cell = Cell(COBOT, {"controller": "krls_ff"}, GEARED).activate()
    motion = cell.cruise(0.03)
    assert frozen(cell, 0.4) < 1.5
    assert cell.arm.breaks or motion.reason.cause is Cause.NOT_FOLLOWING
    assert cell.speed < 0.05


def test_an_encoder_that_is_dead_from_the_start_moves_no_joint_far():
    cell = Cell(COBOT, {"controller": "krls_ff"}, GEARED).activate()
    motion = cell.follow([1.5], [cell.home + 0.6])
    assert frozen(cell, 1.5, "pan") < 1.0
    assert "pan does not follow" in motion.reason.message
    assert np.abs(cell.position - cell.home).max() < 0.2


@pytest.mark.parametrize(("seconds", "velocity"), [(0.06, np.nan), (0.3, np.nan), (0.3, 0.0)])
def test_a_thaw_of_noisy_positions_is_not_taken_for_speed(seconds, velocity):
    plant, habits = GEARED | {"position_noise": 2e-6}, {"velocity": velocity == 0}
    cell = Cell(COBOT, {"rotor_inertia": GEARED["rotor_inertia"]}, plant, habits).activate()
    motion = cell.cruise(0.5)
    assert frozen(cell, seconds, velocity=velocity) < 0.9
    cell.run(1.0)
    assert motion.done


@pytest.mark.parametrize("periods", [40, 75])
@pytest.mark.parametrize("gains", [FIXED, {}])
def test_states_that_keep_coming_late_make_nothing_flail(periods, gains):
    cell, _ = cruising(GEARED, "krls_ff", gains)
    backlog = []

    def delay(report):
        backlog.append(report)
        return backlog.pop(0) if len(backlog) > periods else None

    cell.distort = delay
    assert max((cell.run(0.01), cell.speed)[1] for _ in range(150)) < 3.0
    assert cell.speed < 1.0


def test_noisy_sensors_make_no_lag_of_a_short_pause():
    cell, motion = cruising(FRICTION | {"velocity_noise": 0.03}, "krls_ff")
    for _ in range(25):
        cell.now += cell.period
    assert not any((cell.run(0.01), cell.arm.terms.pd.undersampled)[1] for _ in range(85))
    assert motion.done


@pytest.mark.parametrize("pace", [0.0, 0.7])
def test_a_backlog_that_is_worked_off_is_no_lag(pace):
    watch, pd = LagWatch(), Cell(COBOT).activate().arm.terms.pd
    pd.demand = pd.joints.max_torque
    watch.note(0.0, 0.062, 0.002)
    assert max(watch.proven(0.1, pd) for _ in range(20)) == pytest.approx(0.06)
    for _ in range(100):
        watch.note(0.1, pace * 0.002, 0.002)
    assert watch.proven(0.1, pd) == 0


def test_a_clock_that_steps_while_states_are_lost_starts_no_break():
    cell, motion = cruising()
    cell.stamp += 5 * 10**9
    cell.run(0.02, deaf=True)
    cell.run(0.85)
    assert (motion.done, cell.arm.breaks) == (True, 0)


@pytest.mark.parametrize("every", [2, 5, 10])
def test_a_driver_may_sample_more_slowly_than_it_publishes(every):
    cell, reports = Cell(COBOT, {"rotor_inertia": GEARED["rotor_inertia"]}, GEARED).activate(), []

    def repeat(report):
        reports.append(report)
        return reports[(len(reports) - 1) // every * every]._replace(stamp=report.stamp)

    cell.distort = repeat
    motion = cell.follow([1.5], [cell.home + 0.6])
    cell.run(1.6)
    assert (motion.done, cell.arm.breaks) == (True, 0)


def test_breaks_that_keep_coming_bring_the_arm_to_rest():
    cell, motion = cruising()
    for _ in range(25):
        cell.run(0.12, deaf=True)
        cell.run(cell.period)
    assert "One break follows another" in motion.reason.message
    assert np.abs(cell.position - cell.home).max() < 0.65
    assert cell.speed < 0.05


def test_a_joint_that_sticks_while_its_neighbours_take_its_feedback_raises_no_alarm():
    cell = Cell(IIWA).activate()
    pd = cell.arm.terms.pd
    stuck = StuckJoints(cell.arm.limits, cell.arm.terms, cell.arm.states, cell.model.scales)
    rest, behind = cell.arm.terms.observation, np.eye(7)[1]
    late = rest._replace(error=0.02 * behind, sliding_error=200 / pd.gain[1, 1] * behind)
    assert stuck.find(0.0, rest, 0 * behind) is None
    pd.torque = 20 * behind
    assert stuck.find(0.1, late, 0 * behind) is None
    pd.torque = 200 * behind
    assert [stuck.find(time, late, 0 * behind) for time in (0.2, 0.22)] == [None, 1]


@pytest.mark.parametrize("friction", [0.02, 0.05, 0.15])
@pytest.mark.parametrize("encoder", [0.0, 0.0015])
def test_sticking_friction_and_coarse_encoders_raise_no_alarm(friction, encoder):
    plant = {"coulomb_friction": 50 * friction, "encoder_resolution": encoder}
    cell = Cell(wheel(0.3), {"controller": "krls_ff"}, plant, {"velocity": not encoder}).activate()
    motion = cell.follow([1.5, 3.5], [[0.4], [0.3]])
    cell.run(4.0)
    assert (motion.done, cell.arm.reason, cell.arm.breaks) == (True, None, 0)
