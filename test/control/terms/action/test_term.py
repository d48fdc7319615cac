from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.arms import REAL_ARMS, real_arm
from support.driver import Cell, mismatch

from svmrl_ros.control.settings import Recipe
from svmrl_ros.control.terms.action.term import ActionSettings, discrete_action
from svmrl_ros.control.terms.term import Observation, Outcome, TermContext
from svmrl_ros.model.state import JointState, Reference
from svmrl_ros.settings import SettingError
from svmrl_ros.sim.settings import two_link
from svmrl_ros.sim.simulation import Simulation

PAPER = {"torque": (20.0, 2.0), "error_limit": 0.2, "exploration": 0.5}
PD = SimpleNamespace(gain=np.array([[30.0, 4.0], [4.0, 2.0]]), slope=np.array([30.0, 20.0]))
MAX_LEARNED = np.array([25.0, 3.0])
REST = np.zeros(2)


def term(chooser, rate=100, torque_rate=np.inf, fading=False, **settings):
    limit, change = np.full(2, 100.0), np.full(2, torque_rate)
    recipe = Recipe({"feedforward": ""} if fading else {}, chooser=chooser)
    chosen = SimpleNamespace(action=ActionSettings(**settings), recipe=recipe)
    parts = None, chosen, np.random.default_rng(0), PD, None
    return discrete_action(
        TermContext(("a", "b"), 1 / rate, 0.0, limit, change, MAX_LEARNED, *parts)
    )


def step(action, error=(0.01, -0.01), holding=False, velocity=REST, **outcome):
    error = np.array(error)
    state, reference = JointState(-error, np.array(velocity)), Reference(REST, REST, REST)
    observation = Observation(state, reference, error, PD.slope * error - velocity, holding)
    torque = action.act(observation)
    action.learn(observation, Outcome(torque, **outcome))
    return torque


def steps(action, count, **how):
    return np.array([step(action, **how) for _ in range(count)])


def test_random_actions_are_the_three_of_the_paper_equally_often():
    torques = steps(term("random", **PAPER), 3000)
    for column, size in zip(torques.T, PAPER["torque"], strict=True):
        values, counts = np.unique(column, return_counts=True)
        assert values.tolist() == [-size, 0.0, size]
        assert counts == pytest.approx(1000, abs=100)


def test_a_joint_past_the_error_limit_does_not_act():
    assert step(term("sign", **PAPER), (0.19, -0.19)).tolist() == [20.0, -2.0]
    assert step(term("sign", **PAPER), (0.21, -0.19)).tolist() == [0.0, -2.0]
    torques = steps(term("krls", **PAPER), 100, error=(0.0, 0.3))
    assert torques[:, 0].any()
    assert not torques[:, 1].any()


@pytest.mark.parametrize(("rate", "decisions"), [(50, 50), (100, 100), (250, 100), (1000, 100)])
def test_it_decides_every_10_ms_or_with_each_slower_state(rate, decisions):
    action = term("krls", rate)
    steps(action, rate)
    assert action.export_state()["decisions"] == decisions


def test_missed_states_count_towards_the_next_decision():
    action = term("krls", 1000)
    steps(action, 500, steps=2)
    assert action.export_state()["decisions"] == 100


def test_an_action_is_ramped_with_half_of_the_torque_rate():
    torques = steps(term("sign", 1000, torque_rate=1000.0, **PAPER), 45)
    np.testing.assert_allclose(torques[:40, 0], 0.5 * np.arange(1, 41))
    np.testing.assert_allclose(torques[-1], [20.0, -2.0])


@pytest.mark.parametrize("chooser", ["krls", "lssvm"])
@pytest.mark.parametrize("how", [{"holding": True}, {"driven": False}])
def test_it_neither_acts_nor_learns_while_held_or_not_driven(chooser, how):
    action = term(chooser, 500, torque_rate=4000.0, **PAPER)
    steps(action, 201)
    learned = action.export_state()
    assert action.dictionary_size > 0
    assert not steps(action, 200, **how)[6:].any()
    step(action)
    for name in learned.keys() - {"decisions", "generator"}:
        np.testing.assert_array_equal(action.export_state()[name], learned[name])
    assert steps(action, 200).any()


@pytest.mark.parametrize("outcome", [{"hurried": True}, {"steps": 5}])
def test_it_learns_nothing_when_hurried_or_across_a_gap(outcome):
    action = term("krls", **PAPER)
    assert np.any([step(action, **outcome) for _ in range(50)])
    assert action.dictionary_size == 0


@pytest.mark.parametrize(("fading", "ratio"), [(False, 2), (True, 1)])
def test_an_action_has_the_size_of_the_load_on_the_pd_loop(fading, ratio):
    action = term("sign", fading=fading, torque=PAPER["torque"] if fading else ())
    for error in np.array([1e-3, -2e-3]) * [[1], [1e-2]]:
        torque = steps(action, 200, error=error)[-1]
        np.testing.assert_allclose(torque, ratio * PD.gain @ (PD.slope * error), rtol=1e-3)


def test_a_wrong_action_leaves_half_of_the_pd_torque():
    error = np.array([0.005, -0.002])
    offsets = steps(term("random"), 300, error=error) @ np.linalg.inv(PD.gain)
    assert (offsets / (PD.slope * error)).min(axis=0) == pytest.approx([-0.5, -0.5])


numbers = st.one_of(st.floats(-0.3, 0.3), st.floats(-1e150, 1e150))
pairs = st.tuples(numbers, numbers)


@given(
    st.sampled_from(["krls", "lssvm", "random", "sign"]),
    st.sampled_from([{}, {**PAPER, "input": "state", "reward": "cost"}]),
    st.lists(st.tuples(pairs, pairs, st.booleans(), st.integers(1, 3)), max_size=40),
)
def test_no_states_give_a_torque_out_of_bounds_or_spoil_the_learner(chooser, settings, inputs):
    action, last = term(chooser, 200, torque_rate=2000.0, **settings), REST
    for error, velocity, holding, missed in inputs:
        torque = step(action, error, holding, velocity, steps=missed)
        assert (np.abs(torque) <= MAX_LEARNED + 1e-9).all()
        assert (np.abs(torque - last) <= 5 + 1e-9).all()
        last = torque
    action.restore_state(action.export_state())


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"input": "state"}, "Set action.torque"),
        ({"exploration": 0.0}, "at most exploration"),
        ({"torque": (1.0, 2.0, 3.0)}, "3 values for 2 joints"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(settings, reason):
    with pytest.raises(SettingError, match=reason):
        term("krls", **settings)


def two_link_metrics(episodes, **changes):
    simulator, controller = two_link()
    simulation = Simulation(simulator, controller.updated(changes))
    return [simulation.run_episode().metrics for _ in range(episodes)]


def test_krls_q_starts_inside_the_table_of_the_paper_and_learns_to_beat_the_baselines():
    first, *_, last = two_link_metrics(20, controller="krls_q")
    assert (first.mse < [0.0080, 0.0065]).all()
    assert (first.max_error < [0.1322, 0.0843]).all()
    assert (first.max_torque < [104.65, 44.90]).all()
    (pd,), (random,) = (two_link_metrics(1, controller=name) for name in ("pd", "pd_random"))
    assert (pd.rms / last.rms > [4, 1.1]).all()
    assert (last.rms < random.rms).all()


def test_beside_the_feed_forward_the_actions_fade():
    (pd,) = two_link_metrics(1, controller="pd")
    last = two_link_metrics(3, controller="krls_q_ff")[-1]
    assert (pd.rms / last.rms > 100).all()
    assert (last.rms_torque_change < pd.rms_torque_change).all()


@pytest.mark.parametrize("arm", REAL_ARMS)
def test_on_a_driver_krls_q_beats_pd_within_the_torque_rate_limit(arm, data):
    errors = {}
    for controller in ("pd", "krls_q"):
        settings = {"controller": controller}
        if arm == "panda":
            settings |= {"joint_count": 7, "limits.torque_rate": 1000.0}
        cell = Cell(real_arm(arm, data), settings, mismatch).activate()
        cell.follow_default_path()
        position, reference, command = cell.run(5.0)
        assert cell.arm.reason is None
        assert (np.abs(np.diff(command, axis=0)) <= cell.arm.limits.torque_rate / 500).all()
        errors[controller] = np.sqrt(np.mean((reference - position) ** 2))
    assert errors["pd"] > 1.5 * errors["krls_q"]
