"""A PyBullet world with an arm in it, with or without a window."""

import ctypes
import math
import os
import sys
import tempfile
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import JointState
from svmrl_ros.sim.bullet_urdf import bullet_description, bullet_urdf

FRAME_SECONDS = 1 / 30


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


class World:
    """A connection to PyBullet that holds one arm.

    Attributes:
        client, body: PyBullet's numbers for the connection and the arm.
        joints, links: Its numbers for the arm's parts, by name.
        moving: The indices of those `tree_joints` that move: ours, and any that mimic them.
        moving_joints: PyBullet's numbers for the same.
    """

    def __init__(self, model: ArmModel, visible: bool = False) -> None:
        self._model = model
        self.description = bullet_description(model)
        urdf = bullet_urdf(self.description, model.urdf if visible else None)
        with _silenced(), tempfile.TemporaryDirectory() as folder:
            self.client = pybullet.connect(pybullet.GUI if visible else pybullet.DIRECT)
            self.close = weakref.finalize(self, _disconnect, self.client)
            path = Path(folder) / "arm.urdf"
            path.write_text(urdf, encoding="utf-8")
            try:
                self.body = pybullet.loadURDF(
                    str(path), useFixedBase=True, physicsClientId=self.client
                )
            except pybullet.error:
                raise InputError(
                    "PyBullet cannot load the URDF. Check its <visual> tags, or use --plant rk4."
                ) from None
        count = pybullet.getNumJoints(self.body, self.client)
        infos = [pybullet.getJointInfo(self.body, index, self.client) for index in range(count)]
        self.joints = {info[1].decode(): info[0] for info in infos}
        self.links = {info[12].decode(): info[0] for info in infos}
        self.moving = np.flatnonzero(model.coupling.any(axis=1))
        self.moving_joints = [self.joints[model.tree_joints[index]] for index in self.moving]

    def place(self, state: JointState) -> None:
        """Put the arm in this state."""
        positions = self._model.tree_position(state.position)[self.moving]
        velocities = self._model.coupling.dot(state.velocity)[self.moving]
        pybullet.resetJointStatesMultiDof(
            self.body,
            self.moving_joints,
            positions[:, None].tolist(),
            velocities[:, None].tolist(),
            physicsClientId=self.client,
        )


class Window(World):
    """A world that only shows the arm. Its calls wait for the drawing, so it never simulates."""

    def __init__(self, model: ArmModel) -> None:
        _check_display()
        super().__init__(model, visible=True)
        self._next_frame = 0.0
        pybullet.configureDebugVisualizer(pybullet.COV_ENABLE_GUI, 0, physicsClientId=self.client)
        # Look from the front at all that the arm can reach.
        links, carriers = self.description.links, self.description.carriers()
        reach = sum(math.hypot(*j.xyz) for j in self.description.joints if j.parent in carriers)
        reach += max(math.hypot(*links[name].xyz) for name in carriers) / 2
        centre = model.link_poses(np.zeros(len(model.joints)))[next(iter(carriers))][:3, 3]
        pybullet.resetDebugVisualizerCamera(
            1.1 * max(reach, 0.1), 30.0, -12.0, centre.tolist(), self.client
        )

    def show(self, state: JointState) -> None:
        """Draw this state if a frame is due, unless PyBullet has shut its window down."""
        if time.monotonic() >= self._next_frame and self.close.alive:
            try:
                self.place(state)
            except pybullet.error:
                self.close()
            self._next_frame = time.monotonic() + FRAME_SECONDS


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
