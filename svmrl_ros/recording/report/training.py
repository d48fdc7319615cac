"""The report on a Gymnasium task, from a training or from its bag."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from svmrl_ros.arrays import Vector
from svmrl_ros.recording.bag.decoding import decoded, finite
from svmrl_ros.recording.bag.reader import Bag
from svmrl_ros.recording.page import Page, new_figure, new_panels
from svmrl_ros.recording.run_folder import CONFIG_NAME
from svmrl_ros.topics import EPISODE_RETURN, EPISODE_STEPS, RecordedTopic

if TYPE_CHECKING:
    # A report on an arm should not wait for Gymnasium to be imported.
    from svmrl_ros.agents.training import Training

MAX_DRAWN_STATES = 100_000
MAX_LABELLED_STATES = 1000
MAX_LISTED_STATES = 2000
MAX_DRAWN_INPUTS = 12
_CHAIN_COLUMNS = 50
_LABELS = {EPISODE_STEPS: "Steps", EPISODE_RETURN: "Return"}
_COLOURS = colormaps["Set2"].colors  # type: ignore[attr-defined]


def training_page(training: Training, summary: Sequence[str], config: str) -> Page:
    """Return the report. `summary` is its first sentence, followed by any warnings."""
    steps, returns, _ = np.array(training.episodes, dtype=float).T
    curves = {EPISODE_STEPS: steps, EPISODE_RETURN: returns}
    page = _page(f"{training.settings.algo} on {training.settings.env}", summary, curves)
    page.heading("Greedy policy")
    if training.task.spaces.observed:
        page.figure(
            _sampled_policy(training),
            f"The best action in {len(training.sampled):,} states in which the agent has acted, "
            f"by pairs of the observation's entries, up to the first {MAX_DRAWN_INPUTS}.",
        )
        return _with_settings(page, config)
    policy, spaces = training.policy(), training.task.spaces
    if spaces.states <= MAX_DRAWN_STATES:
        page.figure(
            _policy_map(training, policy),
            "The best action in each state, row by row. The agent has never acted in the pale "
            "states, and in the white ones it has no single best action.",
        )
    else:
        page.figure(_policy_points(training, policy), "The best action in each visited state.")
    rows = [
        (spaces.first_state + state, _names(training, actions), state in training.visited)
        for state, actions in list(policy.items())[:MAX_LISTED_STATES]
    ]
    caption = f"The policy in {len(rows):,} of {spaces.states:,} states"
    page.table(("State", "Best action", "Visited"), rows, caption, folded=True)
    return _with_settings(page, config)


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


def recorded_training_page(title: str, bag: Bag, topics: Mapping[str, RecordedTopic]) -> Page:
    """Return the report as far as a bag tells it, which is without the policy."""
    values: dict[str, list[float]] = {name: [] for name in topics}
    for block in bag.blocks(topics):
        for name, batch in block.items():
            values[name] += [item.data for _, item in decoded(batch, topics[name].message_type)]
    counts = " ".join(f"{len(values[name]):,} episodes on {name}." for name in topics)
    curves = {topic: finite(np.array(values[name], float)) for name, topic in topics.items()}
    page = _page(title, [counts, *bag.findings.problems], curves)
    return _with_settings(page, bag.run.config if bag.run else "")


def _page(title: str, summary: Sequence[str], curves: Mapping[RecordedTopic, Vector]) -> Page:
    page = Page(title)
    page.paragraph(summary[0])
    for warning in summary[1:]:
        page.notice(warning)
    page.heading("Learning curve")
    page.figure(_learning_curve(curves), "The length and the return of each episode.")
    return page


def _with_settings(page: Page, config: str) -> Page:
    if config:
        page.heading("Settings")
        page.listing(CONFIG_NAME, config)
    return page


def _learning_curve(curves: Mapping[RecordedTopic, Vector]) -> Figure:
    figure, axes = new_figure(len(curves), sharex=True)
    for panel, (topic, values) in zip(axes[:, 0], curves.items(), strict=True):
        numbers = np.arange(1, len(values) + 1)
        window = max(len(values) // 20, 5)
        panel.plot(numbers, values, ".", color="C0", alpha=0.5, label="episode")
        if len(values) > window:
            sums = np.cumsum(np.append(0.0, values))
            means = (sums[window:] - sums[:-window]) / window
            panel.plot(numbers[window - 1 :], means, "C1", label=f"mean of the last {window}")
        panel.set_ylabel(_LABELS[topic])
        if topic == EPISODE_STEPS:
            panel.set_ylim(bottom=0)
    axes[0, 0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncol=2, frameon=False)
    axes[-1, 0].set_xlabel("Episode")
    axes[-1, 0].xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _policy_map(training: Training, policy: Mapping[int, Sequence[int]]) -> Figure:
    spaces = training.task.spaces
    folded = min(spaces.states, max(_CHAIN_COLUMNS, 10 * (math.isqrt(spaces.states) // 5)))
    columns = spaces.columns if spaces.columns > 1 else folded
    rows = math.ceil(spaces.states / columns)
    figure, axes = new_figure(row_height=min(1.2 + rows * min(0.5, 9 / columns), 8))
    panel = axes[0, 0]
    cells = np.zeros((rows, columns, 4))
    for state, actions in policy.items():
        row, column = divmod(state, columns)
        if len(actions) == 1:
            strength = 1.0 if state in training.visited else 0.3
            cells[row, column] = (*_COLOURS[actions[0] % len(_COLOURS)], strength)
            if spaces.states <= MAX_LABELLED_STATES:
                text = _name(training, actions[0])
                size = min(14, 360 / max(rows, columns))
                panel.text(column, row, text, ha="center", va="center", size=size, alpha=strength)
    aspect = "equal" if rows <= 2 * columns else "auto"
    panel.imshow(cells, interpolation="nearest", aspect=aspect)
    panel.grid(False)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    ticks = range(0, rows, math.ceil(rows / 10))
    panel.set_yticks(ticks, [str(spaces.first_state + row * columns) for row in ticks])
    panel.set(xlabel="Offset in the row", ylabel="First state")
    _action_legend(panel, training)
    return figure


def _policy_points(training: Training, policy: Mapping[int, Sequence[int]]) -> Figure:
    figure, axes = new_figure()
    spaces = training.task.spaces
    decided = {state: actions[0] for state, actions in policy.items() if len(actions) == 1}
    states = [spaces.first_state + state for state in decided]
    axes[0, 0].plot(states, [spaces.first_action + action for action in decided.values()], ".")
    axes[0, 0].set(xlabel="State", ylabel="Action")
    axes[0, 0].yaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _sampled_policy(training: Training) -> Figure:
    states = np.array(training.sampled)[:, :MAX_DRAWN_INPUTS]
    actions = np.array(training.sampled_actions())
    columns = [(f"Observation[{index}]", column) for index, column in enumerate(states.T)]
    if len(columns) % 2:
        columns.append(columns[0] if len(columns) > 1 else ("Action", actions))
    first = training.task.spaces.first_action
    colours = np.array(_COLOURS)[(actions - first) % len(_COLOURS)]
    figure, panels = new_panels(len(columns) // 2, 3, row_height=3.4)
    for panel, (x_name, x), (y_name, y) in zip(panels, columns[::2], columns[1::2], strict=True):
        # All at once, so that no action covers the others where the states are dense.
        panel.scatter(x, y, s=8, c=colours, linewidths=0)
        panel.set(xlabel=x_name, ylabel=y_name)
        panel.locator_params(nbins=4)
    _action_legend(panels[-1], training)
    return figure


def _action_legend(panel: Axes, training: Training) -> None:
    """Name the actions' colours, if each has its own."""
    count = training.task.spaces.actions
    if count <= len(_COLOURS):
        patches = [
            Patch(color=_COLOURS[action], label=_names(training, [action]))
            for action in range(count)
        ]
        panel.legend(handles=patches, title="Action", loc="center left", bbox_to_anchor=(1, 0.5))


def _name(training: Training, action: int) -> str:
    task = training.task
    return task.arrows[action] if task.arrows else str(task.spaces.first_action + action)


def _names(training: Training, actions: Sequence[int]) -> str:
    task = training.task
    if len(actions) == task.spaces.actions > 1:
        return "any"
    return ", ".join(
        f"{task.spaces.first_action + action} {task.arrows[action : action + 1]}".strip()
        for action in actions
    )
