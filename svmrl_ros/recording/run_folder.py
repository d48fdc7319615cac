"""A run's folder: the names of its files, and the check that none gets overwritten."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from svmrl_ros.errors import InputError

BAG_NAME = "bag"
CONFIG_NAME = "config.yaml"
METRICS_NAME = "metrics.json"
MODEL_NAME = "model.npz"
REPORT_NAME = "report.html"
IDENTIFIED_FILES = URDF_NAME, SETTINGS_NAME = "identified.urdf", "identified.yaml"
RUN_FILES = (CONFIG_NAME, BAG_NAME, METRICS_NAME, REPORT_NAME, MODEL_NAME, *IDENTIFIED_FILES)


def require_unused(out: str | Path, names: Sequence[str] | None, content: str = "a run") -> None:
    """Refuse a folder that holds one of `names`, or with None anything at all."""
    folder = Path(out).expanduser()
    for name in sorted(path.name for path in folder.glob("*")) if names is None else names:
        if os.path.lexists(folder / name):
            raise InputError(f"{out}: already holds {content} ({name}). Give --out a new folder.")


def output_folder(
    out: str | Path | None, names: Sequence[str] | None, content: str = "a run", prefix: str = ""
) -> Path:
    """Make and return a folder that passes `require_unused`: `out`, or else a `dated_folder`."""
    with writing_to(out or "runs", content):
        if not out:
            return dated_folder(prefix)
        require_unused(out, names, content)
        folder = Path(out).expanduser().absolute()
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def claim_folder(out: str | None) -> Path:
    """Return a folder that holds no run, and mark it as taken. Call it after all other checks."""
    folder = output_folder(out, RUN_FILES)
    with writing_to(folder):
        (folder / CONFIG_NAME).touch(exist_ok=False)
    return folder


@contextmanager
def writing_to(folder: str | Path, content: str = "a run") -> Iterator[None]:
    """Turn a failure to write in an output folder into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{folder}: cannot write {content} there: {error.strerror}.") from None


def dated_folder(prefix: str = "") -> Path:
    """Make and return `runs/<prefix><date-time>`, numbered if that second is taken."""
    name = prefix + time.strftime("%Y-%m-%d-%H%M%S")
    Path("runs").mkdir(exist_ok=True)
    numbers = count(2)
    folder = Path("runs", name)
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            folder = Path("runs", f"{name}-{next(numbers)}")
        else:
            return folder.absolute()
