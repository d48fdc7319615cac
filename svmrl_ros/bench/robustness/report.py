"""The page of the robustness study, and its numbers as CSV."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from svmrl_ros.bench.csv_file import write_csv
from svmrl_ros.bench.robustness.levels import IMPERFECTIONS
from svmrl_ros.bench.robustness.runs import STABLE_RADIANS, Cell, Results, axis
from svmrl_ros.bench.tracking import COLOURS, LINK_COLUMNS, LOST_RADIANS, link_rows, pair
from svmrl_ros.recording.page import Page, new_panels
from svmrl_ros.recording.run_folder import REPORT_NAME

ALLOWED_RATIO = 1.1
_COLUMNS = 4


def write_report(out: Path, results: Results) -> None:
    """Write the page and episodes.csv."""
    header = (*Cell._fields, "controller", "seed", "episode", *LINK_COLUMNS)
    write_csv(out / "episodes.csv", header, _episode_rows(results))
    page = Page("Robustness on the two-link arm")
    page.paragraph(
        f"The RMS error of the true position in episode {results.episodes}, as the median of "
        f"{results.seeds} seeds. Every cell uses the same settings, and no controller is told of "
        "its imperfection. Only computed_torque is given a model. The realistic levels come from a "
        "log of the double pendulum of the DFKI Underactuated Robotics Lab. A run is lost once a "
        f"link is {LOST_RADIANS:g} rad off."
    )
    for link in range(2):
        page.figure(
            error_curves(results, link),
            f"Link {link + 1}. A cross marks a lost run, and shading a cell where PD is unstable.",
        )
    if "krls_ff" in results.controllers:
        _against_pd(page, results)
    page.heading("Every controller")
    for link in range(2):
        rows = [
            [_name(cell)]
            + [pair([results.median(cell, name).rms[link]]) for name in results.controllers]
            for cell in results.cells
        ]
        page.table(("Cell", *results.controllers), rows, f"RMS error of link {link + 1} in rad.")
    page.save(out / REPORT_NAME)


def error_curves(results: Results, link: int) -> Figure:
    """Plot one link's RMS error, with a panel for each imperfection."""
    names = results.imperfections
    figure, panels = new_panels(len(names), _COLUMNS, 3.2, sharey=True)
    for name, panel in zip(names, panels, strict=True):
        cells = axis(name)
        for controller in results.controllers:
            errors = np.array([results.median(cell, controller).rms[link] for cell in cells])
            lost = np.flatnonzero(np.isinf(errors))
            colour, width = COLOURS[controller], 2.2 if controller in ("pd", "krls_ff") else 1.0
            panel.semilogy(errors, ".-", color=colour, linewidth=width, label=controller)
            panel.plot(lost, np.full(len(lost), LOST_RADIANS), "x", color=colour)
        for index, cell in enumerate(cells):
            if not results.pd_is_stable(cell):
                panel.axvspan(index - 0.5, index + 0.5, color="0.9", zorder=0)
        panel.set_xticks(range(len(cells)), [f"{cell.multiple:g}" for cell in cells])
        panel.set_title(f"{name}, {cells[0].rate:g} Hz", fontsize="medium")
        panel.set_xlabel(f"× {IMPERFECTIONS[name].realistic}")
    for panel in panels[::_COLUMNS]:
        panel.set_ylabel(f"link {link + 1} RMS error (rad)")
    # An empty title keeps the room for the legend, which older layout engines do not see.
    figure.suptitle(" ")
    lines, labels = panels[0].get_legend_handles_labels()
    figure.legend(lines, labels, loc="upper center", ncol=9, fontsize=8, frameon=False)
    return figure


def _against_pd(page: Page, results: Results) -> None:
    stable = [cell for cell in results.cells if results.pd_is_stable(cell)]
    rows, worse = [], []
    for cell in stable:
        pd, learner = (results.median(cell, name).rms for name in ("pd", "krls_ff"))
        worst = results.worst_rms(cell, "krls_ff")
        rows.append((_name(cell), pair(pd), pair(learner), pair(learner / pd), pair(worst / pd)))
        if (learner > ALLOWED_RATIO * pd).any():
            worse.append(cell)
    page.heading("krls_ff against PD")
    page.paragraph(
        f"Cells where krls_ff is more than {100 * (ALLOWED_RATIO - 1):.0f} % worse than PD on a "
        f"link: {_names(worse)}."
    )
    page.paragraph(
        f"Cells left out, because PD itself errs by {STABLE_RADIANS} rad or more: "
        f"{_names([cell for cell in results.cells if cell not in stable])}."
    )
    header = ("Cell", "pd (rad)", "krls_ff (rad)", "Ratio", "Worst episode of any seed")
    page.table(header, rows, "Link 1 / link 2. A ratio below 1 means that krls_ff is better.")


def _name(cell: Cell) -> str:
    level = f"{cell.imperfection} × {cell.multiple:g}" if cell.multiple else "perfect arm"
    return f"{level} at {cell.rate:g} Hz"


def _names(cells: Sequence[Cell]) -> str:
    return ", ".join(map(_name, cells)) or "none"


def _episode_rows(results: Results) -> Iterator[tuple[object, ...]]:
    for case, episodes in results.runs.items():
        for number, metrics in enumerate(episodes, case.episodes - len(episodes) + 1):
            yield from link_rows(metrics, *case.cell, case.controller, case.seed, number)
