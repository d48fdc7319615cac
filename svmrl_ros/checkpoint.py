"""model.npz: what a learner has learned, as plain arrays with a format version."""

import math
import reprlib
import tokenize
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.arrays import Snapshot
from svmrl_ros.errors import InputError, SvmrlError
from svmrl_ros.files import MEGABYTE, check_file, replacing
from svmrl_ros.kernels.snapshot import nested, part, saved_array

FORMAT_VERSION = 3
MAX_MEGABYTES = 250
MAX_ARRAYS = 10_000

# What zipfile and NumPy's header parser raise on bytes that they did not write.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


class Checkpoint(NamedTuple):
    """A learner's state, and what it belongs to.

    Attributes:
        controller: The name of the controller or algorithm.
        joints: The joints in command order. A discrete task has none.
        episodes: The number of episodes that it has finished.
    """

    controller: str
    joints: tuple[str, ...]
    episodes: int
    arrays: Snapshot


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    """Replace the file in one step. If that raises `SvmrlError`, the earlier one is still whole."""
    arrays: dict[str, Any] = {
        "format_version": np.array(FORMAT_VERSION, dtype=np.int64),
        "controller": np.array(checkpoint.controller),
        "joints": np.array(checkpoint.joints, dtype=str),
        "episodes": np.array(checkpoint.episodes, dtype=np.int64),
        **nested("state", checkpoint.arrays),
    }
    try:
        # A file that could not be loaded must never take the place of one that can.
        _check_finite(arrays)
        _check_size(len(arrays), sum(array.nbytes + 512 for array in arrays.values()))
        with replacing(path) as stream:
            np.savez(stream, **arrays)
    except InputError as error:
        raise SvmrlError(f"{path} was not saved: {error}") from None
    except OSError as error:
        raise SvmrlError(f"{path} was not saved: {error.strerror}.") from None


def read_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint of any learner, or raise `InputError` with why not."""
    check_file(path, "checkpoint", MAX_MEGABYTES)
    try:
        return _unpacked(_read_arrays(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def load_checkpoint(path: Path, controller: str, joints: Sequence[str]) -> Checkpoint:
    """Read a checkpoint of this controller for these joints, or raise `InputError` with why not."""
    checkpoint = read_checkpoint(path)
    if checkpoint.controller != controller:
        raise InputError(
            f"{path}: it was learned by the controller {reprlib.repr(checkpoint.controller)}, and "
            f"this run uses {controller!r}. Choose that controller, or leave out --load."
        )
    if checkpoint.joints != tuple(joints):
        raise InputError(
            f"{path}: it was learned for the joints [{', '.join(checkpoint.joints)}], and this run "
            f"has [{', '.join(joints)}]. Give those with --joints, or leave out --load."
        )
    return checkpoint


def _unpacked(arrays: Snapshot) -> Checkpoint:
    if "format_version" not in arrays:
        raise InputError("it has no format version, so it is not a model.npz that svmrl wrote.")
    version = int(saved_array(arrays, "format_version", (), np.integer))
    if version > FORMAT_VERSION:
        raise InputError(
            f"its format version {version} is newer than {FORMAT_VERSION}, the newest that this "
            "release reads. Upgrade svmrl_ros."
        )
    episodes = int(saved_array(arrays, "episodes", (), np.integer))
    if version < 1 or not 0 <= episodes < 2**53:
        raise InputError(f"it is damaged: format version {version}, {episodes} episodes.")
    _check_finite(arrays)
    return Checkpoint(
        saved_array(arrays, "controller", (), np.str_).item(),
        tuple(saved_array(arrays, "joints", (None,), np.str_).tolist()),
        episodes,
        part("state", arrays),
    )


def _read_arrays(path: Path) -> Snapshot:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            _check_size(len(members), sum(member.file_size for member in members))
            arrays = {}
            for member in members:
                # zipfile unpacks the other methods without regard to the declared size.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError("it is not packed as NumPy packs")
                with archive.open(member) as stream:
                    name = member.filename.removesuffix(".npy")
                    arrays[name] = _read_array(stream, member.file_size)
            return arrays
    except PermissionError as error:
        raise InputError(f"{error.strerror}.") from None
    except _DAMAGE as error:
        raise InputError(f"it is cut off, damaged or not a checkpoint ({error}).") from None


def _read_array(stream: IO[bytes], size: int) -> NDArray[Any]:
    """Read one .npy member. NumPy would allocate whatever its header claims, so check that."""
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biufU" or not dtype.itemsize:
        raise ValueError(f"an array holds {dtype}, not numbers or text")
    if math.prod(shape) * dtype.itemsize != size - stream.tell():
        raise ValueError("an array is not as long as its header says")
    stream.seek(0)
    array = np.lib.format.read_array(stream, allow_pickle=False)
    if dtype.kind == "U":
        array.astype(dtype.newbyteorder("<")).tobytes().decode("utf-32-le")
    return array


def _check_size(count: int, size: int) -> None:
    if size > MAX_MEGABYTES * MEGABYTE:
        raise InputError(
            f"its arrays take {size / MEGABYTE:.1f} MB, past the limit of {MAX_MEGABYTES} MB "
            "for a checkpoint."
        )
    if count > MAX_ARRAYS:
        raise InputError(f"its {count} arrays are past the limit of {MAX_ARRAYS} for a checkpoint.")


def _check_finite(arrays: Snapshot) -> None:
    for name, array in arrays.items():
        if array.dtype.kind == "f":
            saved_array(arrays, name, array.shape, np.floating)
