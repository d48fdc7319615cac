"""Runs the independent cases of a study in parallel, on this machine or on a Dask cluster."""

import argparse
import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import joblib
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from svmrl_ros.errors import InputError

CaseT = TypeVar("CaseT")
ResultT = TypeVar("ResultT")

CONNECT_SECONDS = 10


def count(text: str) -> int:
    """Parse an option that counts something, for argparse."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def add_count(parser: argparse.ArgumentParser, flag: str, default: int, meaning: str) -> None:
    """Add an option that counts something."""
    parser.add_argument(
        flag, type=count, default=default, metavar="N", help=f"{meaning} (default: {default})"
    )


def add_sweep_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `--jobs` and `--scheduler`, whose values go to `sweep`."""
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=count, metavar="N", help="processes (default: one per core)")
    where.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="run on this Dask cluster, whose workers need the same version of svmrl_ros",
    )


def sweep(
    work: Callable[[CaseT], ResultT],
    cases: Sequence[CaseT],
    description: str,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> list[ResultT]:
    """Return `work(case)` for every case, in order, and show a progress bar meanwhile.

    Args:
        jobs: The number of processes on this machine. None means one per core.
        scheduler: The address of a Dask cluster to use in their place.
    """
    task = partial(_on_one_thread, work)
    if scheduler is None:
        parallel = joblib.Parallel(n_jobs=jobs or -1, return_as="generator")
        results = parallel(joblib.delayed(task)(case) for case in cases)
        return list(tqdm(results, desc=description, total=len(cases), unit="run"))
    # Not through joblib's Dask backend, which keeps the work here if the cluster has one thread.
    with _connect(scheduler) as client:
        futures = [client.submit(partial(task, case), pure=False) for case in cases]
        return [future.result() for future in tqdm(futures, desc=description, unit="run")]


def _on_one_thread(work: Callable[[CaseT], ResultT], case: CaseT) -> ResultT:
    with threadpool_limits(1):
        return work(case)


def _connect(scheduler: str) -> Any:
    """Return a Dask client for a cluster that has a worker."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install the extra svmrl_ros[dask].") from None
    try:
        if not scheduler:
            raise ValueError("the address is empty")
        client = Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler: no Dask scheduler answers at {scheduler!r} ({error}). "
            "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
        ) from None
    try:
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except (TimeoutError, asyncio.TimeoutError):
        client.close()
        raise InputError(
            f"--scheduler: the cluster has no workers. Start one with `dask worker {scheduler}`."
        ) from None
    return client
