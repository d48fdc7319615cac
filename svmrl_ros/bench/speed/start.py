"""How long a short run takes, beside the import of the libraries that it cannot do without."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

IMPORTS = {
    "the libraries' top modules": "rclpy, pinocchio, scipy, matplotlib",
    "with linalg and pyplot": "rclpy, pinocchio, scipy.linalg, matplotlib.pyplot",
}


def start_seconds(folder: Path, rounds: int) -> tuple[float, dict[str, float]]:
    """Return the median time of a one-episode `svmrl run`, and that of each of `IMPORTS`."""
    times = []
    for number in range(rounds):
        run = (
            "-m",
            "svmrl_ros.cli",
            "run",
            "--episodes",
            "1",
            "--out",
            str(folder / f"start_{number}"),
        )
        imports = [("-c", f"import {modules}") for modules in IMPORTS.values()]
        times.append([_seconds(*arguments) for arguments in (run, *imports)])
    ours, *others = map(median, zip(*times, strict=True))
    return ours, dict(zip(IMPORTS, others, strict=True))


def _seconds(*arguments: str) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - began
