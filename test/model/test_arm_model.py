import numpy as np
import pytest
from support.arms import (
    ODD_ARM,
    REAL_ARMS,
    TWO_LINK,
    joint,
    link,
    pinocchio_torque,
    real_arm,
    robot,
)

from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel


def motion(model):
    values = np.random.default_rng(1).uniform(-1, 1, (3, len(model.joints)))
    return values, [dict(zip(model.joints, row, strict=True)) for row in values]


def test_the_two_link_arm_has_the_textbook_terms():
    model, (q1, q2), (v1, v2) = ArmModel(TWO_LINK), (0.3, -0.7), (1.0, -0.5)
    q, v = np.array([q1, q2]), np.array([v1, v2])
    inertia = np.array([[3 + 2 * np.cos(q2), 1 + np.cos(q2)], [1 + np.cos(q2), 1]])
    gravity = 9.8 * np.array([2 * np.cos(q1) + np.cos(q1 + q2), np.cos(q1 + q2)])
    coriolis = np.sin(q2) * np.array([-2 * v1 * v2 - v2**2, v1**2])
    assert model.inertia(q) == pytest.approx(inertia)
    assert model.gravity(q) == pytest.approx(gravity)
    assert model.bias(q, v) == pytest.approx(coriolis + gravity)


@pytest.mark.parametrize(("name", "count"), list(zip(REAL_ARMS, (8, 6, 7, 2), strict=True)))
def test_real_arms_match_pinocchio_on_the_untouched_file(data, name, count):
    urdf = real_arm(name, data)
    model = ArmModel(urdf)
    assert len(model.joints) == count
    values, named = motion(model)
    for row in named:
        row["panda_finger_joint2"] = row.get("panda_finger_joint1", 0.0)
    torque = pinocchio_torque(urdf, *named)
    if name == "panda":
        torque["panda_finger_joint1"] += torque["panda_finger_joint2"]
    assert model.inverse_dynamics(*values) == pytest.approx([torque[n] for n in model.joints])


def test_a_shuffled_subset_moves_its_mimic_and_leaves_the_rest_in_place():
    model = ArmModel(ODD_ARM, ("wrist", "shoulder", "slide"), rotor_inertia=(0.1, 0.2, 0.3))
    assert model.other_joints == ("pan",)
    values, (q, v, a) = motion(model)
    q["follow"], v["follow"], a["follow"] = 0.1 - 2 * q["slide"], -2 * v["slide"], -2 * a["slide"]
    # The nearest to zero that its limits allow, and then where a driver reports it.
    for q["pan"] in (0.4, 1.5):
        torque = pinocchio_torque(ODD_ARM, q, v, a)
        expected = [torque["wrist"], torque["shoulder"], torque["slide"] - 2 * torque["follow"]]
        expected += values[2] * (0.1, 0.2, 0.3)
        assert model.inverse_dynamics(*values) == pytest.approx(expected)
        assert model.inertia(values[0]) @ values[2] + model.bias(*values[:2]) == pytest.approx(
            expected
        )
        assert model.gravity(values[0]) == pytest.approx(model.bias(values[0], np.zeros(3)))
        model.place_other_joints({"pan": 1.5, "shoulder": 9.0, "conveyor": 1.0})
        model.place_other_joints({"pan": float("nan")})


def test_a_finger_that_is_reported_in_millimetres_stays_within_its_range(data):
    model = ArmModel(real_arm("panda", data), [f"panda_joint{n}" for n in range(1, 8)])
    model.place_other_joints({"panda_finger_joint1": 40.0})
    assert model.other_positions == {"panda_finger_joint1": 0.04}


def test_results_do_not_change_with_the_next_call():
    model = ArmModel(TWO_LINK)
    for call in (model.gravity, model.inertia, lambda q: model.inverse_dynamics(q, q, q)):
        first = call(np.zeros(2))
        kept = first.copy()
        call(np.ones(2))
        assert (first == kept).all()


def test_one_joint_has_a_matrix_for_its_inertia():
    for model in (
        ArmModel(TWO_LINK, ("joint2",)),
        ArmModel(robot(link("a"), joint("j", "base", "a"))),
    ):
        assert model.inertia(np.zeros(1)).shape == (1, 1)
        assert model.gravity(np.zeros(1)).shape == (1,)


def test_massless_fingers_are_fine_while_they_are_not_controlled():
    urdf = robot(link("a"), joint("j", "base", "a"), '<link name="b"/>', joint("grip", "a", "b"))
    assert ArmModel(urdf, ("j",)).gravity(np.zeros(1)) == pytest.approx([-9.8 * 0.2])


@pytest.mark.parametrize(
    ("joints", "words"),
    [
        (("elbow",), '"elbow" is not a joint of the URDF. Its movable joints are shoulder, slide'),
        (("follow",), '"follow" is a mimic joint'),
        (("flange",), '"flange" is a fixed joint'),
        (("pan", "pan"), '"pan" is listed twice'),
    ],
)
def test_a_wrong_choice_of_joints_is_named(joints, words):
    with pytest.raises(InputError, match=f"joints: {words}"):
        ArmModel(ODD_ARM, joints)
