"""What an action earns, from its level and the sliding error c before and after it."""


def cost(level: float, before: float, after: float) -> float:
    """Return −|c|, the paper's cost taken literally (Shah and Gopal, section IV-A)."""
    return -abs(after)


def progress(level: float, before: float, after: float) -> float:
    """Return how much |c| shrank."""
    return abs(before) - abs(after)


def work(level: float, before: float, after: float) -> float:
    """Return the action's own share in shrinking ½c², less the most that any action could have.

    On a joint that is much heavier than its URDF says, an action changes c far less than the
    load does, and `progress` is mostly noise. This reward does not depend on the inertia.
    """
    mean = (before + after) / 2
    return level * mean - abs(mean)


REWARDS = {"work": work, "progress": progress, "cost": cost}
