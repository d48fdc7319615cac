import numpy as np
import pytest
from support.arms import COBOT

from svmrl_ros import ArmModel, InputError, JointState, Surroundings
from svmrl_ros.sim.imperfect_plant import ImperfectPlant
from svmrl_ros.sim.imperfections import Imperfections

POSE = np.array((0.3, -0.8, 1.2, 0.4, 0.9, 0.0))
DAMPED = {"viscous_friction": 30.0, "rotor_inertia": 0.5}


@pytest.mark.parametrize(
    ("kind", "gears"), [("rk4", {}), ("pybullet", {}), ("mujoco", {"stiffness": 1e4})]
)
@pytest.mark.parametrize("stiffness", [2000.0, 1e5])
def test_an_obstacle_answers_a_push_with_its_stiffness(kind, gears, stiffness):
    model = ArmModel(COBOT)
    plant = ImperfectPlant(kind, model, COBOT, Imperfections().updated(DAMPED | gears), 0.002)
    plant.reset(JointState(POSE, 0 * POSE), np.random.default_rng(0))

    def tool():
        return model.link_motion(model.tool, plant.link_state.position)[0].translation

    surface = tool()
    plant.surroundings = Surroundings(
        obstacle=tuple(surface), stiffness=stiffness, push=(0, 0, -20)
    )
    for _ in range(1000):
        plant.step(model.gravity(plant.link_state.position))
    assert plant.contact_force == pytest.approx([0, 0, 0], abs=0.3)
    assert surface[2] - tool()[2] == pytest.approx(20 / stiffness, rel=0.25)
    plant.close()


def test_they_act_only_in_their_time():
    pushing = Surroundings(push=(1, 0, 0), start=1.0, duration=2.0)
    assert [pushing.acts(time) for time in (0.9, 1.0, 2.9, 3.0)] == [False, True, True, False]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"obstacle": (1, 2)}, "x, y and z"),
        ({"normal": (0, 0, 0)}, "no direction"),
        ({"link": "x"}, "surroundings.link"),
    ],
)
def test_bad_surroundings_are_refused(values, cause):
    with pytest.raises(InputError, match=cause):
        Surroundings(**values).touched_link(ArmModel(COBOT))
