"""The cost of one KRLS update, beside that of dlib's C++ `krls` on OpenBLAS."""

import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from svmrl_ros.arrays import Matrix
from svmrl_ros.errors import SvmrlError
from svmrl_ros.kernels.krls import Krls

SIZES = (30, 100, 300, 1000)
BLOCK = 500

_SOURCE = Path(__file__).with_name("dlib_krls.cpp")
_INPUTS = 5
_VARIANCE = 0.1
_THRESHOLD = 0.1


class UpdateTime(NamedTuple):
    """CPU seconds per sample at one size of the dictionary. `dlib` is None where it is absent.

    Attributes:
        ours, block: Through `update`, and through `update_many` with `BLOCK` samples a call.
    """

    size: int
    ours: float
    block: float
    dlib: float | None


def time_updates(sizes: Sequence[int] = SIZES, rounds: int = 5) -> list[UpdateTime]:
    """Time updates that leave the dictionary as it is, which nearly all do once it has grown.

    They take turns, and each figure is the median of its rounds.
    """
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        program = _build_dlib_program(Path(folder))
        times = []
        for size in sizes:
            samples = _samples(size)
            ours, blocks, theirs = [], [], []
            for _ in range(rounds):
                ours.append(_time_ours(samples, size, 1))
                blocks.append(_time_ours(samples, size, BLOCK))
                if program:
                    theirs.append(_time_dlib(program, samples, size))
            dlib = float(np.median(theirs)) if program else None
            times.append(UpdateTime(size, float(np.median(ours)), float(np.median(blocks)), dlib))
        return times


def _samples(size: int) -> Matrix:
    """Return rows (x, y): first `size` points of a grid, then points too close to those to join."""
    rng = np.random.default_rng(size)
    side = int(size ** (1 / _INPUTS)) + 1
    grid = 0.7 * np.column_stack(np.unravel_index(np.arange(size), (side,) * _INPUTS))
    timed = max(200, 200_000_000 // (size**2 + 10_000))
    near = grid[rng.integers(size, size=timed)] + rng.uniform(-0.02, 0.02, (timed, _INPUTS))
    inputs = np.vstack([grid, near])
    return np.column_stack([inputs, np.sin(inputs.sum(axis=1))])


def _time_ours(samples: Matrix, size: int, block: int) -> float:
    krls = Krls(_INPUTS, _VARIANCE, _THRESHOLD, capacity=size + 1)
    krls.update_many(samples[:size, :-1], samples[:size, -1])
    timed = samples[size:]
    calls: list[tuple[Any, Any]] = [(row[:-1], float(row[-1])) for row in timed]
    if block > 1:
        parts = np.split(timed, range(block, len(timed), block))
        calls = [(part[:, :-1], part[:, -1]) for part in parts]
    update = krls.update_many if block > 1 else krls.update
    start = time.process_time()
    for x, y in calls:
        update(x, y)
    seconds = time.process_time() - start
    _check_size("our KRLS", krls.size, size)
    return seconds / len(timed)


def _build_dlib_program(folder: Path) -> Path | None:
    """Return the timing program, or say why it cannot be built here and return None."""
    program = folder / "dlib_krls"
    reason = "no C++ compiler"
    if compiler := shutil.which("c++"):
        # dlib's headers call CBLAS. Named first, OpenBLAS answers whichever BLAS is the system's.
        libraries = ["-l:libopenblas.so.0", "-ldlib"]
        flags = ["-std=c++17", "-O3", "-march=native", "-DNDEBUG"]
        built = _run([compiler, *flags, str(_SOURCE), "-o", str(program), *libraries])
        if built.returncode == 0:
            return program
        reason = textwrap.shorten(built.stderr, 200)
    print(
        f"dlib is left out. It needs g++, libdlib-dev and libopenblas0 ({reason}).", file=sys.stderr
    )
    return None


def _time_dlib(program: Path, samples: Matrix, size: int) -> float:
    timed = len(samples) - size
    numbers = [_VARIANCE, _THRESHOLD, size, timed, *samples.ravel().tolist()]
    finished = _run([str(program)], " ".join(map(str, numbers)))
    if finished.returncode != 0:
        raise SvmrlError(f"The dlib timing program failed: {finished.stderr}")
    reached, seconds = finished.stdout.split()
    _check_size("dlib's krls", int(reached), size)
    return float(seconds) / timed


def _check_size(who: str, reached: int, size: int) -> None:
    if reached != size:
        raise SvmrlError(f"{who} kept {reached} samples and not {size}, so its time is not fair.")


def _run(command: list[str], text: str = "") -> subprocess.CompletedProcess[str]:
    # Idle threads of OpenBLAS spin, which would count as dlib's CPU time.
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    return subprocess.run(
        command, input=text, capture_output=True, text=True, check=False, env=variables
    )
