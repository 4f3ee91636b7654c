"""Files that appear whole or not at all."""

import errno
import fcntl
import os
import shutil
import socket
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tfpointseg.errors import FileError
from tfpointseg.paths import in_bucket, move

PARTIAL_PREFIX = ".partial-"
_LOCK = PARTIAL_PREFIX + "lock"
_ATTEMPTS = 100
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Another machine's lock may not show here, so its drafts are left alone for this many seconds.
_ABANDONED_AFTER = 24 * 3600


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a path to write, which replaces `path` only if the block succeeds."""
    with draft_of(path) as draft:
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        move(draft, path)


def write_whole(path: Path, content: bytes) -> None:
    if in_bucket(path):
        path.write_bytes(content)
    else:
        with atomic_path(path) as draft:
            draft.write_bytes(content)


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Yields a path of the same name in a hidden folder beside it, which no other writer shares.

    The folder is removed afterwards, and so are those that killed writers left there. A bucket's drafts
    lie under `TMPDIR`.
    """
    if in_bucket(path):
        path = Path(tempfile.gettempdir(), path.name)
    drafts = path.with_name(f"{PARTIAL_PREFIX}{os.getuid()}")
    draft = drafts / f"{uuid.uuid4().hex}@{socket.gethostname()}" / path.name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_name(PARTIAL_PREFIX + path.name[:200]).unlink(missing_ok=True)  # Version 0.1.0's leftover.
        _clear_abandoned(drafts)
        with _held(draft.parent):
            try:
                yield draft
            except (OSError, RuntimeError):
                # Libraries such as lazrs do not say why a write failed. One more write does.
                with draft.open("ab") as probe:
                    probe.write(bytes(2**20))
                raise
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        folder = str(path.parent).partition(os.sep + PARTIAL_PREFIX)[0]
        raise FileError(
            folder, f"has no room for {path.name} ({error.strerror}). Free some, or write to another disk."
        ) from error
    finally:
        shutil.rmtree(draft.parent, ignore_errors=True)
        with suppress(OSError):
            drafts.rmdir()


@contextmanager
def _held(folder: Path) -> Iterator[None]:
    """Makes `folder`, with a lock that lasts no longer than the block or the process."""
    for _ in range(_ATTEMPTS):  # Other writers make and remove its parent meanwhile.
        with suppress(FileNotFoundError, FileExistsError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            break
    # It gets its name once it is locked, so nobody finds it free.
    with (unnamed := folder / f"{_LOCK}.new").open("wb") as lock:
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(lock, fcntl.LOCK_EX)
        unnamed.rename(folder / _LOCK)
        yield


def _clear_abandoned(drafts: Path) -> None:
    with suppress(FileNotFoundError):
        for folder in drafts.iterdir():
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > _ABANDONED_AFTER:
                    shutil.rmtree(folder)
                elif folder.name.endswith(f"@{socket.gethostname()}"):
                    with (folder / _LOCK).open("r+b") as lock:
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
