"""The handover's rules, one at a time. test/bench/test_faults.py mixes them at random."""

from contextlib import closing

import numpy as np
import pytest
from support.arms import COBOT
from support.driver import FIXED

from svmrl_ros import ArmController, Cause, Mode, Waypoints
from svmrl_ros.bench.faults.system import Process, System
from svmrl_ros.control.safety.handover import Phase
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.sim.imperfect_plant import ImperfectPlant
from svmrl_ros.sim.imperfections import Imperfections

SETTINGS = ControllerSettings().updated(FIXED)
MODEL = SETTINGS.build_model(COBOT)
GEARED = Imperfections(
    rotor_inertia=0.05, coulomb_friction=0.3, viscous_friction=0.3, payload=1.0, command_delay=0.002
)


def run(system, seconds):
    """Return the torque that acted in each period."""
    return np.array([(system.step(), system.torque)[1] for _ in range(round(seconds * 500))])


def position(system):
    return system.plant.true_state.position


@pytest.fixture
def system(tmp_path):
    """An arm that cruises at 1.1 rad/s."""
    plant = ImperfectPlant("rk4", MODEL, COBOT, GEARED, 0.002)
    arm = ArmController(SETTINGS, MODEL)
    with closing(System(arm, plant, np.full(6, -0.5), tmp_path / "board")) as system:
        system.start(np.random.default_rng(0))
        run(system, 0.3)
        places, speeds = (
            np.outer([-0.17, 0.6, 0.93], np.ones(6)),
            np.outer([1.1, 1.1, 0], np.ones(6)),
        )
        system.motion = arm.follow(Waypoints([0.6, 1.3, 1.9], places, speeds))
        run(system, 0.9)
        yield system


def test_the_guard_drops_the_friction_and_carries_the_payload(system):
    start = position(system)
    system.controller.kill()
    run(system, 3.0)
    assert system.senders == system.guards
    assert np.abs(position(system) - start).max() < 0.2
    assert np.abs(system.plant.true_state.velocity).max() < 0.01


@pytest.mark.parametrize(("seconds", "breaks"), [(0.045, 0), (0.065, 1), (0.5, 1)])
def test_after_a_short_freeze_the_controller_finishes_its_path(system, seconds, breaks):
    system.controller.frozen_until = system.now + seconds
    run(system, seconds + 0.15)
    assert np.abs(np.diff(run(system, 0.15), axis=0)).max() < 3.0
    run(system, 1.5)
    assert (system.motion.done, system.controller.arm.breaks) == (True, breaks)
    assert system.senders == [system.controller]


def test_after_a_long_freeze_it_takes_the_arm_back_and_waits_for_activation(system):
    system.controller.frozen_until = system.now + 1.0
    run(system, 1.5)
    assert (system.senders, system.controller.arm.mode) == ([system.controller], Mode.HOLDING)
    assert system.motion.reason.cause is Cause.CONTROLLER_LOST


def test_a_stop_by_the_user_outlasts_a_freeze(system):
    system.controller.arm.stop()
    system.controller.frozen_until = system.now + 0.2
    run(system, 1.0)
    assert system.senders == [system.controller]
    assert system.controller.arm.reason.cause is Cause.REQUESTED


def test_a_controller_that_keeps_stalling_leaves_the_arm_to_the_guard(system):
    for _ in range(8):
        system.controller.frozen_until = system.now + 0.1
        run(system, 0.15)
        assert system.senders == system.guards


def test_a_frozen_guard_is_replaced_and_ends_when_it_wakes(system):
    (old,) = system.guards
    old.frozen_until = system.now + 2.5
    run(system, 2.7)
    assert system.motion.done
    assert [guard.token for guard in system.controller.handover.guards(system.now)] == [
        system.guards[1].handover.board.token
    ]
    assert old.frozen_until == np.inf


def test_a_controller_that_wakes_after_the_guard_was_released_stays_silent(system):
    system.controller.frozen_until = system.now + 0.3
    run(system, 0.2)
    system.guards[0].handover.release(system.now)
    last = system.torque
    assert (run(system, 0.4) == last).all()
    assert system.controller.handover.phase is Phase.FINISHED


def test_a_new_run_takes_the_arm_from_the_old_guard_and_the_old_controller(system, tmp_path):
    old = system.controller
    old.frozen_until = system.now + 1.2
    system.guards.append(new := Process(ArmController(SETTINGS, MODEL), tmp_path / "board", 0.0))
    run(system, 1.0)
    held, last = position(system), system.torque
    new.handover.activate(system.now)
    assert run(system, 0.1)[0] == pytest.approx(last)
    assert system.guards[0].handover.phase is Phase.FINISHED
    run(system, 0.6)
    assert (system.senders, old.handover.phase) == ([new], Phase.FINISHED)
    assert position(system) == pytest.approx(held, abs=0.01)


def test_a_guard_without_states_may_be_released_once_its_controller_is_dead(system):
    system.lost_until = np.inf
    (guard,) = system.guards
    run(system, 0.3)
    assert not guard.handover.responsible(system.now)
    system.controller.kill()
    run(system, 0.3)
    assert guard.handover.responsible(system.now)
