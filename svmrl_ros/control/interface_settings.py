"""The settings with which the node stands in for joint_trajectory_controller."""

from dataclasses import dataclass

from svmrl_ros.settings import Settings, setting


@dataclass(frozen=True)
class ConstraintSettings(Settings):
    """The tolerances of a goal that names none. 0 switches one off."""

    trajectory: tuple[float, ...] = setting(
        (0.0,), "The largest error on the way. 0: any.", unit="rad", minimum=0.0
    )
    goal: tuple[float, ...] = setting(
        (0.0,), "The largest error at the end. 0: any.", unit="rad", minimum=0.0
    )
    stopped_velocity_tolerance: float = setting(
        0.01, "The highest speed at the end. 0: any.", unit="rad/s", minimum=0.0
    )
    goal_time: float = setting(
        2.0, "How long after its path's end a goal may take to meet those two.", unit="s", above=0.0
    )


@dataclass(frozen=True)
class SwitchingSettings(Settings):
    """How the arm is taken from a ros2_control driver, and handed back."""

    automatic: bool = setting(True, "Switch the driver's controllers, where a manager runs.")
    manager: str = setting("controller_manager", "The name of that node.")
    hand_back_to: tuple[str, ...] = setting(
        (), "The controllers that get the arm back. Empty: those that had it."
    )
    driver_holds: bool = setting(
        False, "The driver holds the arm when no controller is active, so none need get it back."
    )
