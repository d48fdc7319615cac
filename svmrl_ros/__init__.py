"""A torque controller for robot arms that learns online with kernel methods. See docs/python.md."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that no node or command loads what it does not need.
_MODULES = {
    "control.arm_controller": ("ArmController", "Mode"),
    "control.motions": ("MotionHandle",),
    "control.safety.stop_reason": ("Cause", "StopReason"),
    "control.terms.term": ("Observation", "Outcome", "Term", "TermContext"),
    "errors": ("CallOrderError", "InputError", "SvmrlError"),
    "kernels.bayesian_krls": ("BayesianKrls",),
    "kernels.gaussian": ("GaussianKernel",),
    "kernels.krls": ("Krls",),
    "kernels.lssvm": ("LsSvm",),
    "model.arm_model": ("ArmModel",),
    "model.state": ("JointState", "Measurement", "Reference"),
    "motion.replay": ("Replay",),
    "motion.targets": ("JointTarget", "JointWindow", "PoseTarget"),
    "motion.trajectory_csv": ("read_waypoints",),
    "motion.waypoints": ("Waypoints",),
    "recording.fit.outputs": ("Fit", "fit"),
    "recording.replay": ("read_replay",),
    "sim.plant": ("Plant",),
    "sim.simulation": ("Episode", "Simulation"),
    "sim.surroundings": ("Surroundings",),
}
__all__ = sorted(name for names in _MODULES.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"svmrl_ros has no {name!r}. It offers {', '.join(__all__)}.")


def __dir__() -> list[str]:
    return __all__
