"""Which topics of a bag belong together."""

import re
from collections import Counter
from collections.abc import Mapping

from svmrl_ros.errors import InputError
from svmrl_ros.recording.bag.reader import Bag
from svmrl_ros.topics import (
    COMMANDS,
    DESCRIPTION,
    DIAGNOSTICS,
    EXTERNAL_TORQUE,
    EXTERNAL_WRENCH,
    GUARD,
    REFERENCE,
    STATES,
    RecordedTopic,
)

MAX_ARMS = 8
# Topics of the controller that have the type of joint states.
_NO_STATES = "/terms/", "/external_torque", "/target_joint"
# Others' topics of that type that hold no measured positions, such as Franka's.
_NOT_MEASURED = re.compile(
    r"(.*_)?(desired|target|goal|setpoint|command(s|ed)?|cmd|external)(_.*)?", re.IGNORECASE
)


def find_arms(bag: Bag) -> list[Mapping[str, str]]:
    """Return, for each arm in a bag, the name of the topic in each role.

    Our recorder notes them. In another's bag each reference topic makes an arm, with the busiest
    topics of its namespace. Where there is no reference, each topic of joint states makes one.
    """
    if bag.run and STATES.role in bag.run.topics:
        return [bag.run.topics]
    counts = bag.topic_counts()
    types = bag.findings.types
    joint_topics = [
        name
        for name, _ in counts.most_common()
        if types.get(name) == STATES.message_type and not any(part in name for part in _NO_STATES)
    ]
    references = {
        # A controller's namespace, even if its node was renamed.
        name: "/".join(name.split("/")[:-2]) + "/"
        for name in sorted(joint_topics)
        if name.endswith("/reference")
    }
    states = [name for name in joint_topics if name not in references]
    if unmeasured := [name for name in states if _NOT_MEASURED.fullmatch(name.split("/")[-1])]:
        bag.findings.report(f"Left out, as no measured states: {', '.join(unmeasured[:8])}.")
        states = [name for name in states if name not in unmeasured]
    if not states:
        held = ", ".join(sorted(counts)[:20]) or "no messages"
        causes = "".join(f" {problem}" for problem in bag.findings.problems)
        raise InputError(
            f"{bag.path}: it needs a topic of {STATES.message_type} messages from the arm, "
            f"and has {held}.{causes}"
        )
    arms: list[Mapping[str, str]] = []
    for reference, namespace in references.items():
        others = tuple(other for other in references.values() if not namespace.startswith(other))
        near = Counter({name: counts[name] for name in counts if not name.startswith(others)})
        roles = _roles(namespace, near, types, states)
        arms.append({STATES.role: states[0], **roles, REFERENCE.role: reference})
    arms = arms or [{STATES.role: name} for name in states]
    if len(arms) > MAX_ARMS:
        left_out = ", ".join(arm[STATES.role] for arm in arms[MAX_ARMS:])
        bag.findings.report(f"A report shows {MAX_ARMS} arms of a bag. It leaves out {left_out}.")
    return arms[:MAX_ARMS]


def command_topics(bag: Bag) -> list[str]:
    """Return the topics on which a bag may have commands to a controller of ros2_control."""
    if bag.run and COMMANDS.role in bag.run.topics:
        return [bag.run.topics[COMMANDS.role]]
    return [
        name
        for name in sorted(bag.topic_counts())
        if bag.findings.types.get(name) == COMMANDS.message_type
        and (name.endswith(("/commands", "/command")) or holds_torque(name))
    ]


def holds_torque(topic: str) -> bool:
    """Tell a topic of torques from one for a position or velocity controller, of the same type."""
    return "effort" in topic or "torque" in topic


def _roles(
    namespace: str, counts: Counter[str], types: Mapping[str, str], states: list[str]
) -> dict[str, str]:
    def named(topic: RecordedTopic, ending: str) -> list[str]:
        return [
            name
            for name in counts
            if types.get(name) == topic.message_type and name.endswith(ending)
        ]

    candidates = {
        STATES.role: [name for name in states if name in counts],
        COMMANDS.role: list(filter(holds_torque, named(COMMANDS, "/commands"))),
        DIAGNOSTICS.role: named(DIAGNOSTICS, "/" + DIAGNOSTICS.name),
        DESCRIPTION.role: named(DESCRIPTION, "/" + DESCRIPTION.name),
        EXTERNAL_TORQUE.role: named(EXTERNAL_TORQUE, "/" + EXTERNAL_TORQUE.name),
        EXTERNAL_WRENCH.role: named(EXTERNAL_WRENCH, "/" + EXTERNAL_WRENCH.name),
        GUARD.role: named(GUARD, "/" + GUARD.name),
    }
    return {
        role: max(names, key=lambda name: (name.startswith(namespace), counts[name]))
        for role, names in candidates.items()
        if names
    }
