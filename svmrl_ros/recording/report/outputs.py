"""The files that are made from bags."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from svmrl_ros.errors import InputError
from svmrl_ros.recording.bag.notes import controller_settings
from svmrl_ros.recording.bag.reader import Bag
from svmrl_ros.recording.page import Page
from svmrl_ros.recording.report.analysis import Analysis
from svmrl_ros.recording.report.arms import find_arms
from svmrl_ros.recording.report.commands import describe_commands
from svmrl_ros.recording.report.comparison import compare
from svmrl_ros.recording.report.sections import describe_recording, describe_results
from svmrl_ros.recording.report.summary import write_metrics
from svmrl_ros.recording.report.training import recorded_training_page, training_topics
from svmrl_ros.recording.run_folder import BAG_NAME, METRICS_NAME, MODEL_NAME, REPORT_NAME
from svmrl_ros.topics import STATES

# As many as a plot has colours.
MAX_BAGS = 10


class Report(NamedTuple):
    """A finished page, and what it was made from.

    Attributes:
        arms: Each arm under its label. The bag of a discrete task has none.
        problems: A sentence for each thing that is missing.
        learned: Writes the URDF and the settings of an arm that `krls_ff` has learned.
    """

    page: Page
    arms: dict[str, Analysis]
    problems: list[str]
    learned: Callable[[Path], None] | None = None

    def save(self, folder: Path) -> None:
        """Write `report.html`, and for a single arm `metrics.json`."""
        if len(self.arms) == 1:
            (arm,) = self.arms.values()
            write_metrics(arm, folder / METRICS_NAME)
        self.page.save(folder / REPORT_NAME)
        if self.learned:
            self.learned(folder)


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
    learned = None
    if len(arms) == 1:
        page, (arm,) = Page(f"Report on {labels[0]}"), arms.values()
        describe_results(page, arm)
        learned = _describe_learned(page, arm)
        describe_recording(page, arm)
    else:
        page = Page(f"Comparison of {len(arms)} recordings")
        compare(page, arms)
    for label, bag in zip(labels, bags, strict=True):
        describe_commands(page, label, bag, [arm for arm in arms.values() if arm.bag is bag])
    problems = [f"{label}: {problem}" for label, arm in arms.items() for problem in arm.problems]
    return Report(page, arms, problems, learned)


def _describe_learned(page: Page, analysis: Analysis) -> Callable[[Path], None] | None:
    """Add what the run has learned of physics, if its checkpoint lies beside its bag."""
    checkpoint, settings = analysis.bag.path.parent / MODEL_NAME, controller_settings(analysis.run)
    if not (settings and analysis.tracking and checkpoint.is_file()):
        return None
    if "feedforward" not in settings.recipe.terms or settings.model_use != "full":
        return None
    # Imported late, since SciPy's filters are slow to load, and no other report needs them.
    from svmrl_ros.recording.fit.identified import save_identified
    from svmrl_ros.recording.fit.run_model import describe_run_model

    try:
        return partial(save_identified, describe_run_model(page, analysis, settings, checkpoint))
    except InputError as error:
        page.notice(f"What was learned cannot be shown: {error}")
        return None


def _labels(paths: Sequence[Path]) -> list[str]:
    """Name each bag after its run, by as much of its path as tells it from the others."""
    places = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100  Links keep their name.
    places = [place.parent if place.name == BAG_NAME else place for place in places]
    if len(set(places)) < len(places):
        raise InputError("the same bag was given twice.")
    shared = os.path.commonpath([place.parent for place in places])
    names = [place.name for place in places]
    return names if len(set(names)) == len(names) else [str(p.relative_to(shared)) for p in places]
