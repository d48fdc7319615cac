"""The settings of the `svm_a2c` node, and the files that a training leaves behind."""

import json
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from svmrl_ros.agents.krls_q import KernelAgent
from svmrl_ros.agents.settings import TrainingSettings
from svmrl_ros.agents.training import Episode, Training
from svmrl_ros.checkpoint import Checkpoint, save_checkpoint
from svmrl_ros.files import save_output
from svmrl_ros.kernels.snapshot import nested
from svmrl_ros.recording.run_folder import METRICS_NAME, MODEL_NAME, REPORT_NAME
from svmrl_ros.settings import setting

RECENT_EPISODES = 10


@dataclass(frozen=True)
class TrainerSettings(TrainingSettings):
    """The parameters of the `svm_a2c` node."""

    out: str = setting("", "The run's folder. Empty: a new runs/<date-time>.", per_run=True)
    recorded: bool = setting(False, "Start only once the recorder listens.", per_run=True)
    once: bool = setting(False, "Show a progress bar, and end with the training.", per_run=True)


def numbered_policy(training: Training) -> dict[str, list[Any]]:
    """Return the greedy policy in the environment's own numbers. A tie gives its first action."""
    if training.task.spaces.observed:
        states = np.array(training.sampled).tolist()
        return {"states": states, "actions": training.sampled_actions()}
    spaces, policy = training.task.spaces, training.policy()
    return {
        "states": [spaces.first_state + state for state in policy],
        "actions": [spaces.first_action + actions[0] for actions in policy.values()],
    }


def summary(training: Training) -> list[str]:
    """Return the result in a sentence, followed by any warnings."""
    settings, episodes = training.settings, training.episodes
    recent = episodes[-RECENT_EPISODES:]
    sentences = [
        f"{settings.algo} on {settings.env}: {len(episodes):,} episodes, "
        f"{sum(episode.steps for episode in episodes):,} steps. The last {len(recent)} took "
        f"{fmean(episode.steps for episode in recent):,.1f} steps on average and returned "
        f"{fmean(episode.total_reward for episode in recent):.4g}, exploration included."
    ]
    if greedy := [episode.total_reward for episode in training.greedy_episodes]:
        sentences[0] += (
            f" Then {len(greedy):,} greedy episodes returned {fmean(greedy):.4g} on average, from "
            f"{min(greedy):.4g} to {max(greedy):.4g}."
        )
    if len(episodes) < settings.episodes:
        sentences.append(f"The training stopped early: it was to have {settings.episodes:,}.")
    # A task on continuous states is often one of keeping going, so there only no end at all tells.
    continuous = training.task.spaces.observed
    if not any(episode.terminated for episode in (episodes if continuous else recent)):
        advice = "set max_steps higher or train for longer"
        if settings.algo == "svm_a2c" and not continuous:
            advice += ", and use svm_a2c_gated if the best action changes from state to state"
        sentences.append(f"Each of them was cut off. If the task has an end, {advice}.")
    if isinstance(training.agent, KernelAgent) and not len(training.agent.policy.functions.points):
        sentences.append(
            "No policy was learned, so the saved one always takes the first action. There were too "
            "few steps, or all rewards were alike. Train for longer, or try another seed."
        )
    return sentences


def save_outputs(training: Training, folder: Path, config: str) -> None:
    """Write metrics.json, model.npz and report.html of a training with at least one episode.

    Args:
        config: The text of its settings file.
    """
    # Matplotlib is slow to import, and bad input should be refused at once.
    from svmrl_ros.recording.report.training import training_page

    settings, policy = training.settings, numbered_policy(training)
    metrics: dict[str, Any] = {
        "env": settings.env,
        "algo": settings.algo,
        "seed": settings.seed,
        "finished": training.finished,
        "episodes": _listed(training.episodes),
        "policy": policy,
    }
    if settings.greedy_episodes:
        metrics["greedy_episodes"] = _listed(training.greedy_episodes)
    save_output(folder / METRICS_NAME, json.dumps(metrics) + "\n")
    arrays = training.agent.export_state()
    arrays |= nested("policy", {name: np.array(numbers) for name, numbers in policy.items()})
    try:
        save_checkpoint(
            folder / MODEL_NAME, Checkpoint(settings.algo, (), len(training.episodes), arrays)
        )
    finally:
        training_page(training, summary(training), config).save(folder / REPORT_NAME)


def _listed(episodes: list[Episode]) -> list[dict[str, Any]]:
    return [
        {"episode": number, "steps": steps, "return": total, "terminated": terminated}
        for number, (steps, total, terminated) in enumerate(episodes, start=1)
    ]
