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
    """Return the one of these joints that is farthest from the base, short of the fingers."""
    chains, short = description.chains(), fingers(description)
    return max(joints, key=lambda name: (name not in short, len(chains[name])))


def fingers(description: Description) -> set[str]:
    """Return the joints of each branch that is one of several, and shorter than its stem."""
    chains = description.chains()
    stems = [chain[:-1] for chain in chains.values()]
    height = dict.fromkeys(chains, 1)
    for name, chain in reversed(chains.items()):
        if len(chain) > 1:
            height[chain[-2]] = max(height[chain[-2]], height[name] + 1)
    starts = {
        name
        for name, chain in chains.items()
        if stems.count(chain[:-1]) > 1 and height[name] < len(chain)
    }
    return {name for name, chain in chains.items() if starts.intersection(chain)}
