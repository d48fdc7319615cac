"""A plant that PyBullet simulates."""

import math

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.model.arm_model import GRAVITY, ArmModel
from svmrl_ros.model.payload import PAYLOAD, with_payload
from svmrl_ros.model.state import JointState
from svmrl_ros.sim.bullet_world import Window, World, pybullet
from svmrl_ros.sim.friction import Friction
from svmrl_ros.sim.plant import MAX_SPEED, checked

# Seconds. PyBullet's integrator is of first order, so a period is cut into steps of at most this.
MAX_STEP = 0.001


class BulletPlant:
    """The arm in a PyBullet world of its own.

    PyBullet has no rotor inertia or mimic joints, and its joint damping is unstable on light links.
    So each step solves for the acceleration that they leave, and takes their reactions off the
    torque. An arm without any of them gets the torque as it is.

    Args:
        model: The true arm, with its rotor inertia, damping and friction.
        period: Seconds a step.
        gui: Show the arm in a window.
    """

    def __init__(self, model: ArmModel, period: float, gui: bool = False) -> None:
        self._bare, self._model = model, with_payload(model, 0.0)
        self._substeps = math.ceil(period / MAX_STEP - 1e-9)
        self._step = period / self._substeps
        self._friction = Friction(model.damping, model.friction, self._step)
        self._state = JointState(np.zeros(len(model.joints)), np.zeros(len(model.joints)))
        self._window = Window(model) if gui else None
        self._world = World(self._model)
        self._ours = [self._world.joints[name] for name in model.joints]
        self._has_mimics = len(self._world.moving) > len(model.joints)
        self._plain = not (self._friction.present or model.rotor_inertia.any() or self._has_mimics)
        links = model.inertia(np.sin(np.arange(1.0, len(model.joints) + 1)))
        links = links - np.diag(model.rotor_inertia)
        self._rotor_alone = np.linalg.eigvalsh(links)[0] <= 1e-13 * max(links.max(), 1e-3)
        self._configure()

    def reset(self, state: JointState, rng: np.random.Generator) -> JointState:
        """Put the arm in this state."""
        self._friction.reset()
        self._state = JointState(np.array(state.position, float), np.array(state.velocity, float))
        self._world.place(self._state)
        return self._state

    def step(self, torque: Vector) -> JointState:
        """Hold a torque in Nm for one period."""
        if self._plain:
            forces = torque.tolist()
            for _ in range(self._substeps):
                self._advance(self._ours, forces)
            self._state = self._read()
        else:
            for _ in range(self._substeps):
                self._state = self._step_with_reactions(torque)
        if self._window:
            self._window.show(self._state)
        return self._state

    def set_payload(self, mass: float) -> None:
        """Carry this point mass in kg at the tip."""
        self._model = with_payload(self._bare, mass)
        self._set_inertia(PAYLOAD)

    def close(self) -> None:
        """Free the world and close its window."""
        self._world.close()
        if self._window:
            self._window.close()

    def _configure(self) -> None:
        """Set gravity and the step, and undo PyBullet's own motors, damping and speed limit."""
        client, body, joints = self._world.client, self._world.body, self._world.moving_joints
        pybullet.setGravity(0.0, 0.0, -GRAVITY, client)
        pybullet.setTimeStep(self._step, client)
        pybullet.setJointMotorControlArray(
            body,
            joints,
            pybullet.VELOCITY_CONTROL,
            forces=[0] * len(joints),
            physicsClientId=client,
        )
        pybullet.changeDynamics(
            body,
            -1,
            linearDamping=0.0,
            angularDamping=0.0,
            maxJointVelocity=10 * MAX_SPEED,
            physicsClientId=client,
        )
        for name in self._world.links:
            self._set_inertia(name)

    def _set_inertia(self, link: str) -> None:
        """Set what loading would not: it zeroes an inertia that fails the triangle inequality."""
        pybullet.changeDynamics(
            self._world.body,
            self._world.links[link],
            mass=self._model.description.links[link].mass,
            localInertiaDiagonal=self._world.description.links[link].tensor.diagonal().tolist(),
            physicsClientId=self._world.client,
        )

    def _step_with_reactions(self, torque: Vector) -> JointState:
        model, (position, velocity) = self._model, self._state
        impulse = self._step * (torque - model.bias(position, velocity))
        after = self._friction.solve(model.inertia(position), velocity, impulse)
        if self._rotor_alone:
            # PyBullet cannot turn a link that has no inertia.
            return checked(JointState(position + self._step * after, after))
        on_links = model.tree_torque(position, velocity, (after - velocity) / self._step)
        self._advance(self._world.moving_joints, on_links[self._world.moving].tolist())
        state = self._read()
        if not after.all():
            # Rounding must not let a stuck joint creep.
            stuck = after == 0
            state.position[stuck], state.velocity[stuck] = position[stuck], 0.0
        if self._has_mimics or not after.all():
            self._world.place(state)
        return state

    def _advance(self, joints: list[int], forces: list[float]) -> None:
        pybullet.setJointMotorControlArray(
            self._world.body,
            joints,
            pybullet.TORQUE_CONTROL,
            forces=forces,
            physicsClientId=self._world.client,
        )
        pybullet.stepSimulation(self._world.client)

    def _read(self) -> JointState:
        joints = pybullet.getJointStates(self._world.body, self._ours, self._world.client)
        return checked(
            JointState(np.array([j[0] for j in joints]), np.array([j[1] for j in joints]))
        )
