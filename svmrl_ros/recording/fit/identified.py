"""identified.urdf, and the settings that go with it."""

from pathlib import Path

from svmrl_ros.files import save_output
from svmrl_ros.identification.identified_urdf import identify
from svmrl_ros.identification.learned_arm import LearnedArm
from svmrl_ros.parameter_files import values_file
from svmrl_ros.recording.run_folder import SETTINGS_NAME, URDF_NAME


def save_identified(arm: LearnedArm, folder: Path) -> None:
    """Write both files."""
    source = arm.controller.settings.urdf
    urdf, rotors = identify(arm.physics, arm.speeds, Path(source).parent if source else None)
    save_output(folder / URDF_NAME, urdf)
    values = {
        "joints": list(arm.model.joints),
        "rotor_inertia": [float(f"{r:.4g}") for r in rotors],
    }
    save_output(folder / SETTINGS_NAME, values_file({"svmrl_controller": values}))
