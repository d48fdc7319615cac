"""What a report shows of a learned arm."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from matplotlib.figure import Figure

from svmrl_ros.identification.learned_arm import LearnedArm
from svmrl_ros.identification.log import STEP_SECONDS
from svmrl_ros.identification.parameters import Parameter, friction_curves
from svmrl_ros.identification.track import low_pass
from svmrl_ros.identification.validation import CUTOFF, TITLES, Validation, geometric_means
from svmrl_ros.recording.page import Page, literal, new_panels

PLOTTED_SECONDS, PLOTTED_POINTS, MAX_PLOTTED_JOINTS = 15.0, 1500, 16
ERROR_HEADER = "Joint", *TITLES.values()


def error_rows(joints: Sequence[str], validation: Validation) -> list[list[str | float]]:
    """Return the rows that go under `ERROR_HEADER`."""
    errors = validation.errors()
    rows = [[name, *own] for name, *own in zip(joints, *errors.values(), strict=True)]
    return [*rows, ["Geometric mean", *geometric_means(errors).values()]]


def untold(parameters: Sequence[Parameter]) -> str:
    """Return a sentence on what the motion has not determined."""
    missing = sorted((p for p in parameters if not p.told), key=lambda parameter: parameter.name)
    kinds = [
        f"the {name} of {', '.join(parameter.joint for parameter in group)}"
        for name, group in groupby(missing, lambda parameter: parameter.name)
        if name != "link mass"
    ]
    always = "No motion tells a link's mass from its neighbours', only what they do together."
    return f"The motion could not tell {'; '.join(kinds)}. {always}" if kinds else always


def describe_learned(
    page: Page,
    arm: LearnedArm,
    parameters: Sequence[Parameter],
    validation: Validation | None,
    judged: str,
) -> None:
    """Add the errors, the torques, the friction and the parameters.

    Args:
        judged: A sentence that says which motion the validation is of.
    """
    joints = arm.model.joints
    page.heading("What was learned")
    if validation and np.isfinite(validation.track.torque).any():
        caption = f"RMS error of the torque in Nm, below {CUTOFF:g} Hz and while the joint moves."
        page.table(ERROR_HEADER, error_rows(joints, validation), f"{caption} {judged}")
    if validation:
        page.figure(_torques(joints, validation), "Measured and predicted torque, in Nm.")
    page.figure(
        _friction(arm, validation),
        "Friction in Nm at a steady speed and the usual load, with its 95 % interval. Each dot is "
        "a measured torque less all else that the model gives.",
    )
    page.paragraph(untold(parameters))
    page.table(
        ("Joint", "Parameter", "Unit", "Given", "Learned", "± (95 %)", "Told by the motion"),
        parameters,
        "Coulomb friction is that without load. A payload is the mass that the URDF lacks at the "
        "tip. The intervals hold as far as the model's kinds of terms suit the arm.",
    )


def _torques(joints: Sequence[str], validation: Validation) -> Figure:
    track = validation.track
    first = int(track.moving.any(axis=1).argmax())
    shown = slice(first, first + round(PLOTTED_SECONDS / STEP_SECONDS))
    time = STEP_SECONDS * np.arange(len(track.clock[shown]))
    figure, panels = new_panels(min(len(joints), MAX_PLOTTED_JOINTS), 2, 1.8, sharex=True)
    for joint, panel in enumerate(panels):
        panel.plot(time, track.torque[shown, joint], color="0.65", linewidth=2.2, label="Measured")
        for name, colour in (("urdf", "C1"), ("learned", "C0")):
            torque = validation.predictions[name][shown, joint]
            panel.plot(time, torque, color=colour, linewidth=0.9, label=TITLES[name])
        panel.set_title(literal(joints[joint]), fontsize="medium")
    panels[-1].set_xlabel("s")
    panels[0].legend(fontsize="small", ncol=3, framealpha=0.6)
    return figure


def _friction(arm: LearnedArm, validation: Validation | None) -> Figure:
    model = arm.model
    figure, panels = new_panels(min(len(model.joints), MAX_PLOTTED_JOINTS), 4, 2.2)
    fastest, loads = model.scales, np.abs(model.gravity(np.clip(0.0, model.lower, model.upper)))
    if validation:
        track = validation.track
        fastest = np.maximum(np.abs(track.velocity).max(axis=0), 0.1 * model.scales)
        loads = np.abs(validation.loads).mean(axis=0)
        counted = track.moving & np.isfinite(validation.friction)
        dots = np.where(counted, low_pass(np.nan_to_num(validation.friction), 2 * CUTOFF), np.nan)
        stride = len(dots) // PLOTTED_POINTS + 1
        for panel, *points in zip(
            panels, track.velocity[::stride].T, dots[::stride].T, strict=False
        ):
            panel.plot(*points, ".", color="0.65", markersize=2)
    speeds = np.outer(np.linspace(-1.0, 1.0, 200) ** 3, fastest)
    mean, margin = friction_curves(arm.physics, speeds, loads)
    for joint, panel in enumerate(panels):
        x, y, reach = speeds[:, joint], mean[:, joint], margin[:, joint]
        panel.fill_between(x, y - reach, y + reach, alpha=0.3, linewidth=0, zorder=3)
        panel.plot(x, y, zorder=4)
        panel.set_title(literal(model.joints[joint], 24), fontsize="medium")
        panel.set_xlabel("m/s" if model.prismatic[joint] else "rad/s")
    return figure
