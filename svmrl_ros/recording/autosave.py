"""Writing model.npz beside a running control loop."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from svmrl_ros.checkpoint import Checkpoint, save_checkpoint
from svmrl_ros.errors import SvmrlError


class Autosave:
    """Copies the learner in the loop's thread, and writes the copy in another.

    Args:
        take: Returns the copy.
        warn: Is told once when saves start to fail. Control goes on.
    """

    def __init__(
        self, path: Path, take: Callable[[], Checkpoint], warn: Callable[[str], None]
    ) -> None:
        self._path, self._take, self._warn = path, take, warn
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._failing = False

    def save(self) -> None:
        """Start a save, unless the last one is still being written."""
        if self._writing is None or self._writing.done():
            self._writing = self._writer.submit(self._write, self._take())

    def close(self) -> None:
        """Save for the last time, or raise `SvmrlError`."""
        self._writer.shutdown()
        save_checkpoint(self._path, self._take())

    def _write(self, checkpoint: Checkpoint) -> None:
        try:
            save_checkpoint(self._path, checkpoint)
        except SvmrlError as error:
            if not self._failing:
                self._warn(str(error))
            self._failing = True
        else:
            self._failing = False
