"""The recorder's settings."""

from dataclasses import dataclass

from svmrl_ros.settings import Settings, setting
from svmrl_ros.topics import TOPICS


@dataclass(frozen=True)
class RecorderSettings(Settings):
    """The parameters of the `recorder` node."""

    out: str = setting(
        "", "The run's folder, which gets bag/. Empty: a new runs/<date-time>.", per_run=True
    )
    task: str = setting("arm", "Which topics are recorded.", choices=tuple(TOPICS), per_run=True)
    lockstep: bool = setting(
        False, "The states come from a simulation in lockstep, and none may be lost.", per_run=True
    )
    episode_duration: float = setting(
        0.0, "The length of an episode. 0: the run has none.", unit="s", minimum=0, per_run=True
    )
    rate: float = setting(100.0, "States per second.", unit="Hz", above=0, per_run=True)
    joints: tuple[str, ...] = setting(
        (), "The joints in command order. Empty: those of the reference messages.", per_run=True
    )
    baseline: bool = setting(
        False, "Simulate PD from the run's config.yaml, and store its result.", per_run=True
    )
    earlier_episodes: int = setting(
        0, "The episodes before this run, which set PD's noise.", minimum=0, per_run=True
    )
    split_size: float = setting(
        256.0, "A bag goes on in a new file at this size.", unit="MB", minimum=0.01, maximum=4000
    )

    @property
    def episode_states(self) -> int:
        """The number of states in an episode, or 0 if the run has no episodes."""
        return round(self.episode_duration * self.rate)
