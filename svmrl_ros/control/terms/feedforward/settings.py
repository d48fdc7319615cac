"""The settings of the learned feed-forward."""

from dataclasses import dataclass

from svmrl_ros.settings import Settings, setting


@dataclass(frozen=True)
class FeedForwardSettings(Settings):
    """How the feed-forward learns. The defaults suit every arm that was tried."""

    dictionary_size: int = setting(
        300, "The most entries that the kernel model keeps.", minimum=1, maximum=1000
    )
    novelty: float = setting(
        3e-4,
        "ν: a sample joins the dictionary if more than this share of it is new.",
        minimum=1e-6,
        maximum=0.5,
    )
    position_scale: float = setting(
        2.0, "The kernel's width in position.", unit="rad", minimum=0.01, maximum=1000.0
    )
    velocity_scale: float = setting(
        10.0, "The kernel's width in velocity.", unit="rad/s", minimum=0.01, maximum=1000.0
    )
    acceleration_scale: float = setting(
        10.0,
        "The acceleration expected to take as much torque as gravity does.",
        unit="rad/s²",
        minimum=0.01,
        maximum=1000.0,
    )
    friction_velocity: float = setting(
        0.005,
        "The speed at which friction has nearly its full size. A slower reference is at rest.",
        unit="rad/s",
        minimum=1e-5,
        maximum=1.0,
    )
    memory: float = setting(
        100.0, "The higher, the more slowly the kernel model forgets.", unit="s", minimum=1.0
    )
    observer_speed: float = setting(
        1.0,
        "Scales the rates at which a sudden load is taken up. 0 leaves the kernel model alone.",
        minimum=0.0,
        maximum=1.0,
    )
