"""The files that are made from bags."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from svmrl_ros.errors import InputError
from svmrl_ros.recording.bag.reader import Bag
from svmrl_ros.recording.page import Page
from svmrl_ros.recording.report.analysis import Analysis
from svmrl_ros.recording.report.arms import find_arms
from svmrl_ros.recording.report.comparison import compare
from svmrl_ros.recording.report.sections import describe_arm
from svmrl_ros.recording.report.summary import write_metrics
from svmrl_ros.recording.report.training import recorded_training_page, training_topics
from svmrl_ros.recording.run_folder import BAG_NAME, METRICS_NAME, REPORT_NAME
from svmrl_ros.topics import STATES

# As many as a plot has colours.
MAX_BAGS = 10


class Report(NamedTuple):
    """A finished page, and what it was made from.

    Attributes:
        arms: Each arm under its label. The bag of a discrete task has none.
        problems: A sentence for each thing that is missing.
    """

    page: Page
    arms: dict[str, Analysis]
    problems: list[str]

    def save(self, folder: Path) -> None:
        """Write `report.html`, and for a single arm `metrics.json`."""
        if len(self.arms) == 1:
            (arm,) = self.arms.values()
            write_metrics(arm, folder / METRICS_NAME)
        self.page.save(folder / REPORT_NAME)


def make_report(paths: Sequence[Path]) -> Report:
    """Read bags. One arm gets a full report, and several get a comparison."""
    if len(paths) > MAX_BAGS:
        raise InputError(f"{len(paths)} bags were given, and one page compares up to {MAX_BAGS}.")
    bags = [Bag(path) for path in paths]
    labels = _labels([bag.path for bag in bags])
    if len(bags) == 1 and (topics := training_topics(bags[0])):
        page = recorded_training_page(f"Report on {labels[0]}", bags[0], topics)
        return Report(page, {}, bags[0].findings.problems)
    found = [find_arms(bag) for bag in bags]
    arms = {
        label + (f" {topics[STATES.role]}" if len(own) > 1 else ""): Analysis(bag, topics)
        for label, bag, own in zip(labels, bags, found, strict=True)
        for topics in own
    }
    if len(arms) == 1:
        page = Page(f"Report on {labels[0]}")
        describe_arm(page, *arms.values())
    else:
        page = Page(f"Comparison of {len(arms)} recordings")
        compare(page, arms)
    problems = [f"{label}: {problem}" for label, arm in arms.items() for problem in arm.problems]
    return Report(page, arms, problems)


def _labels(paths: Sequence[Path]) -> list[str]:
    """Name each bag after its run, by as much of its path as tells it from the others."""
    places = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100  Links keep their name.
    places = [place.parent if place.name == BAG_NAME else place for place in places]
    if len(set(places)) < len(places):
        raise InputError("the same bag was given twice.")
    shared = os.path.commonpath([place.parent for place in places])
    names = [place.name for place in places]
    return names if len(set(names)) == len(names) else [str(p.relative_to(shared)) for p in places]
