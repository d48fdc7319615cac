"""A report on the bag of a discrete task."""

from collections.abc import Mapping

import numpy as np

from svmrl_ros.recording.bag.decoding import decoded, finite
from svmrl_ros.recording.bag.reader import Bag
from svmrl_ros.recording.page import Page
from svmrl_ros.recording.report.envelope import Envelope
from svmrl_ros.recording.report.plots import counts_figure
from svmrl_ros.topics import EPISODE_RETURN, EPISODE_STEPS, RecordedTopic

_LABELS = {EPISODE_STEPS: "steps", EPISODE_RETURN: "return"}


def training_topics(bag: Bag) -> dict[str, RecordedTopic]:
    """Return the topics with the episodes of a discrete task, if the bag has no arm to show."""
    if bag.run:
        return {
            bag.run.topics[topic.role]: topic for topic in _LABELS if topic.role in bag.run.topics
        }
    counts, types = bag.topic_counts(), bag.findings.types
    if any(types.get(name, "").endswith("/JointState") for name in counts):
        return {}
    return {
        name: topic
        for topic in _LABELS
        for name in sorted(counts)
        if name.endswith("/" + topic.name) and types.get(name) == topic.message_type
    }


def describe_training(page: Page, bag: Bag, topics: Mapping[str, RecordedTopic]) -> None:
    """Add the length and return of every episode."""
    envelopes = {name: Envelope(1) for name in topics}
    counts = dict.fromkeys(topics, 0)
    for block in bag.blocks(topics):
        for name, batch in block.items():
            messages = decoded(batch, topics[name].message_type)
            values = finite(np.array([[message.data] for _, message in messages], float))
            envelopes[name].add(np.arange(len(values), dtype=float) + counts[name] + 1, values)
            counts[name] += len(values)
    page.paragraph(" ".join(f"{counts[name]:,} episodes on {name}." for name in topics))
    for problem in bag.findings.problems:
        page.notice(problem)
    page.heading("Learning curve")
    series = {_LABELS[topics[name]]: envelope for name, envelope in envelopes.items()}
    page.figure(counts_figure("episode", series), "The length and return of each episode.")
    if bag.run and bag.run.config:
        page.heading("Settings")
        page.listing("config.yaml", bag.run.config)
