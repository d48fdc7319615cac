"""The paper's Figures 4 to 7: sums over the chains up to each size."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from svmrl_ros.bench.randomwalk import paper
from svmrl_ros.bench.randomwalk.results import Estimate, Results, total
from svmrl_ros.bench.randomwalk.runs import LEARNING_RATES, STARTS, svm_entrant
from svmrl_ros.recording.page import new_figure

_AXIS_NAMES = {
    "episodes": "Episodes to converge, summed",
    "steps": "Steps to converge, summed",
    "accuracy": "Steps an episode afterwards, summed",
}


def running_sums(results: Results, study: str, entrant: str, measure: str) -> list[Estimate]:
    """Return for each chain size the sum of the means up to it."""
    means = results.means(study, paper.SIZES, entrant, measure)
    return [total(means[: count + 1]) for count in range(len(means))]


def figure_4(results: Results) -> Figure:
    """Return the episodes and the steps to converge."""
    figure, axes = new_figure(1, 2, row_height=3.8)
    _algorithms(axes[0, 0], results, "episodes", paper.TABLE_3)
    _algorithms(axes[0, 1], results, "steps", {})
    axes[0, 0].legend()
    return figure


def figure_5(results: Results) -> Figure:
    """Return the accuracy, whole and close up."""
    figure, axes = new_figure(1, 2, row_height=3.8)
    for panel in axes[0]:
        _algorithms(panel, results, "accuracy", paper.TABLE_4)
    axes[0, 0].legend()
    axes[0, 1].set(xlim=(24.8, 29.2), ylim=(75, 125), title="The last three sizes")
    return figure


def rate_figure(results: Results, measure: str) -> Figure:
    """Return Figure 6 for the steps or Figure 7 for the accuracy, and how many runs converge."""
    figure, axes = new_figure(1, 3, row_height=3.8)
    for panel, start, marker in zip(axes[0], STARTS, "os", strict=False):
        shares = []
        for number, rate in enumerate(LEARNING_RATES):
            sums = running_sums(results, "rate", svm_entrant(start, rate).name, measure)
            _curve(panel, sums, f"C{number}", f"β = {rate:g}")
            shares.append(100 * sums[-1].converged / sums[-1].runs)
        panel.set(title=f"{start} start", ylabel=_AXIS_NAMES[measure])
        axes[0, 2].semilogx(LEARNING_RATES, shares, f"k{marker}-", mfc="w", label=f"{start} start")
    axes[0, 0].legend()
    axes[0, 2].set(xlabel="β", ylabel="Runs that converge, %", ylim=(0, 105))
    axes[0, 2].legend()
    return figure


def _algorithms(panel: Any, results: Results, measure: str, printed: paper.Printed) -> None:
    for number, algo in enumerate(paper.TABLE_3):
        _curve(panel, running_sums(results, "chain", algo, measure), f"C{number}", algo)
        if printed:
            panel.plot(paper.SIZES, np.cumsum(list(printed[algo].values())), f"C{number}:")
    if printed:
        panel.plot([], [], "k:", label="the paper")
    panel.set_ylabel(_AXIS_NAMES[measure])


def _curve(panel: Any, sums: Sequence[Estimate], colour: str, label: str) -> None:
    values, low, high, *_ = np.array(sums).T
    panel.plot(paper.SIZES, values, ".-", color=colour, label=label)
    panel.fill_between(paper.SIZES, np.maximum(low, 0), high, color=colour, alpha=0.15, linewidth=0)
    panel.set(xlabel="States", xticks=paper.SIZES)
