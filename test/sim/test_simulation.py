from dataclasses import replace

import numpy as np
import pytest

from svmrl_ros.parameter_files import parameter_file
from svmrl_ros.sim.baseline import Baseline
from svmrl_ros.sim.settings import two_link
from svmrl_ros.sim.simulation import Simulation

SIMULATOR, CONTROLLER = two_link()


@pytest.mark.parametrize(
    ("controller", "plant", "scenario", "rms", "tolerance"),
    [
        ("pd", "rk4", "nominal", (0.03468, 0.01495), 0.01),
        ("pd", "pybullet", "nominal", (0.03468, 0.01495), 0.03),
        ("pd", "rk4", "payload", (0.0657, 0.0426), 0.01),
        ("pid", "rk4", "nominal", (0.0098, 0.0063), 0.03),
        ("computed_torque", "rk4", "nominal", (0.00008, 0.00005), 0.25),
    ],
)
def test_baselines_match_an_independent_implementation(controller, plant, scenario, rms, tolerance):
    simulation = Simulation(
        replace(SIMULATOR, plant=plant), replace(CONTROLLER, controller=controller)
    )
    episode = simulation.run_episode(scenario)
    simulation.close()
    assert episode.time[[0, -1]] == pytest.approx([0, 9.99])
    assert episode.metrics.rms == pytest.approx(rms, rel=tolerance)


def test_the_seed_decides_everything():
    def torque(seed):
        settings = replace(CONTROLLER, seed=seed, episode_duration=1.0)
        return Simulation(SIMULATOR, settings).run_episode().torque

    assert np.array_equal(torque(1), torque(1))
    assert not np.array_equal(torque(1), torque(2))


def test_the_baseline_is_pd_with_the_runs_noise_and_scenario(tmp_path):
    simulator = replace(SIMULATOR, episodes=2, scenario="payload")
    controller = replace(CONTROLLER, seed=3, episode_duration=3.0)
    config = tmp_path / "config.yaml"
    config.write_text(parameter_file({"arm_sim": simulator, "svmrl_controller": controller}))
    baseline = Baseline(config)
    found = [baseline.advance(states) for states in (299, 300, 10_000)]
    pd = Simulation(simulator, replace(controller, controller="pd"))
    assert found[0] == []
    for (metrics,), scenario in zip(found[1:], ("nominal", "payload"), strict=True):
        assert np.array(metrics) == pytest.approx(np.array(pd.run_episode(scenario).metrics))


def test_the_baseline_says_when_and_why_pd_was_stopped(tmp_path):
    limits = {"limits.torque_only": False, "limits.velocity": 5.0, "limits.error": 0.02}
    controller, config = CONTROLLER.updated(limits), tmp_path / "config.yaml"
    config.write_text(parameter_file({"arm_sim": SIMULATOR, "svmrl_controller": controller}))
    baseline = Baseline(config)
    assert baseline.advance(10_000) == []
    pd = Simulation(SIMULATOR, replace(controller, controller="pd"))
    steps = next(step for step, _ in enumerate(pd.steps(), 1) if pd.controller.reason)
    assert baseline.stop == (1, pytest.approx(steps / 100), pd.controller.reason.message)
