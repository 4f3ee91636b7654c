"""The ways in which any file can be unreadable."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tfpointseg.errors import FileError
from tfpointseg.paths import in_bucket


def damaged(path: Path, cause: object) -> FileError:
    return FileError(path, f"is damaged: {cause}. Copy or export it again.")


def check_point_count(path: Path, claimed: int, held: int) -> None:
    if claimed > held:
        raise damaged(path, f"its header claims {claimed:,} points but it holds {held:,}, so it is cut short")
    if claimed < held:
        raise damaged(path, f"its header claims {claimed:,} points but it holds {held:,}")


@contextmanager
def opened(path: Path, start: int = 0) -> Iterator[BinaryIO]:
    """Opens a file that has content, at byte `start`."""
    try:
        stream = remote.reopen() if (remote := in_bucket(path)) else path.open("rb")
    except OSError as error:
        raise FileError(
            path, f"cannot be opened: {error.strerror}. Check the path and its permissions."
        ) from error
    with stream:
        if not stream.peek(1):
            raise damaged(path, "it is empty (0 bytes)")
        stream.seek(start)
        yield stream
