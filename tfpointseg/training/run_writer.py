"""Writes a run folder, and refuses one whose contents would be lost."""

import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import keras

from tfpointseg.atomic import PARTIAL_PREFIX, atomic_path, write_whole
from tfpointseg.errors import FileError
from tfpointseg.model_file import MODEL_NAME, RUN_NAME
from tfpointseg.paths import as_path, in_bucket, names_below
from tfpointseg.training.checkpoint import Checkpoint, Position
from tfpointseg.training.runs import RunInfo, load_run_info

CHECKPOINT_NAME = "checkpoint.npz"

_LOGS = "logs"
_SETTINGS = {"config", "seed", "epochs", "minutes", "start_from", "keep_classes"}


def check_output(folder: Path) -> None:
    """Refuses a folder that holds anything but an unfinished run."""
    if folder.is_file():
        raise FileError(folder, "is a file. Choose another --output.")
    earlier = load_run_info(folder)
    if earlier and earlier.finished:
        raise FileError(
            folder, f"holds a finished run. Choose another --output; add `--from {folder}` to build on it."
        )
    held = folder.iterdir() if not earlier and folder.is_dir() else ()
    if any(not path.name.startswith(PARTIAL_PREFIX) for path in held):
        raise FileError(folder, "is not empty and holds no run. Choose another --output.")


class RunWriter:
    """Each file appears whole or not at all, so the process may be killed at any moment."""

    def __init__(self, folder: str | os.PathLike[str], info: RunInfo) -> None:
        self.folder = as_path(folder)
        self.info = info
        self.checkpoint_path = self.folder / CHECKPOINT_NAME
        self.model_path = self.folder / MODEL_NAME
        self._lock: int | None = None
        # TensorBoard's writer reaches no bucket, so its files follow with each checkpoint.
        self._local_logs = TemporaryDirectory() if in_bucket(self.folder) else None
        self.logs = Path(self._local_logs.name) if self._local_logs else self.folder / _LOGS

    def claim(self) -> bytes:
        """Takes the folder until `close`. Returns the checkpoint to resume from, or nothing."""
        if not in_bucket(self.folder):
            self._lock_folder()
        check_output(self.folder)
        earlier = load_run_info(self.folder)
        if earlier and (self.checkpoint_path.exists() or self.model_path.exists()):
            self._check_same_run(earlier)
        write_whole(self.folder / RUN_NAME, self.info.model_dump_json(indent=2).encode())
        if not self.checkpoint_path.exists():
            return b""
        content = self.checkpoint_path.read_bytes()
        Checkpoint.parse(content, self.checkpoint_path)  # An empty file must not pass for none.
        return content

    def close(self) -> None:
        if self._local_logs:
            self._local_logs.cleanup()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        write_whole(self.checkpoint_path, checkpoint.to_bytes())
        self._send_logs()

    def save_model(self, model: keras.Model) -> None:
        with atomic_path(self.model_path) as path:
            model.save(path)

    def finish(self, position: Position) -> None:
        self._send_logs()
        reached = position.model_dump(exclude={"format_version"})
        info = self.info.model_copy(update={**reached, "finished": True})
        write_whole(self.folder / RUN_NAME, info.model_dump_json(indent=2).encode())
        self.checkpoint_path.unlink(missing_ok=True)

    def _check_same_run(self, earlier: RunInfo) -> None:
        if earlier.records_digest != self.info.records_digest:
            raise FileError(
                self.folder,
                f"holds an unfinished run on other records than {self.info.records} holds now. "
                "Resume it with the records that it began on, or choose another --output.",
            )
        settings = (info.model_dump(mode="json", include=_SETTINGS) for info in (earlier, self.info))
        if changes := list(_differences("", *settings)):
            raise FileError(
                self.folder,
                f"holds an unfinished run with other settings: {'; '.join(changes)}. "
                "Repeat its command to resume it, or choose another --output.",
            )

    def _lock_folder(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FileError(self.folder, "is being trained by another process. Wait, or stop it.") from None
        except OSError:
            pass  # Some network file systems have no locks.

    def _send_logs(self) -> None:
        for name in names_below(self.logs) if self._local_logs else ():
            write_whole(self.folder / _LOGS / name, (self.logs / name).read_bytes())


def _differences(name: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(key, old.get(key), new.get(key))
    elif old != new:
        yield f"{name} was {old}, not {new}"
