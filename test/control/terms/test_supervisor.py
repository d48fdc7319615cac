import numpy as np
import pytest
from support.arms import state, wheel

from svmrl_ros.control.terms.feedback import PdSettings, ProportionalDerivative
from svmrl_ros.control.terms.supervisor import Supervisor, SupervisorSettings
from svmrl_ros.control.terms.term import Joints, Observation, Outcome, Term
from svmrl_ros.errors import InputError
from svmrl_ros.kernels.snapshot import saved_array
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import Reference
from svmrl_ros.sim.settings import two_link
from svmrl_ros.sim.simulation import Simulation

PERIOD, BOUND = 0.002, 50.0
JOINTS = Joints(("spin",), PERIOD, 0.0, np.array([200.0]), np.array([np.inf]), np.array([BOUND]))
STILL = Reference(*np.zeros((3, 1)))


class Constant(Term):
    """Has learned one torque, which it can send with a rising and falling sign."""

    def __init__(self):
        super().__init__(JOINTS)
        self.value, self.frequency, self.time = 0.0, 0.0, 0.0

    def prepare(self, state, ahead):
        self.time += PERIOD
        self.torque = self.value * np.cos([self.frequency * self.time])

    def export_state(self):
        return {"value": np.array(self.value)}

    def restore_state(self, snapshot):
        self.value = float(saved_array(snapshot, "value", ()))


class Bench:
    """A unit inertia under a load, held at zero by a PD loop and a supervised term."""

    def __init__(self, load, value):
        self.load, self.term = load, Constant()
        self.pd = ProportionalDerivative(PdSettings(), JOINTS, ArmModel(wheel(1.0)))
        self.supervisor = Supervisor(SupervisorSettings(), JOINTS, [self.term], self.pd)
        self.term.value = value
        self.position = self.velocity = 0.0

    def run(self, seconds):
        """Return the supervised torques, and the statuses in the order that they came."""
        torques, statuses = [], [self.supervisor.status]
        for _ in range(round(seconds / PERIOD)):
            now = state([self.position], self.velocity)
            self.pd.prepare(now, STILL)
            self.supervisor.prepare(now, STILL)
            sliding = -now.velocity - self.pd.slope * now.position
            observation = Observation(now, STILL, -now.position, sliding, False)
            torques.append(self.supervisor.act(observation)[0])
            command = self.pd.act(observation) + torques[-1]
            self.supervisor.learn(observation, Outcome(command))
            self.velocity += PERIOD * (command[0] - self.load)
            self.position += PERIOD * self.velocity
            if self.supervisor.status != statuses[-1]:
                statuses.append(self.supervisor.status)
        return np.array(torques), statuses


@pytest.mark.parametrize(("load", "value", "sent"), [(30, 30, 30), (90, 1e9, BOUND), (0, 1, 1)])
def test_a_helpful_or_harmless_torque_passes_within_its_bound(load, value, sent):
    torques, statuses = Bench(load, value).run(1.0)
    assert (torques == sent).all()
    assert statuses == ["ok"]


def test_a_harmful_torque_fades_out_stays_out_and_returns_once_it_would_help():
    bench = Bench(load=0.0, value=30.0)
    torques, statuses = bench.run(3.0)
    assert statuses == ["ok", "harmful"]
    assert not torques[150:].any()
    assert np.abs(np.diff(torques)).max() < 1.0
    bench.supervisor.reset()
    assert not bench.run(0.2)[0].any()
    bench.load = 30.0
    torques, statuses = bench.run(3.0)
    assert statuses == ["harmful", "recovering", "ok"]
    assert torques[-1] == 30.0
    assert np.abs(np.diff(torques)).max() < 0.1


def test_a_torque_that_slams_between_its_bounds_fades_out():
    bench = Bench(load=0.0, value=10 * BOUND)
    bench.term.frequency = 200.0
    torques, statuses = bench.run(1.0)
    assert statuses == ["ok", "oscillating"]
    assert not torques[-200:].any()


@pytest.mark.parametrize("broken", [np.nan, np.inf])
def test_a_term_that_stops_being_finite_fades_out_and_gets_its_last_sound_copy(broken):
    bench = Bench(load=30.0, value=30.0)
    before, _ = bench.run(1.0)
    bench.term.value = broken
    torques, statuses = bench.run(2.5)
    assert statuses == ["ok", "not_finite", "recovering", "ok"]
    assert np.abs(np.diff([before[-1], *torques])).max() < 1.0
    assert (torques.min(), torques[-1]) == (0.0, 30.0)


def test_the_verdict_is_saved_and_checked():
    faded, fresh = Bench(load=0.0, value=30.0), Bench(load=0.0, value=30.0)
    faded.run(1.0)
    saved = faded.supervisor.export_state()
    fresh.supervisor.restore_state(saved)
    assert not fresh.run(0.1)[0].any()
    for damage in ({"status": np.array("fine")}, {"fading": np.array([2.0, 0.0])}):
        with pytest.raises(InputError, match="supervisor"):
            fresh.supervisor.restore_state(saved | damage)


def test_krls_ff_recovers_from_weights_that_are_not_finite():
    simulator, controller = two_link()
    run = Simulation(simulator, controller.updated({"controller": "krls_ff"}))
    first = run.run_episode().metrics
    run.controller.terms.by_name["feedforward"]._dynamics._krls._krls._weights[0] = np.nan
    assert np.isfinite(run.run_episode().torque).all()
    assert run.controller.terms.supervisor.status == "ok"
    assert (run.run_episode().metrics.rms < first.rms / 5).all()
