"""How well krls_ff tracks, on one seed and short runs. The studies give the full figures."""

import numpy as np
import pytest
from support.arms import real_arm

from svmrl_ros.bench import arms, feedforward
from svmrl_ros.bench.mismatch import REST
from svmrl_ros.bench.tracking import metrics_of
from svmrl_ros.sim.settings import two_link
from svmrl_ros.sim.simulation import Simulation


def trials(plant, controller):
    traces = feedforward.run_case(feedforward.Case(plant, controller, 0))
    return {trial: metrics_of(trace) for trial, trace in traces.items()}


def simulation(controller="krls_ff", imperfections=None, **settings):
    simulator, control = two_link()
    changes = {f"imperfections.{name}": value for name, value in (imperfections or {}).items()}
    return Simulation(
        simulator.updated(changes), control.updated({"controller": controller, **settings})
    )


@pytest.mark.parametrize(
    ("plant", "gains"),
    [
        ("rk4", {"episode 1": 8, "episode 5": 150, "payload": 10, "new path": 20}),
        ("pybullet", {"episode 1": 8, "episode 5": 50, "payload": 10, "new path": 20}),
        ("noisy", {"episode 5": 30, "payload": 2, "new path": 10}),
    ],
)
def test_on_the_two_link_arm_it_beats_pd_many_times_over(plant, gains):
    pd, learner = trials(plant, "pd"), trials(plant, "krls_ff")
    for trial, gain in gains.items():
        assert (pd[trial].rms > gain * learner[trial].rms).all(), trial
    if plant != "noisy":
        assert (learner["episode 5"].rms_torque_change < pd["episode 5"].rms_torque_change).all()


def test_the_kernel_model_ignores_a_passing_payload_and_learns_a_lasting_one():
    run = simulation()
    for _ in range(2):
        run.run_episode()
    run.run_episode("payload")
    alone = {"feedforward.observer_speed": 0.0}

    def error_of_the_kernel_model(**imperfections):
        learned = run.controller.terms.export_state()
        learned["feedforward.observer.load"] *= 0
        test = simulation(imperfections=imperfections, episode_duration=2.0, **alone)
        test.controller.terms.restore_state(learned)
        return test.run_episode().metrics.rms

    pd = simulation("pd").run_episode().metrics.rms
    assert (error_of_the_kernel_model() < pd / 20).all()
    learned, run = run.controller.terms.export_state(), simulation(imperfections={"payload": 1.0})
    run.controller.terms.restore_state(learned)
    for _ in range(4):
        run.run_episode()
    assert (error_of_the_kernel_model(payload=1.0) < pd / 10).all()


def test_a_lag_that_it_is_not_told_of_leaves_no_ringing():
    changes = {"imperfections": {"torque_lag": 0.02}, "rate": 500.0, "episode_duration": 5.0}
    pd = simulation("pd", **changes).run_episode().metrics
    run = simulation(**changes)
    first, second = run.run_episode().metrics, run.run_episode().metrics
    assert (first.rms < pd.rms).all()
    assert (second.rms < pd.rms / 10).all()
    assert (second.rms_torque_change < 1.5 * pd.rms_torque_change).all()


@pytest.mark.parametrize(("name", "rest"), [("panda", ()), ("dfki", (REST,))])
def test_with_its_defaults_it_beats_computed_torque_on_an_arm_unlike_its_urdf(
    name, rest, data, tmp_path
):
    urdf = tmp_path / "arm.urdf"
    urdf.write_text(real_arm(name, data))

    def errors(controller, laps):
        return arms.lap_errors(arms.build(arms.Case(str(urdf), 0, 500.0, controller, 0)), laps)

    repeated, new = errors("computed_torque", (0, 3))
    learner = errors("krls_ff", (0, *rest, 0, 3))
    assert learner[-2] < repeated / 10
    assert learner[-1] < new / 3


@pytest.mark.parametrize("controller", ["krls_ff", "krls_q_ff"])
def test_a_restored_controller_gives_the_very_same_torques(controller):
    settings = {"rate": 500.0, "episode_duration": 1.5, "feedforward.dictionary_size": 6}
    unbroken, restored = (simulation(controller, **settings) for _ in range(2))
    for _ in range(4):
        unbroken.run_episode()
    restored.controller.terms.restore_state(unbroken.controller.terms.export_state())
    restored.arm.episodes = 4
    assert unbroken.controller.terms.by_name["feedforward"].dictionary_size == 6
    assert np.array_equal(restored.run_episode().torque, unbroken.run_episode().torque)
