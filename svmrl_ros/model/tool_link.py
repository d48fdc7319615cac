"""Which link of an arm is its tool."""

from collections.abc import Sequence

from svmrl_ros.model.description import Description
from svmrl_ros.settings import SettingError


def tool_link(description: Description, joints: Sequence[str], name: str = "") -> str:
    """Return the named link if these joints move it, or else the arm's last link.

    That is the deepest one that is fixed to the last joint. Of equals it is the last in the file.
    """
    if not name:
        last = description.movable[last_joint(description, joints)]
        depths = {last.child: 0}
        for joint in description.joints:
            if joint.kind == "fixed" and joint.parent in depths:
                depths[joint.child] = depths[joint.parent] + 1
        return max(reversed(depths), key=depths.__getitem__)
    moved: list[str] = []
    for joint in description.joints:
        if joint.name in joints or joint.parent in moved:
            moved.append(joint.child)
    if name not in moved:
        raise SettingError("tool", f'"{name}" is not a link that moves. Use {", ".join(moved)}.')
    return name


def last_joint(description: Description, joints: Sequence[str]) -> str:
    """Return the driven joint farthest from the base, short of the fingers.

    A finger is one of several branches, and has fewer joints than lead up to it.
    """
    carriers = description.carriers()
    above = {name: carriers.get(j.parent) for name, j in description.movable.items()}
    parents = list(above.values())
    depth: dict[str | None, int] = {None: 0}
    height = dict.fromkeys(above, 1)
    for name, parent in above.items():
        depth[name] = depth[parent] + 1
    for name, parent in reversed(above.items()):
        if parent is not None:
            height[parent] = max(height[parent], height[name] + 1)
    fingers: set[str] = set()
    for name, parent in above.items():
        if parent in fingers or (parents.count(parent) > 1 and height[name] < depth[name]):
            fingers.add(name)
    return max(joints, key=lambda name: (name not in fingers, depth[name]))
