"""Discrete tasks and their agents. Importing this registers the chains with Gymnasium."""

import gymnasium

# Each id, and what it changes in the paper's task.
CHAINS = {
    "RandomWalk-v0": {},
    "RandomWalkLeft-v0": {"mirrored": True},
    "RandomWalkSwitch-v0": {"switched": True},
}

for _name, _arguments in CHAINS.items():
    gymnasium.register(
        _name,
        entry_point="svmrl_ros.discrete.random_walk:RandomWalk",
        max_episode_steps=1000,
        kwargs=_arguments,
    )
