"""The page of the two-link study with its plots, and its numbers as CSV."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from svmrl_ros.bench.arm import paper
from svmrl_ros.bench.arm.runs import (
    ENTRANTS,
    ERROR_INPUT,
    LITERAL_REWARD,
    STARTS,
    WHOLE_EPISODE,
    Results,
    costly_seeds,
    entrants,
)
from svmrl_ros.bench.csv_file import write_csv
from svmrl_ros.bench.tracking import COLOURS, LINK_COLUMNS, link_rows, pair
from svmrl_ros.motion.paths import PERIOD
from svmrl_ros.recording.page import Page, new_figure
from svmrl_ros.recording.run_folder import REPORT_NAME

# A ratio of errors within this factor of 1 counts as no change.
SAME = 1.1

# What is compared: the words for it, the entrant without it, and the entrant with it.
_COMPARISONS = (
    ("an integral", "pd", "pid"),
    ("the exact model", "pd", "computed_torque"),
    ("random actions", "pd", "pd_random"),
    ("the action sign(c)", "pd", "pd_sign"),
    ("Q-learning with the literal reward", "pd", LITERAL_REWARD),
    ("Q-learning with our reward", "pd", "krls_q"),
    ("Q-learning in place of sign(c)", "pd_sign", "krls_q"),
    ("Q-learning in place of an integral", "pid", "krls_q"),
    ("KRLS in place of LS-SVM", "lssvm_q", "krls_q"),
    ("the error in place of the state", "krls_q", ERROR_INPUT),
    ("a learned feed-forward", "pd", "krls_ff"),
    ("Q-learning on top of that", "krls_ff", "krls_q_ff"),
)
_CURVES = "The first seed. The axes leave out the peak of the first second, which the table gives."
_DRAWN = ("lssvm_q", "krls_q", "pd", "krls_ff")
_LABELS = {"error": "error (rad)", "torque": "torque (Nm)"}
# After a start from rest, the first second would dwarf all that follows.
_SETTLING_SHARE = 0.1


def write_report(out: Path, results: Results) -> None:
    """Write the page and episodes.csv."""
    header = ("entrant", "start", "seed", "episode", "scenario", *LINK_COLUMNS)
    write_csv(out / "episodes.csv", header, _episode_rows(results))
    after = f"episode {results.episodes + 1}"
    page = Page("The two-link arm")
    page.paragraph(
        f"The study of Shah and Gopal (2012) on the {results.plant} plant. Each cell gives link 1 "
        f"/ link 2, as the median of {results.seeds} seeds ({costly_seeds(results.seeds)} for the "
        "window of 1000). Only computed_torque is given a model. "
        "The paper does not state its arm or where it starts, so ours starts both on the reference "
        "and from rest at zero. PD alone is in every table, because beating the paper's figures "
        "shows nothing that PD does not."
    )
    _trained(page, results)
    _contributions(page, results)
    _paper_table(page, results, "Table I: the first episode", "first", paper.TABLE_1)
    page.figure(over_time(results, "first", "error"), f"Figure 2. {_CURVES}")
    page.figure(over_time(results, "first", "torque"), f"Figure 3. {_CURVES}")
    _training_time(page, results)
    _paper_table(page, results, f"Table II: a payload in {after}", "payload", paper.TABLE_2)
    page.figure(over_time(results, "payload", "error"), f"Figure 4. {_CURVES}")
    _paper_table(
        page, results, f"Table III: a disturbance in {after}", "disturbance", paper.TABLE_3
    )
    page.figure(over_time(results, "disturbance", "error"), f"Figure 5. {_CURVES}")
    page.save(out / REPORT_NAME)


def verdict(ratios: list[float]) -> str:
    """Say in words what a change does, from how many times smaller it makes each error."""
    better, worse = max(ratios) > SAME, min(ratios) < 1 / SAME
    return {(True, True): "mixed", (True, False): "helps", (False, True): "harms"}.get(
        (better, worse), "adds nothing"
    )


def _episode_rows(results: Results) -> Iterator[tuple[object, ...]]:
    for run in results.runs:
        episodes = [(number, "nominal", one) for number, one in enumerate(run.training, 1)]
        episodes += [(len(episodes) + 1, s, run.stages[s]) for s in ("payload", "disturbance")]
        for number, scenario, metrics in episodes:
            yield from link_rows(metrics, *run.case[:3], number, scenario)


def _trained(page: Page, results: Results) -> None:
    page.heading(f"Episode {results.episodes}, started on the reference")
    rows = []
    for name in ENTRANTS:
        last = results.median(name, "last")
        gain = results.median("pd", "last").rms / last.rms
        samples = round(np.median([run.samples[-1] for run in results.of(name)]))
        rows.append((name, pair(last.rms), pair(gain), pair(last.rms_torque_change), samples))
    header = ("RMS error (rad)", "Times better than PD", "Torque change a step (Nm)", "Samples")
    page.table(("Controller", *header), rows)
    page.figure(learning_curves(results), "Medians, with bands that span all seeds.")


def _contributions(page: Page, results: Results) -> None:
    page.heading("What each term adds")
    rows = []
    for words, before, after in _COMPARISONS:
        row = [words, f"{before} → {after}"]
        for stage in ("last", "payload"):
            ratios = results.median(before, stage).rms / results.median(after, stage).rms
            row += [pair(ratios), verdict(ratios.tolist())]
        rows.append(row)
    page.table(
        ("Change", "From and to", "Nominal", "", "Payload", ""),
        rows,
        "How many times smaller the RMS error gets, after training and started on the reference. "
        f"A ratio within a factor of {SAME} of 1 counts as no change.",
    )


def _paper_table(
    page: Page, results: Results, title: str, stage: str, printed: dict[str, paper.Row]
) -> None:
    page.heading(title)
    measures = ("MSE (rad²)", "Max |e| (rad)", "Max |τ| (Nm)")
    page.table(
        ("The paper", *measures),
        [(name, *(pair(values, 5) for values in row)) for name, row in printed.items()],
    )
    for start in STARTS:
        medians = {name: results.median(name, stage, start) for name in entrants(start)}
        page.table(
            (f"Ours, started {start}", *measures),
            [
                (n, pair(m.mse), pair(m.max_error), pair(m.max_torque, 4))
                for n, m in medians.items()
            ],
        )


def _training_time(page: Page, results: Results) -> None:
    page.heading("Training time", 3)
    seconds = {
        name: np.array([run.seconds for run in results.of(name)])
        for name in ("pd", "krls_q", "lssvm_q", WHOLE_EPISODE)
    }
    rows: list[tuple[object, ...]] = [
        (f"The paper's {name}", None, time, time / paper.TRAINING_SECONDS["KRLS-SVM"], None, None)
        for name, time in paper.TRAINING_SECONDS.items()
    ]
    for name, times in seconds.items():
        row = [name, round(np.median([run.samples[0] for run in results.of(name)]))]
        for span in (slice(1), slice(None)):
            own, krls = (spent[:, span].sum(axis=1) for spent in (times, seconds["krls_q"]))
            row += [np.median(own), np.median(own / krls[: len(own)])]
        rows.append(tuple(row))
    page.table(
        (
            "Controller",
            "Samples after episode 1",
            "Episode 1 (s)",
            "Against KRLS",
            f"{results.episodes} episodes (s)",
            "Against KRLS",
        ),
        rows,
        "CPU time with the simulation, whose share the row of pd shows. The window of lssvm_q is "
        "about as large as the KRLS dictionary gets. A window of 1000 keeps a whole episode.",
    )


def over_time(results: Results, stage: str, quantity: str) -> Figure:
    """Plot the "error" or "torque" of the first seed: a row per link and a column per start."""
    figure, axes = new_figure(2, len(STARTS), sharex=True)
    for start, column in zip(STARTS, axes.T, strict=True):
        traces = {name: results.of(name, start)[0].traces[stage] for name in _DRAWN}
        series = {name: getattr(trace, quantity) for name, trace in traces.items() if trace}
        column[0].set_title(f"Started {start}")
        column[1].set_xlabel("time (s)")
        for link, panel in enumerate(column):
            panel.set_ylabel(f"link {link + 1} {_LABELS[quantity]}")
            reach = 0.0
            for name, rows in series.items():
                time = np.linspace(0, PERIOD, len(rows), endpoint=False)
                panel.plot(time, rows[:, link], color=COLOURS[name], linewidth=0.8, label=name)
                reach = max(reach, np.abs(rows[int(_SETTLING_SHARE * len(rows)) :, link]).max())
            panel.set_ylim(-1.3 * reach, 1.3 * reach)
    axes[0, 0].legend(ncol=len(_DRAWN), fontsize="small", loc="lower center", frameon=False)
    return figure


def learning_curves(results: Results) -> Figure:
    """Plot each entrant's RMS error by episode: the median, and the range of the seeds."""
    figure, axes = new_figure(1, 2, row_height=4.0, sharey=True)
    episodes = np.arange(1, results.episodes + 1)
    styles = iter(("--", ":", "--"))
    for name, changes in ENTRANTS.items():
        errors = np.array([[one.rms for one in run.training] for run in results.of(name)])
        colour = COLOURS[str(changes["controller"])]
        style = "-" if name in COLOURS else next(styles)
        for link, panel in enumerate(axes[0]):
            curves = errors[:, :, link]
            panel.semilogy(episodes, np.median(curves, axis=0), style, color=colour, label=name)
            low, high = curves.min(axis=0), curves.max(axis=0)
            panel.fill_between(episodes, low, high, color=colour, alpha=0.1, linewidth=0)
    for link, panel in enumerate(axes[0], 1):
        panel.set(title=f"Link {link}", xlabel="episode")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes[0, 0].set_ylabel("RMS error (rad)")
    axes[0, 1].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return figure
