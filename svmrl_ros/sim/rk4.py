"""A plant that integrates the arm's equations of motion with the classical Runge-Kutta method."""

import numpy as np
from scipy.linalg.lapack import dposv

from svmrl_ros.arrays import Vector
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.payload import with_payload
from svmrl_ros.model.state import JointState
from svmrl_ros.sim.friction import Friction
from svmrl_ros.sim.planar import PlanarTwoLink, is_planar_two_link
from svmrl_ros.sim.plant import checked

# rad/s, summed over the joints.
_LARGE_CORRECTION = 0.1


class Rk4Plant:
    """One RK4 step a period: in closed form for a planar two-link arm, else through Pinocchio.

    Friction is not smooth, so it stays out of the stages. They run with the last step's friction
    torque, and the result is then corrected for its change.

    Args:
        model: The true arm, with its rotor inertia, damping and friction.
        period: Seconds a step.
    """

    def __init__(self, model: ArmModel, period: float) -> None:
        self._model, self._period = model, period
        self._friction = Friction(model.damping, model.friction, period)
        self._state = JointState(np.zeros(len(model.joints)), np.zeros(len(model.joints)))
        self.set_payload(0.0)

    def reset(self, state: JointState, rng: np.random.Generator) -> JointState:
        """Put the arm in this state."""
        self._friction.reset()
        self._state = JointState(np.array(state.position, float), np.array(state.velocity, float))
        return self._state

    def step(self, torque: Vector) -> JointState:
        """Hold a torque in Nm for one period."""
        if self._friction.present:
            with np.errstate(all="ignore"):
                state = self._with_friction(torque)
        else:
            state = self._dynamics.advance(self._state, torque, self._period)
        self._state = checked(state)
        return state

    def set_payload(self, mass: float) -> None:
        """Carry this point mass in kg at the tip."""
        self._loaded = model = with_payload(self._model, mass) if mass else self._model
        self._dynamics: PlanarTwoLink | _RigidBodies = (
            PlanarTwoLink(model) if is_planar_two_link(model) else _RigidBodies(model)
        )

    def close(self) -> None:
        """Do nothing, since this plant holds only memory."""

    def _with_friction(self, torque: Vector) -> JointState:
        before, period = self._state, self._period
        guess, velocity = self._guess_and_correct(torque)
        if not sum(map(abs, (velocity - guess.velocity).tolist())) < _LARGE_CORRECTION:
            # The old friction would have flung a light joint, so start from an Euler step's.
            impulse = period * (torque - self._loaded.bias(*before))
            self._friction.solve(self._loaded.inertia(before.position), before.velocity, impulse)
            guess, velocity = self._guess_and_correct(torque)
        position = guess.position + period / 2 * (velocity - guess.velocity)
        if not velocity.all():
            stuck = (velocity == 0) & (before.velocity == 0)
            position[stuck] = before.position[stuck]
        return JointState(position, velocity)

    def _guess_and_correct(self, torque: Vector) -> tuple[JointState, Vector]:
        """Return the state under the last friction torque, and the velocity under the new."""
        before, assumed = self._state, self._friction.torque
        guess = self._dynamics.advance(before, torque + assumed, self._period)
        inertia = self._dynamics.inertia((before.position + guess.position) / 2)
        impulse = inertia.dot(guess.velocity - before.velocity) - self._period * assumed
        return guess, self._friction.solve(inertia, before.velocity, impulse)


class _RigidBodies:
    """The forward dynamics of any arm."""

    def __init__(self, model: ArmModel) -> None:
        self._model = model
        self.inertia = model.inertia

    def _acceleration(self, position: Vector, velocity: Vector, torque: Vector) -> Vector:
        load = torque - self._model.bias(position, velocity)
        _, acceleration, singular = dposv(self.inertia(position), load)
        return acceleration * np.nan if singular else acceleration

    def advance(self, state: JointState, torque: Vector, step: float) -> JointState:
        q, v = state
        half, sixth = step / 2, step / 6
        with np.errstate(all="ignore"):
            a = self._acceleration(q, v, torque)
            u = v + half * a
            b = self._acceleration(q + half * v, u, torque)
            w = v + half * b
            c = self._acceleration(q + half * u, w, torque)
            d = self._acceleration(q + step * w, v + step * c, torque)
            middle = b + c
            three = a + middle
            return JointState(q + step * (v + sixth * three), v + sixth * (three + middle + d))
