"""Kv as a function of the pose."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dposv

from svmrl_ros.arrays import Matrix, Vector

# A joint whose cap is far below R gets this many times its Kv again at low frequencies.
SLOW_DAMPING = 2.4
# A gear stops ringing within the gap between commands that goes with this share of Kv: 30 ms.
RINGING_SHARE = 0.33
# A link's inertia, as it is measured, may exceed the URDF's by this share.
LINK_DOUBT = 0.25
# The gain that a joint seems to bear may exceed R by this share without any rotor.
GAIN_DOUBT = 0.8
# A floor is raised once it is below this share of what the rotor is known to need.
LACKING_SHARE = 0.6


class GainSchedule:
    """Kv = ((R + F)⁻¹ + C⁻¹)⁻¹, with a diagonal floor F and cap C in Nm s/rad. **Ours.**

    R = 2w M(q) suits a rigid arm that is as its URDF says. Above a gear's resonance the motor feels
    only its rotor, so such a joint needs a cap. A wrist whose rotor outweighs its links needs a
    floor. Each joint has one or the other, and so one number to tune: its `level`.

    Attributes:
        gain: Kv at the last pose.
        parameters: F and C⁻¹, as two rows. The array is replaced, and never changed in place.
        rotor_gains: The floor that rotors are known to need. `set_level` keeps it under a cap.
        capped: Whether any joint has a cap.
    """

    def __init__(self, rigid: Matrix) -> None:
        self._rigid, self.rotor_gains = rigid, np.zeros(len(rigid))
        self.adopt(np.zeros((2, len(rigid))))

    def adopt(self, parameters: Matrix) -> None:
        """Take these `parameters`."""
        self.parameters = parameters
        floor, inverse_cap = parameters
        self._floor = np.diag(floor) if floor.any() else None
        self._root, self.capped = np.sqrt(inverse_cap), bool(inverse_cap.any())
        self.follow(self._rigid)

    def follow(self, rigid: Matrix) -> None:
        """Take in R at a new pose."""
        self._rigid = rigid
        self._uncapped = rigid if self._floor is None else rigid + self._floor
        self.gain = _capped(self._uncapped, self._root) if self.capped else self._uncapped

    def softened(self, share: float, safe_levels: Vector) -> Matrix:
        """Return a share of Kv for commands that are far apart.

        No cap is lowered past its safe level, or the link would sag. Caps rise once the gaps are so
        long that a gear's ringing dies out within each.
        """
        if not self.capped:
            return share * self.gain
        inverse_cap = self.parameters[1]
        inverse_cap = np.minimum(inverse_cap / share, np.maximum(inverse_cap, 1 / safe_levels))
        root = np.sqrt(inverse_cap) * min(share / RINGING_SHARE, 1.0)
        return _capped(share * self._uncapped, root)

    @property
    def levels(self) -> Vector:
        """Each joint's Kv at the last pose, if the joints were not coupled."""
        floor, inverse_cap = self.parameters
        return 1 / (1 / (self._rigid.diagonal() + floor) + inverse_cap)

    @property
    def rigid_levels(self) -> Vector:
        """Each joint's R at the last pose."""
        return self._rigid.diagonal()

    @property
    def shares(self) -> Vector:
        """How much of each joint's gain its cap leaves."""
        return 1 / (1 + (self._rigid.diagonal() + self.parameters[0]) * self.parameters[1])

    @property
    def slow_shares(self) -> Vector:
        """Each joint's further damping, as a share of its Kv.

        A cap leaves the heavy link swinging slowly on its stiffness. So far below the gear's
        resonance, damping does no harm.
        """
        return SLOW_DAMPING * (1 - self.shares) ** 2

    @property
    def slow_gains(self) -> Vector:
        """How much of each joint's gain is left at low frequencies."""
        return self.shares * (1 + self.slow_shares)

    @property
    def filter_shares(self) -> Vector:
        """How much of the velocity filter each joint gets. At a gear's resonance it does harm."""
        return self.shares**2

    def explained(self, joint: int, level: float, ample: bool) -> float:
        """Return a level that is right in this pose, less what may be owed to a heavier link.

        A floor stays in every pose, also where the link's inertia is gone.

        Args:
            ample: The joint would bear still more than this level.
        """
        rigid = self._rigid[joint, joint]
        return max(
            rigid + self.rotor_gains[joint], level - (LINK_DOUBT if ample else GAIN_DOUBT) * rigid
        )

    def follow_rotors(self, joints: NDArray[np.bool_]) -> None:
        """Give `rotor_gains` to those of these joints whose floor lacks much of it.

        No response shows it beside a heavy link. It matters where two axes line up, and their
        links' inertia cancels. A rigid joint's level rises by that little, and any other's stays.
        """
        (floor, inverse_cap), levels = self.parameters, self.levels
        slight = np.maximum(floor, self.rotor_gains) < LINK_DOUBT * self.rigid_levels
        follow = joints & slight & (inverse_cap == 0) & (self.rotor_gains > 0)
        if follow.any():
            self.adopt(np.array((np.where(follow, self.rotor_gains, floor), inverse_cap)))
        lacking = (floor < LACKING_SHARE * self.rotor_gains) & (
            self.rotor_gains > LINK_DOUBT * levels
        )
        for joint in np.flatnonzero(joints & lacking & ~follow).tolist():
            self.set_level(joint, levels[joint])

    def set_level(self, joint: int, level: float) -> None:
        """Give a joint the floor or the cap that leads to this level."""
        rigid, parameters = self._rigid[joint, joint], self.parameters.copy()
        floor = max(level - rigid, self.rotor_gains[joint])
        parameters[:, joint] = floor, (1 / level - 1 / (rigid + floor)) * (floor > level - rigid)
        self.adopt(parameters)


def _capped(gain: Matrix, root: Vector) -> Matrix:
    """Return (Kv⁻¹ + C⁻¹)⁻¹ for the root of C⁻¹, by Woodbury's identity. A cap may be infinite."""
    weighted = root[:, None] * gain
    return gain - weighted.T.dot(dposv(np.eye(len(root)) + weighted * root, weighted)[1])
