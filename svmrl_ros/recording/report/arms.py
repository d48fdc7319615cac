"""Which topics of a bag belong together."""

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
    if not states:
        held = ", ".join(sorted(counts)[:20]) or "no messages"
        causes = "".join(f" {problem}" for problem in bag.findings.problems)
        raise InputError(
            f"{bag.path}: a report needs a topic of {STATES.message_type} messages from the arm, "
            f"and this bag has {held}.{causes}"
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
        # A position or velocity controller takes the same type, which must not pass for torque.
        COMMANDS.role: [
            name for name in named(COMMANDS, "/commands") if "effort" in name or "torque" in name
        ],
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
