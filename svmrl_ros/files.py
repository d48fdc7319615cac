"""Where the package's own files are, and how users' files are read and replaced."""

import csv
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from svmrl_ros.errors import InputError, SvmrlError

# Links inside the package, because an editable install leaves out `data_files`.
CONFIG = Path(__file__).parent / "data" / "config"
TWO_LINK_URDF = Path(__file__).parent / "data" / "urdf" / "two_link.urdf"

MEGABYTE = 1_000_000


def check_file(path: Path, kind: str, max_megabytes: int) -> None:
    """Refuse a path that is not a file, or is larger than the limit for its kind."""
    if not os.path.isfile(path):  # noqa: PTH113  Path.is_file raises on overlong names.
        raise InputError(f"{path}: no such {kind}.")
    size = path.stat().st_size
    if size > max_megabytes * MEGABYTE:
        raise InputError(
            f"{path}: {size / MEGABYTE:.1f} MB is past the limit of {max_megabytes} MB "
            f"for a {kind}."
        )


def read_text(path: Path, kind: str, max_megabytes: int) -> str:
    """Return the text of a user's file, such as a "settings file"."""
    check_file(path, kind, max_megabytes)
    with naming(path), opened_text(path, kind) as file:
        return file.read()


@contextmanager
def opened_text(path: Path, kind: str) -> Iterator[TextIO]:
    """Open a user's file, for reading it in parts."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"this {kind} is not UTF-8 text. Save it as UTF-8.") from None


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put a file's name before whatever goes wrong in reading it."""
    try:
        yield
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file so that a kill at any moment leaves either the old or the new one, whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save_output(path: Path, text: str) -> None:
    """Write one of a run's text files, whole or not at all."""
    try:
        with replacing(path) as stream:
            stream.write(text.encode(errors="replace"))
    except OSError as error:
        raise SvmrlError(f"{path} could not be written: {error.strerror}.") from None
