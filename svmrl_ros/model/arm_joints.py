"""Which joints of a description are the arm's, and not a gripper's, a wheel's or a head's."""

import re

from svmrl_ros.model.description import Description, Joint
from svmrl_ros.model.tool_link import fingers

# A gripper with one jaw is just one more joint of a chain, so only a name tells it from a wrist.
_ATTACHMENT = re.compile("grip|finger|jaw|claw|thumb|knuckle|wheel|caster", re.IGNORECASE)
# A wrist's own link is often called "gripper", and its joint "gripper_roll".
_ATTACHED_LINK = re.compile("finger|jaw|claw|wheel", re.IGNORECASE)
_WRIST = re.compile("wrist|roll|pitch|yaw|rotat|fixed", re.IGNORECASE)


def arm_joints(description: Description, tool: str = "") -> tuple[str, ...]:
    """Return the joints to control where the user names none, from base to tip.

    Those are the ones that `<ros2_control>` commands by effort, or else the longest chain, which
    passes through the link `tool` if that is given. Neither includes a gripper or a wheel.
    """
    attachments, chains = _attachments(description), description.chains()
    candidates = [name for name in description.driven if name not in attachments]
    if commanded := [name for name in candidates if name in description.effort_joints]:
        return tuple(commanded)
    if not candidates:
        return description.driven
    held = {*chains.get(description.carriers().get(tool, ""), ())}.intersection(candidates)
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
    # One short branch beside a named gripper is the arm's own end. Two are fingers themselves.
    short = fingers(description) - like
    stems = [chains[name][:-1] for name in short]
    forked = {name for name in short if stems.count(chains[name][:-1]) > 1}
    like |= {name for name in short if forked.intersection(chains[name])}
    # So is a joint that a twin beside it mimics.
    leaders = {name: description.rule(name)[0] for name in movable.keys() - description.driven}
    like |= {
        leader
        for name, leader in leaders.items()
        if leader in chains and chains[leader][:-1] == chains[name][:-1]
    }
    return like.difference(*(chains[name] for name in description.driven if name not in like))


def _named_as_attachment(joint: Joint) -> bool:
    by_link = _ATTACHED_LINK.search(joint.child) and not _WRIST.search(joint.child)
    return bool(_ATTACHMENT.search(joint.name) or by_link) and not _WRIST.search(joint.name)
