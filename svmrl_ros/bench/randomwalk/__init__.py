"""The SVM-A2C study of An et al. (2018), and tasks with more than two actions."""

import argparse
from pathlib import Path

from svmrl_ros.agents.settings import DISCRETE_ALGORITHMS
from svmrl_ros.bench.randomwalk.report import write_report
from svmrl_ros.bench.randomwalk.runs import cases, run_case
from svmrl_ros.bench.randomwalk.step_cost import time_steps
from svmrl_ros.bench.sweep import add_count, add_sweep_arguments, sweep


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_count(
        parser, "--seeds", 200, "runs of each algorithm on each task; costly parts take fewer"
    )
    add_sweep_arguments(parser)


def main(arguments: argparse.Namespace, out: Path) -> int:
    """Run the study, and write its page and its CSV files."""
    study = list(cases(arguments.seeds))
    batches = sweep(run_case, study, "randomwalk", arguments.jobs, arguments.scheduler)
    costs = [time_steps(algo) for algo in DISCRETE_ALGORITHMS]
    write_report(out, [run for batch in batches for run in batch], costs, arguments.seeds)
    return 0
