"""Which joints of a description are the arm's, and not a gripper's, a wheel's or a head's."""

import re
from collections.abc import Mapping, Sequence

from svmrl_ros.model.description import Description, Joint
from svmrl_ros.model.tool_link import fingers

# A gripper with one jaw is just one more joint of a chain, so only a name tells it from a wrist.
_ATTACHMENT = re.compile(
    "grip|finger|jaw|claw|thumb|knuckle|wheel(?!chair)|(?<![a-z])caster", re.IGNORECASE
)
# A wrist's own link is often called "gripper", and its joint "gripper_roll".
_ATTACHED_LINK = re.compile("finger|jaw|claw|wheel(?!chair)", re.IGNORECASE)
_WRIST = re.compile("wrist|roll|pitch|yaw|rotat|twist|axis|mount|gripper_base|fixed", re.IGNORECASE)


def arm_joints(description: Description, tool: str = "") -> tuple[str, ...]:
    """Return the joints to control where the user names none, from base to tip.

    Those are the ones that `<ros2_control>` commands by effort, or else the longest chain, which
    passes through the link `tool` if that is given. Neither includes a gripper or a wheel.
    """
    chains = description.chains()
    to_tool = chains.get(description.carriers().get(tool, ""), ())
    attachments = _attachments(description).difference(to_tool)
    candidates = [name for name in description.driven if name not in attachments]
    if commanded := [name for name in candidates if name in description.effort_joints]:
        return tuple(commanded)
    if not candidates:
        return description.driven
    held = set(to_tool).intersection(candidates)
    last = max(
        (name for name in candidates if held.issubset(chains[name])),
        key=lambda name: len(chains[name]),
    )
    # A linkage, as of a palletiser, has its motor on a branch and a mimic joint in the chain.
    leaders = {description.rule(name)[0] for name in chains[last]}
    return tuple(name for name in description.driven if name in leaders)


def _attachments(description: Description) -> set[str]:
    """Return the joints that look like a gripper's or a wheel's, and carry no other kind."""
    movable, chains = description.movable, description.chains()
    like = {name for name, joint in movable.items() if _named_as_attachment(joint)}
    like |= _wheels(description) | _hands(fingers(description) - like, chains)
    # A joint that a twin beside it mimics is a finger too.
    leaders = {name: description.rule(name)[0] for name in movable.keys() - description.driven}
    like |= {
        leader
        for name, leader in leaders.items()
        if leader in chains and chains[leader][:-1] == chains[name][:-1]
    }
    return like.difference(*(chains[name] for name in description.driven if name not in like))


def _hands(short: set[str], chains: Mapping[str, Sequence[str]]) -> set[str]:
    """Return those joints of short branches that are fingers.

    A lone branch is the arm's own end, and so is the longer of two, beside a camera or a balancer.
    """
    branches = {name: {other for other in short if name in chains[other]} for name in short}
    found: set[str] = set()
    for name, branch in branches.items():
        beside = [
            len(branches[other]) for other in short if chains[other][:-1] == chains[name][:-1]
        ]
        if len(beside) > 2 or (len(beside) == 2 and len(branch) == min(beside)):
            found |= branch
    return found


def _wheels(description: Description) -> set[str]:
    """Return the continuous joints that carry no other, where several hang side by side."""
    chains = description.chains()
    stems = {chain[:-1] for chain in chains.values()}
    ends = [
        name
        for name, joint in description.movable.items()
        if joint.kind == "continuous" and chains[name] not in stems
    ]
    return {a for a in ends for b in ends if a != b and chains[a][:-1] == chains[b][:-1]}


def _named_as_attachment(joint: Joint) -> bool:
    by_link = _ATTACHED_LINK.search(joint.child) and not _WRIST.search(joint.child)
    return bool(_ATTACHMENT.search(joint.name) or by_link) and not _WRIST.search(joint.name)
