"""PD on the same arm, path and noise as a run, to show beside it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.errors import SvmrlError
from svmrl_ros.motion.metrics import Metrics, MetricSums
from svmrl_ros.parameter_files import node_values
from svmrl_ros.sim.settings import SimulatorSettings
from svmrl_ros.sim.simulation import Simulation


class BaselineStop(NamedTuple):
    """The episode in which PD was stopped, counted from 1, the time in it in s, and why."""

    episode: int
    time: float
    reason: str


class Baseline:
    """Simulates PD in step with a run, so that no run waits for it and a short one costs little.

    Args:
        config: The run's config.yaml.
        earlier_episodes: The episodes that the run's checkpoint had seen, which set its noise.

    Attributes:
        stop: Why there are no further episodes, if PD did not get through all.
    """

    def __init__(self, config: Path, earlier_episodes: int = 0) -> None:
        simulator = SimulatorSettings().updated(node_values(config, "arm_sim"))
        controller = ControllerSettings().updated(node_values(config, "svmrl_controller"))
        self._simulation = Simulation(simulator, replace(controller, controller="pd", load=""))
        self._simulation.arm.episodes = earlier_episodes
        self._steps = self._run(simulator)
        self._done = 0
        self.stop: BaselineStop | None = None

    def advance(self, states: int) -> list[Metrics]:
        """Simulate until `states` states in all, and return the episodes that this finished."""
        count, self._done = max(states - self._done, 0), max(states, self._done)
        return [metrics for metrics in islice(self._steps, count) if metrics is not None]

    def _run(self, settings: SimulatorSettings) -> Iterator[Metrics | None]:
        """Yield once a step: an episode's metrics with its last step, and else nothing."""
        simulation = self._simulation
        for episode in range(1, settings.episodes + 1):
            scenario = settings.scenario if episode == settings.episodes else "nominal"
            sums = MetricSums(len(simulation.controller.model.joints))
            errors, commands = [], []
            step, reason = 0, ""
            try:
                for step, (state, desired, command) in enumerate(simulation.steps(scenario), 1):
                    errors.append(desired - state.position)
                    commands.append(command)
                    last = step == simulation.task.steps
                    if last or len(errors) == 1000:
                        sums.add(np.array(errors), np.array(commands))
                        errors, commands = [], []
                    # An arm that a limit has stopped sits on its reference, which would flatter PD.
                    if simulation.controller.reason:
                        reason = str(simulation.controller.reason)
                        break
                    yield sums.metrics() if last else None
            except SvmrlError as error:
                # PD diverged, which is no fault of the run's.
                reason = str(error)
            if reason:
                self.stop = BaselineStop(episode, step * simulation.controller.period, reason)
                return
