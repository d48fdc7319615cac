"""The study's page, and a CSV file for each of its tables and figures."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from svmrl_ros.bench.csv_file import write_csv
from svmrl_ros.bench.randomwalk import figures, paper, runs
from svmrl_ros.bench.randomwalk.convergence import CONFIRMING_EPISODES, MAX_EPISODES
from svmrl_ros.bench.randomwalk.expected_return import ExpectedReturn
from svmrl_ros.bench.randomwalk.results import Estimate, Results, mean, median, total
from svmrl_ros.bench.randomwalk.step_cost import FEW_STATES, MANY_STATES, StepCost
from svmrl_ros.bench.randomwalk.tasks import DETERMINISTIC, RANDOM
from svmrl_ros.recording.page import Page
from svmrl_ros.recording.run_folder import REPORT_NAME

_MEASURES = ("episodes", "steps", "accuracy")
_EPISODES = "Episodes to converge"
_ACCURACY = f"Mean length of the {CONFIRMING_EPISODES} episodes after convergence"


def write_report(
    out: Path, every_run: Sequence[runs.Run], costs: Sequence[StepCost], seeds: int
) -> None:
    """Write the page and the CSV files."""
    write_csv(out / "runs.csv", runs.Run._fields, every_run)
    report = _Report(out, Results(every_run))
    report.page.paragraph(
        "SVM-A2C (An, Ding, Shi and Li, 2018) and its baselines, with "
        f"{seeds} seeds, and a tenth of that for dqn, a3c and the learning rates. A run has "
        "converged after the first episode from which its greedy policy takes a shortest path, "
        f"however ties are broken, and still does after each of the next {CONFIRMING_EPISODES}. It "
        f"fails after {MAX_EPISODES} episodes. Intervals are for 95 % confidence. A mean "
        "leaves out the runs that fail, and says so."
    )
    report.sums()
    report.paper_table(1, _EPISODES, "episodes", paper.TABLE_1)
    report.paper_table(2, _ACCURACY, "accuracy", paper.TABLE_2)
    report.paper_table(3, _EPISODES, "episodes", paper.TABLE_3)
    report.paper_table(4, _ACCURACY, "accuracy", paper.TABLE_4)
    report.algorithm_figures()
    report.rate_figures()
    report.deterministic_tasks()
    report.random_tasks()
    report.step_costs(costs)
    report.page.save(out / REPORT_NAME)


class _Report:
    """Each method adds a section to the page, and writes its numbers as CSV."""

    def __init__(self, out: Path, results: Results) -> None:
        self.page = Page("RandomWalk and beyond")
        self._out = out
        self._results = results

    def sums(self) -> None:
        logistic = runs.svm_entrant("logistic", runs.LEARNING_RATES[0]).name
        lines = [(algo, "chain", algo) for algo in paper.TABLE_3]
        lines.append(("svm_a2c, goal on the left", "mirrored", "svm_a2c"))
        if self._results.values("logistic", paper.SIZES[0], logistic, "steps").size:
            lines.append(("svm_a2c, logistic start", "logistic", logistic))
        rows, numbers = [], []
        for name, study, entrant in lines:
            sums = [total(self._results.means(study, paper.SIZES, entrant, m)) for m in _MEASURES]
            printed = [_printed_sum(table, name) for table in (paper.TABLE_3, {}, paper.TABLE_4)]
            rows.append(
                (name, sums[0].text(), printed[0], sums[1].text(0), sums[2].text(), printed[2])
            )
            for measure, estimate, theirs in zip(_MEASURES, sums, printed, strict=True):
                numbers.append((name, measure, *estimate, theirs))
        self.page.heading("Sums over the 12 chains")
        header = ("Algorithm", "Episodes", "Paper", "Steps", "Accuracy", "Paper")
        self.page.table(header, rows, "The logistic start gets one seed in 40, if there are 40.")
        self._csv("sums", ("algorithm", "measure"), numbers, "paper")

    def paper_table(self, number: int, title: str, measure: str, printed: paper.Printed) -> None:
        rows, numbers = [], []
        for size in printed["q"]:
            ours = {a: mean(self._results.values("chain", size, a, measure)) for a in printed}
            rows.append((size, *(f"{ours[a].text()} ({printed[a][size]:g})" for a in printed)))
            numbers += [(size, algo, *ours[algo], printed[algo][size]) for algo in printed]
        self.page.heading(f"Table {number}: {title}")
        self.page.table(("States", *printed), rows, "The paper's figures are in parentheses.")
        self._csv(f"table{number}", ("states", "algorithm"), numbers, "paper")

    def algorithm_figures(self) -> None:
        self.page.heading("Figure 4: The cost of converging")
        self.page.figure(
            figures.figure_4(self._results), "Dotted: the sums of the paper's Table 3."
        )
        self.page.heading("Figure 5: The accuracy")
        self.page.figure(
            figures.figure_5(self._results), "Dotted: the sums of the paper's Table 4."
        )
        self._figure_csv(4, "chain", list(paper.TABLE_3), ("episodes", "steps"))
        self._figure_csv(5, "chain", list(paper.TABLE_3), ("accuracy",))

    def rate_figures(self) -> None:
        names = [
            runs.svm_entrant(s, rate).name for s in runs.STARTS for rate in runs.LEARNING_RATES
        ]
        caption = (
            f"Here a run also fails after {runs.RATE_STUDY_STEPS:,} steps. The curves hold only "
            "the runs that converge. From a zero start, those of small β hide each other."
        )
        self.page.heading("Figure 6: The cost of converging at each learning rate")
        self.page.figure(figures.rate_figure(self._results, "steps"), caption)
        self.page.heading("Figure 7: The accuracy at each learning rate")
        self.page.figure(figures.rate_figure(self._results, "accuracy"), caption)
        self._figure_csv(6, "rate", names, ("episodes", "steps"))
        self._figure_csv(7, "rate", names, ("accuracy",))

    def deterministic_tasks(self) -> None:
        lines = [("steps", entrant.name) for entrant in runs.DETERMINISTIC_ENTRANTS]
        lines.append(("switch", "svm_a2c"))
        rows, numbers = [], []
        for task in DETERMINISTIC:
            steps = {
                name: self._results.values(study, task, name, "steps") for study, name in lines
            }
            medians = {name: median(values) for name, values in steps.items() if values.size}
            rows.append(
                (
                    task,
                    *(medians[n].text(0, symmetric=False) if n in medians else None for n in steps),
                )
            )
            numbers += [(task, name, *estimate) for name, estimate in medians.items()]
        self.page.heading("More actions: median steps to converge")
        self.page.table(
            ("Task", *(name for _, name in lines)),
            rows,
            "The q_replay controls share the critic of svm_a2c_gated and have no SVM. Here q "
            f"starts at 0.01 with a step of 1. svm_a2c gets {runs.RATE_STUDY_STEPS:,} steps.",
        )
        self._csv("gated_steps", ("task", "algorithm"), numbers)

    def random_tasks(self) -> None:
        names = runs.RANDOM_ALGORITHMS
        rows, numbers = [], []
        for task, make in RANDOM.items():
            best = ExpectedReturn(make(0)).best()
            for measure, bound in (("mean_return", None), ("greedy_return", best)):
                means = [mean(self._results.values("return", task, n, measure)) for n in names]
                words = "final policy" if bound else "training"
                rows.append((task, words, *(estimate.text(2) for estimate in means), bound))
                numbers += [
                    (task, n, measure, *e, bound) for n, e in zip(names, means, strict=True)
                ]
        self.page.heading(
            f"Random transitions or starts: return after {runs.RETURN_EPISODES} episodes"
        )
        self.page.table(
            ("Task", "Return of", *names, "Best possible"),
            rows,
            f"Training: the mean of the last {runs.RETURN_WINDOW} episodes, exploration included. "
            "Final policy: its exact expected return. Here q starts at 0.01, with a step of 0.3 on "
            "ice and of 1 in the taxi.",
        )
        self._csv("gated_returns", ("task", "algorithm", "measure"), numbers, "best_possible")

    def step_costs(self, costs: Sequence[StepCost]) -> None:
        rows = [
            (cost.algo, *(round(x, 2) for x in (*cost[1:], cost.many / cost.few))) for cost in costs
        ]
        self.page.heading("The cost of a step")
        self.page.table(
            (
                "Algorithm",
                f"µs, {FEW_STATES} states seen",
                f"µs, {MANY_STATES} states seen",
                "Ratio",
            ),
            rows,
            "CPU time of the whole loop. A cost in proportion to the states would give 10.",
        )
        header = ("algorithm", f"microseconds_{FEW_STATES}", f"microseconds_{MANY_STATES}", "ratio")
        write_csv(self._out / "step_cost.csv", header, rows)

    def _figure_csv(
        self, number: int, study: str, entrants: Sequence[str], measures: Sequence[str]
    ) -> None:
        numbers = [
            (entrant, measure, size, *estimate)
            for entrant in entrants
            for measure in measures
            for size, estimate in zip(
                paper.SIZES,
                figures.running_sums(self._results, study, entrant, measure),
                strict=True,
            )
        ]
        self._csv(f"figure{number}", ("algorithm", "measure", "up_to_states"), numbers)

    def _csv(self, name: str, keys: Sequence[str], rows: Iterable[Any], *more: str) -> None:
        write_csv(self._out / f"{name}.csv", (*keys, *Estimate._fields, *more), rows)


def _printed_sum(table: paper.Printed, algo: str) -> float | None:
    return round(sum(table[algo].values()), 1) if algo in table else None
