"""Stable-Baselines3's DQN and PPO, with the settings that the RL Zoo has tuned for each task.

The values are those of hyperparams/dqn.yml and ppo.yml in DLR-RM/rl-baselines3-zoo, 2.9.0a2.
"""

from dataclasses import dataclass
from typing import Any

from svmrl_ros.bench.agents.judge import Check, Judge


@dataclass(frozen=True)
class Recipe:
    """One entry of the Zoo.

    Attributes:
        steps: The length of the whole training, over which its schedules run.
        arguments: For the algorithm's constructor.
        normalize: Scale observations and rewards by their running statistics.
    """

    steps: int
    arguments: dict[str, Any]
    environments: int = 1
    normalize: bool = False


_DQN_ARGUMENTS = {
    # CartPole, MountainCar, Acrobot
    "learning_rate": (2.3e-3, 4e-3, 6.3e-4),
    "batch_size": (64, 128, 128),
    "buffer_size": (100_000, 10_000, 50_000),
    "learning_starts": (1000, 1000, 0),
    "gamma": (0.99, 0.98, 0.99),
    "target_update_interval": (10, 600, 250),
    "train_freq": (256, 16, 4),
    "gradient_steps": (128, 8, -1),
    "exploration_fraction": (0.16, 0.2, 0.12),
    "exploration_final_eps": (0.04, 0.07, 0.1),
}


def _dqn(steps: int, column: int) -> Recipe:
    arguments = {name: values[column] for name, values in _DQN_ARGUMENTS.items()}
    return Recipe(steps, {**arguments, "policy_kwargs": {"net_arch": [256, 256]}})


RECIPES = {
    ("dqn", "CartPole-v1"): _dqn(50_000, 0),
    ("dqn", "MountainCar-v0"): _dqn(120_000, 1),
    ("dqn", "Acrobot-v1"): _dqn(100_000, 2),
    ("ppo", "CartPole-v1"): Recipe(
        100_000,
        {
            "n_steps": 32,
            "batch_size": 256,
            "gae_lambda": 0.8,
            "gamma": 0.98,
            "n_epochs": 20,
            "learning_rate": lambda left: 0.001 * left,
            "clip_range": lambda left: 0.2 * left,
        },
        environments=8,
    ),
    ("ppo", "MountainCar-v0"): Recipe(
        1_000_000,
        {"n_steps": 16, "gae_lambda": 0.98, "gamma": 0.99, "n_epochs": 4},
        environments=16,
        normalize=True,
    ),
    ("ppo", "Acrobot-v1"): Recipe(
        1_000_000,
        {"n_steps": 256, "gae_lambda": 0.94, "gamma": 0.99, "n_epochs": 4},
        environments=16,
        normalize=True,
    ),
}


def train_deep(agent: str, task: str, seed: int) -> list[Check]:
    """Train until the judge has seen enough, or for as long as the Zoo does."""
    import torch
    from stable_baselines3 import DQN, PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)
    recipe = RECIPES[agent, task]
    environments = make_vec_env(task, recipe.environments, seed)
    if recipe.normalize:
        environments = VecNormalize(environments, gamma=recipe.arguments["gamma"])
    algorithm = {"dqn": DQN, "ppo": PPO}[agent]
    model = algorithm("MlpPolicy", environments, seed=seed, device="cpu", **recipe.arguments)
    judge = Judge(task, seed)

    def policy(observations: Any) -> list[int]:
        if recipe.normalize:
            observations = environments.normalize_obs(observations)
        return model.predict(observations, deterministic=True)[0].tolist()

    def carry_on(*_: Any) -> bool:
        if model.num_timesteps >= judge.due:
            judge.check(policy)
        # A step of DQN costs ten of PPO's, so it is not asked to stay at the threshold.
        return judge.reached is None if agent == "dqn" else not judge.satisfied

    model.learn(recipe.steps, callback=carry_on)
    return judge.checks
