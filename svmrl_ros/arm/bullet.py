"""A plant that PyBullet simulates."""

import ctypes
import math
import os
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from svmrl_ros.arm.bullet_urdf import bullet_description, bullet_urdf
from svmrl_ros.arm.friction import Friction
from svmrl_ros.arm.model import GRAVITY, ArmModel
from svmrl_ros.arm.payload import PAYLOAD, with_payload
from svmrl_ros.arm.plant import MAX_SPEED, checked
from svmrl_ros.arm.state import JointState
from svmrl_ros.arrays import Vector
from svmrl_ros.errors import InputError, SvmrlError

# Seconds. PyBullet's integrator is of first order, so a period is cut into steps of at most this.
MAX_STEP = 0.001


@contextmanager
def _silenced() -> Iterator[None]:
    """Drop what C++ code prints, which Python's own redirection does not reach."""
    sys.stdout.flush()
    sys.stderr.flush()
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    with Path(os.devnull).open("wb") as nowhere:
        try:
            for stream in saved:
                os.dup2(nowhere.fileno(), stream)
            yield
        finally:
            ctypes.CDLL(None).fflush(None)
            for stream, copy in saved.items():
                os.dup2(copy, stream)
                os.close(copy)


with _silenced():
    import pybullet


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
        self._moving = np.flatnonzero(model.coupling.any(axis=1))
        self._has_mimics = len(self._moving) > len(model.joints)
        self._plain = not (self._friction.present or model.rotor_inertia.any() or self._has_mimics)
        self._state = JointState(np.zeros(len(model.joints)), np.zeros(len(model.joints)))

        with _silenced():
            self._client = _connect(gui)
            self._disconnect = weakref.finalize(self, _disconnect, self._client)
            self._body = self._load(gui)
        self._world = {"physicsClientId": self._client}
        pybullet.setGravity(0.0, 0.0, -GRAVITY, **self._world)
        pybullet.setPhysicsEngineParameter(fixedTimeStep=self._step, **self._world)
        self._configure()
        if gui:
            self._aim_camera()

    def reset(self, state: JointState, rng: np.random.Generator) -> JointState:
        """Put the arm in this state."""
        self._friction.reset()
        self._state = JointState(np.array(state.position, float), np.array(state.velocity, float))
        with _window_open():
            self._place(self._state)
        return self._state

    def step(self, torque: Vector) -> JointState:
        """Hold a torque in Nm for one period."""
        with _window_open():
            if self._plain:
                forces = torque.tolist()
                for _ in range(self._substeps):
                    self._advance(self._ours, forces)
                self._state = self._read()
            else:
                for _ in range(self._substeps):
                    self._state = self._step_with_reactions(torque)
        return self._state

    def set_payload(self, mass: float) -> None:
        """Carry this point mass in kg at the tip."""
        self._model = with_payload(self._bare, mass)
        with _window_open():
            self._set_inertia(PAYLOAD)

    def close(self) -> None:
        """Free the world and close its window."""
        self._disconnect()

    def _load(self, gui: bool) -> int:
        self._description = bullet_description(self._model)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "arm.urdf"
            looks = self._model.urdf if gui else None
            path.write_text(bullet_urdf(self._description, looks), encoding="utf-8")
            try:
                return pybullet.loadURDF(str(path), useFixedBase=True, physicsClientId=self._client)
            except pybullet.error:
                self.close()
                raise InputError(
                    "PyBullet cannot load the URDF. Check its <visual> tags, or use --plant rk4."
                ) from None

    def _configure(self) -> None:
        """Find the joints, and undo the motors, damping and speed limit that PyBullet adds."""
        count = pybullet.getNumJoints(self._body, **self._world)
        infos = [pybullet.getJointInfo(self._body, index, **self._world) for index in range(count)]
        joints = {info[1].decode(): info[0] for info in infos}
        self._links = {info[12].decode(): info[0] for info in infos}
        self._ours = [joints[name] for name in self._model.joints]
        self._all = [joints[self._model.tree_joints[index]] for index in self._moving]
        pybullet.setJointMotorControlArray(
            self._body,
            self._all,
            pybullet.VELOCITY_CONTROL,
            forces=[0.0] * len(self._all),
            **self._world,
        )
        pybullet.changeDynamics(
            self._body,
            -1,
            linearDamping=0.0,
            angularDamping=0.0,
            maxJointVelocity=10 * MAX_SPEED,
            **self._world,
        )
        self._set_inertia(*self._links)

    def _set_inertia(self, *names: str) -> None:
        """Set what loading would not: it zeroes an inertia that fails the triangle inequality."""
        for name in names:
            pybullet.changeDynamics(
                self._body,
                self._links[name],
                mass=self._model.description.links[name].mass,
                localInertiaDiagonal=self._description.links[name].tensor.diagonal().tolist(),
                **self._world,
            )

    def _aim_camera(self) -> None:
        """Look from the front at all that the arm can reach."""
        first = self._description.movable[self._model.joints[0]]
        poses = self._model.link_poses(self._state.position)
        carriers = self._description.carriers()
        reach = sum(math.hypot(*j.xyz) for j in self._description.joints if j.parent in carriers)
        pybullet.resetDebugVisualizerCamera(
            1.5 * max(reach, 0.2), 15.0, -12.0, poses[first.child][:3, 3].tolist(), **self._world
        )

    def _step_with_reactions(self, torque: Vector) -> JointState:
        model, (position, velocity) = self._model, self._state
        impulse = self._step * (torque - model.bias(position, velocity))
        after = self._friction.solve(model.inertia(position), velocity, impulse)
        on_links = model.tree_torque(position, velocity, (after - velocity) / self._step)
        self._advance(self._all, on_links[self._moving].tolist())
        state = self._read()
        if not after.all():
            # Rounding must not let a stuck joint creep.
            stuck = after == 0
            state.position[stuck], state.velocity[stuck] = position[stuck], 0.0
        if self._has_mimics or not after.all():
            self._place(state)
        return state

    def _advance(self, joints: list[int], forces: list[float]) -> None:
        pybullet.setJointMotorControlArray(
            self._body, joints, pybullet.TORQUE_CONTROL, forces=forces, physicsClientId=self._client
        )
        pybullet.stepSimulation(self._client)

    def _read(self) -> JointState:
        joints = pybullet.getJointStates(self._body, self._ours, self._client)
        return checked(
            JointState(np.array([j[0] for j in joints]), np.array([j[1] for j in joints]))
        )

    def _place(self, state: JointState) -> None:
        positions = self._model.tree_position(state.position)[self._moving]
        velocities = self._model.coupling.dot(state.velocity)[self._moving]
        pybullet.resetJointStatesMultiDof(
            self._body,
            self._all,
            positions[:, None].tolist(),
            velocities[:, None].tolist(),
            physicsClientId=self._client,
        )


def _connect(gui: bool) -> int:
    if not gui:
        return pybullet.connect(pybullet.DIRECT)
    _check_display()
    client = pybullet.connect(pybullet.GUI, options="--width=960 --height=720")
    pybullet.configureDebugVisualizer(pybullet.COV_ENABLE_GUI, 0, physicsClientId=client)
    return client


def _check_display() -> None:
    """Refuse a display that does not answer, since PyBullet would end the process instead."""
    name = os.environ.get("DISPLAY", "")
    with suppress(OSError):
        x11 = ctypes.CDLL("libX11.so.6")
        x11.XOpenDisplay.restype = ctypes.c_void_p
        if display := x11.XOpenDisplay(name.encode()):
            x11.XCloseDisplay(ctypes.c_void_p(display))
            return
    raise InputError(f'--gui needs an X display, and DISPLAY="{name}" is none. Leave out --gui.')


def _disconnect(client: int) -> None:
    with _silenced(), suppress(pybullet.error):
        pybullet.disconnect(client)


@contextmanager
def _window_open() -> Iterator[None]:
    try:
        yield
    except pybullet.error:
        raise SvmrlError("PyBullet's window was closed, which ends the simulation.") from None
