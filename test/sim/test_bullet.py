import itertools
import re
import shutil
import subprocess
import sys

import numpy as np
import pybullet
import pytest
from support.arms import ODD_ARM, REAL_ARMS, TWO_LINK, joint, link, real_arm, robot, state

from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.motion.paths import default_path
from svmrl_ros.sim.bullet import BulletPlant
from svmrl_ros.sim.bullet_urdf import bullet_description, bullet_urdf
from svmrl_ros.sim.imperfect_plant import ImperfectPlant
from svmrl_ros.sim.imperfections import Imperfections

RNG = np.random.default_rng(0)
NAMES = ["base", *(f"link_{index}" for index in range(30))]
MADE_UP = {
    "odd": ODD_ARM,
    "long": robot(*(link(b) + joint(b, a, b) for a, b in itertools.pairwise(NAMES))),
    "needle": TWO_LINK.replace('iyy="0"', 'iyy="0.5"'),
}


@pytest.mark.parametrize(
    ("name", "joints"),
    [
        *((name, ()) for name in (*REAL_ARMS, *MADE_UP)),
        ("odd", ("wrist", "shoulder")),
        ("panda", ("panda_joint6", "panda_joint2")),
    ],
)
@pytest.mark.parametrize("rotor", [0.0, 0.1])
def test_a_step_has_the_acceleration_that_pinocchio_gives(request, name, joints, rotor):
    urdf = MADE_UP.get(name) or real_arm(name, request.getfixturevalue("data"))
    model = ArmModel(urdf, joints, (rotor,))
    # Without friction and rotors, PyBullet gets the bare torque and owes Pinocchio nothing.
    model.damping[:], model.friction[:] = 0.0, 0.0
    q, v, a = np.random.default_rng(3).uniform(-1, 1, (3, len(model.joints)))
    plant = BulletPlant(model, 0.001)
    plant.reset(state(q, v), RNG)
    after = plant.step(model.inverse_dynamics(q, v, a))
    assert (after.velocity - v) / 0.001 == pytest.approx(a, abs=1e-6)


@pytest.mark.parametrize("name", REAL_ARMS)
@pytest.mark.parametrize("period", [0.001, 0.002])
def test_both_plants_agree_on_a_real_arm_that_differs_from_its_urdf(data, name, period):
    model = ArmModel(real_arm(name, data))
    settings = Imperfections(
        mass_error=0.2, payload=0.5, rotor_inertia=0.05, viscous_friction=0.3, coulomb_friction=0.3
    )
    path, runs = default_path(model.lower, model.upper, model.velocity_limit / 2), []
    for kind in ("rk4", "pybullet"):
        plant = ImperfectPlant(kind, model, model.urdf, settings, period)
        q, v = plant.reset(state(*path.at(2.0)[:2]), RNG)
        runs.append([])
        for time in np.arange(2.0, 2.6, period):
            goal = path.at(time)
            feedback = 2500 * (goal.position - q) + 100 * (goal.velocity - v)
            q, v = plant.step(plant.true_model.inverse_dynamics(q, v, goal.acceleration + feedback))
            runs[-1].append(q)
        assert q == pytest.approx(path.at(2.6).position, abs=0.03)
    assert np.array(runs[0]) == pytest.approx(np.array(runs[1]), abs=3e-4)


def test_a_forgotten_plant_frees_its_world():
    plant = BulletPlant(ArmModel(TWO_LINK), 0.01)
    client = plant._world.client
    assert pybullet.isConnected(client)
    del plant
    assert not pybullet.isConnected(client)


def test_both_plants_agree_on_a_featherweight_wrist_under_jumping_torques():
    urdf = robot(
        link("arm"),
        link("wrist", 1e-3, "0.01 0 0", 1e-7),
        joint("shoulder", "base", "arm", axis="0 0 1"),
        joint("twist", "arm", "wrist"),
    )
    settings, ends = Imperfections(viscous_friction=0.5, coulomb_friction=0.3), []
    for kind in ("rk4", "pybullet"):
        plant = ImperfectPlant(kind, ArmModel(urdf), urdf, settings, 0.002)
        ends.append([plant.step(np.array([1.0, t])) for t in [0.2, 5.3, -0.1, -2.3] * 25][-1])
    # The wrist is at its final speed at once: +10 rad/s and −4 rad/s, 25 times for 2 ms each.
    assert [end.position[1] for end in ends] == pytest.approx([0.3, 0.3], abs=0.005)
    assert ends[0].velocity == pytest.approx(ends[1].velocity, abs=0.005)


def test_the_window_shows_shapes_as_they_are_and_rods_for_meshes():
    meshed = TWO_LINK.replace('<sphere radius="0.08"/>', '<mesh filename="package://a/b.stl"/>', 1)
    shown = bullet_urdf(bullet_description(ArmModel(meshed)), meshed)
    assert (shown.count("<mesh"), shown.count("<sphere"), shown.count("<box")) == (0, 1, 1)
    assert re.findall('<capsule [^>]*length="(.*?)"', shown) == ["1.0"]


def test_a_window_without_a_display_is_refused(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(InputError, match="needs an X display"):
        BulletPlant(ArmModel(TWO_LINK), 0.01, gui=True)


FALL = """
import sys, numpy
from svmrl_ros.model import arm_model as model, urdf
from svmrl_ros.sim import bullet
from svmrl_ros.files import TWO_LINK_URDF
plant = bullet.BulletPlant(model.ArmModel(urdf.read_urdf(TWO_LINK_URDF)), 0.01, "gui" in sys.argv)
print(round(plant.step(numpy.zeros(2)).velocity[0], 3))
"""


@pytest.mark.parametrize("mode", ["direct", "gui"])
def test_pybullet_prints_nothing(mode):
    if mode == "gui" and not shutil.which("xvfb-run"):
        pytest.skip("xvfb-run is not installed")
    screen = ["xvfb-run", "-a"] if mode == "gui" else []
    done = subprocess.run(
        [*screen, sys.executable, "-c", FALL, mode], capture_output=True, text=True, timeout=120
    )
    assert (done.stdout, done.stderr, done.returncode) == ("-0.098\n", "", 0)
