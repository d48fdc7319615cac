"""Who takes part in the two-link study, and one run of it."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from svmrl_ros.bench.tracking import CONTROLLERS, Trace, median, metrics_of, trace_episode
from svmrl_ros.motion.metrics import Metrics
from svmrl_ros.sim.settings import two_link
from svmrl_ros.sim.simulation import Simulation

TRAINING_EPISODES = 20
ON_PATH, FROM_REST = STARTS = ("on the reference", "from rest")
LITERAL_REWARD = "krls_q, reward −|c|"
ERROR_INPUT = "krls_q, error as input"
WHOLE_EPISODE = "lssvm_q, window 1000"

# Each entrant's changes to config/two_link.yaml.
ENTRANTS: dict[str, dict[str, object]] = {
    **{name: {"controller": name} for name in CONTROLLERS},
    LITERAL_REWARD: {"controller": "krls_q", "action.reward": "cost"},
    ERROR_INPUT: {"controller": "krls_q", "action.input": "error"},
    WHOLE_EPISODE: {"controller": "lssvm_q", "action.window": 1000},
}


class Case(NamedTuple):
    """One entrant with one seed."""

    entrant: str
    start: str
    seed: int
    episodes: int
    plant: str


class Run(NamedTuple):
    """What a case gave.

    Attributes:
        training: The metrics of each nominal episode.
        stages: Those of the "first" and "last" of them, and of "payload" and "disturbance" next.
        seconds: The CPU time of each nominal episode, the simulator's share included.
        samples: How many the largest kernel model kept after each of them.
        traces: The episodes of `stages`, for the first seed only.
    """

    case: Case
    training: list[Metrics]
    stages: dict[str, Metrics]
    seconds: list[float]
    samples: list[int]
    traces: dict[str, Trace | None]


def entrants(start: str) -> list[str]:
    """Return who makes this start. The controllers' variants start only on the reference."""
    return list(ENTRANTS if start == ON_PATH else CONTROLLERS)


def costly_seeds(seeds: int) -> int:
    """Return how many seeds `WHOLE_EPISODE` gets, which costs half as much as all the others."""
    return max(seeds // 3, 1)


def cases(seeds: int, episodes: int, plant: str) -> list[Case]:
    """Return every case. The entrants take turns, so a busy spell slows them all alike."""
    return [
        Case(entrant, start, seed, episodes, plant)
        for seed in range(seeds)
        for start in STARTS
        for entrant in entrants(start)
        if entrant != WHOLE_EPISODE or seed < costly_seeds(seeds)
    ]


def run_case(case: Case) -> Run:
    """Train once, and meet each scenario with what was learned by then."""
    simulator, controller = two_link()
    position = (0.0, 0.0) if case.start == FROM_REST else ()
    simulator = replace(simulator, plant=case.plant, start_position=position)
    controller = controller.updated({"seed": case.seed, **ENTRANTS[case.entrant]})
    run = Run(case, [], {}, [], [], {})
    with closing(Simulation(simulator, controller)) as simulation:
        learner = simulation.controller.terms
        for _ in range(case.episodes):
            started = time.process_time()
            trace = trace_episode(simulation)
            run.seconds.append(time.process_time() - started)
            run.training.append(metrics_of(trace))
            run.samples.append(learner.dictionary_size)
            run.traces.setdefault("first", trace)
        run.traces["last"] = trace
        trained = learner.export_state()
        for scenario in ("payload", "disturbance"):
            learner.restore_state(trained)
            simulation.arm.episodes = case.episodes
            run.traces[scenario] = trace_episode(simulation, scenario)
    run.stages.update((stage, metrics_of(trace)) for stage, trace in run.traces.items())
    return run if case.seed == 0 else run._replace(traces={})


class Results:
    """All runs of a study."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        self.episodes = runs[0].case.episodes
        self.plant = runs[0].case.plant
        self.seeds = len({run.case.seed for run in runs})

    def of(self, entrant: str, start: str = ON_PATH) -> list[Run]:
        """Return an entrant's runs, in the order of their seeds."""
        return [run for run in self.runs if (run.case.entrant, run.case.start) == (entrant, start)]

    def median(self, entrant: str, stage: str, start: str = ON_PATH) -> Metrics:
        """Return the median over the seeds for one of `Run.stages`."""
        return median([run.stages[stage] for run in self.of(entrant, start)])
