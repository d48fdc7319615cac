"""The kernel agents on continuous states, beside DQN, PPO and tile coding."""

import argparse
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

from svmrl_ros.bench.agents.report import write_report
from svmrl_ros.bench.agents.runs import PARTS, cases, load_results, run_case, save_results
from svmrl_ros.bench.sweep import add_count, add_sweep_arguments, sweep
from svmrl_ros.errors import InputError

# The settings were chosen on other seeds than those from here on.
FIRST_SEED = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument(
        "--parts",
        nargs="+",
        choices=PARTS,
        metavar="PART",
        help=f"some of {', '.join(PARTS)} (default: all, and deep if it is installed)",
    )
    parser.add_argument(
        "--reuse", type=Path, metavar="DIR", help="take over the runs of an earlier study"
    )
    add_count(parser, "--seeds", 10, "runs of each agent on each task")
    add_count(parser, "--deep-seeds", 3, "the same for DQN, PPO and the online rule")
    add_sweep_arguments(parser)


def main(arguments: argparse.Namespace, out: Path) -> int:
    """Make the runs that are missing, and write the results and the page."""
    results = load_results(arguments.reuse) if arguments.reuse else {}
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.seeds)
    missing = [
        case
        for part in dict.fromkeys(arguments.parts or PARTS)
        for case in cases(part, seeds, arguments.deep_seeds)
        if case not in results
    ]
    if any(case.part == "deep" for case in missing) and not find_spec("stable_baselines3"):
        problem = "DQN and PPO need Stable-Baselines3. Install the extra svmrl_ros[deep]"
        if arguments.parts:
            raise InputError(f"--parts deep: {problem}.")
        print(f"{problem} to have them in the study.")
        missing = [case for case in missing if case.part != "deep"]
    for (part, agent), group in groupby(missing, lambda case: case[:2]):
        batch = list(group)
        rows = sweep(run_case, batch, f"{part}: {agent}", arguments.jobs, arguments.scheduler)
        results.update(zip(batch, rows, strict=True))
        save_results(out, results)
    save_results(out, results)
    write_report(out, results)
    return 0
