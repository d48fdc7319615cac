"""Fits to bags, ours and those of others."""

import json

import numpy as np
import pytest
from support.arms import COBOT
from support.bags import EPOCH, NAMES, command, joint_state, other_bag, our_bag, status
from support.logs import COULOMB, JOINTS, recorded, rigid_torque, values

from svmrl_ros import ArmController, InputError, fit
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.parameter_files import parameter_file
from svmrl_ros.recording.bag import reader
from svmrl_ros.recording.report.arms import find_arms

ROWS = recorded(0, 10.0)
STAMPS = EPOCH + np.round(ROWS.time * 1e9).astype(int)


def states(joints, role="states", efforts=ROWS.effort, stamped=True):
    names, rows = (
        [JOINTS[j] for j in joints],
        zip(STAMPS.tolist(), ROWS.position, efforts, strict=True),
    )
    return [
        (
            role,
            stamp,
            joint_state(stamp * stamped, [*names, "wheel"], [*q[joints], 0], (), [*u[joints], 0]),
        )
        for stamp, q, u in rows
    ]


def assert_friction(found):
    np.testing.assert_allclose(values(found, "Coulomb friction")[0], COULOMB, rtol=0.05)


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_anothers_bag_with_two_publishers_and_a_topic_of_desired_states(storage, urdf, tmp_path):
    desired = states([0, 1, 2, 3, 4, 5], "states2", 2 * ROWS.effort) * 2
    messages = states([4, 0, 2]) + states([5, 3, 1], stamped=False) + desired
    names = NAMES | {"states2": "/desired_joint_states"}
    found = fit(other_bag(tmp_path / "bag", messages, storage, names), urdf)
    assert_friction(found)
    assert found.prediction.time[-1] == pytest.approx(STAMPS[-1] * 1e-9, abs=1e-5)


def test_our_bag_gives_its_commands_its_drivers_gravity_and_its_gains(urdf, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 50_000)
    order, gains = [1, 0, 2, 3, 4, 5], [[0.0] * 6, [0.02] * 6, [0] * 5 + [1]]
    joints = tuple(JOINTS[joint] for joint in order)
    torques = ROWS.effort - rigid_torque(COBOT, ROWS.position, *np.zeros((2, *ROWS.position.shape)))
    messages = states([0, 1, 2, 3, 4, 5], efforts=ROWS.effort / 10)
    messages += [
        ("commands", t + 1000, command(u[order]))
        for t, u in zip(STAMPS.tolist(), torques, strict=True)
    ]
    messages.append(("diagnostics", EPOCH + 10**9, status(gains=json.dumps(gains))))
    settings = ControllerSettings(rate=200.0, driver_adds_gravity=True)
    config = parameter_file({"svmrl_controller": settings})
    bag = our_bag(
        tmp_path / "bag", sorted(messages, key=lambda m: m[1]), config=config, joints=joints
    )
    found = fit(bag, urdf)
    assert found.joints == joints
    np.testing.assert_allclose(values(found, "Coulomb friction")[0], COULOMB[order], rtol=0.05)
    assert found.errors["learned"].max() < 0.5
    load = found.save(tmp_path / "out") / "model.npz"
    tuner = ArmController.from_urdf(urdf, joints=joints, rate=200, load=load).terms.tuner
    assert tuner.searching.tolist() == [False] * 5 + [True]
    assert json.loads(tuner.summary())[1][:5] == gains[1][:5]


def test_a_bag_of_another_robot_names_its_joints(urdf, data):
    with pytest.raises(InputError, match=r"none of the URDF's joints, but .*another arm"):
        fit(data / "bags" / "abitobot", urdf)


@pytest.mark.parametrize("topic", ["desired_joint_states", "external_joint_torques", "joint_cmd"])
def test_what_was_not_measured_is_never_taken_for_states(topic, tmp_path):
    names = NAMES | {"states": "/target_arm/joint_states", "states2": f"/franka/{topic}"}
    measured, other = states([0, 1])[:5], states([0, 1, 2], "states2")[:50]
    reference = [("reference", *message[1:]) for message in measured]
    for number, messages in enumerate((measured + other, measured + other + reference)):
        bag = reader.Bag(other_bag(tmp_path / f"bag{number}", messages, names=names))
        assert [arm["states"] for arm in find_arms(bag)] == [names["states"]]
    with pytest.raises(InputError, match=f"no measured states: /franka/{topic}"):
        find_arms(reader.Bag(other_bag(tmp_path / "only", other, names=names)))
