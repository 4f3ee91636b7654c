"""Paths on this machine and addresses in buckets, as one kind of thing.

An address becomes a `buckets.BucketPath`, which has the methods of `Path` and is annotated as one. The
functions here cover what the two do differently. A local path imports no cloud library.
"""

import io
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

if TYPE_CHECKING:
    from tfpointseg.buckets import BucketPath

# `Path` leaves one slash of the two.
_ADDRESS = re.compile(r"([a-z][a-z0-9+.-]+):/+(.*)", re.DOTALL)

listings: ContextVar[dict[str, Any] | None] = ContextVar("listings", default=None)


def as_path(name: str | os.PathLike[str]) -> Path:
    text = os.fspath(name) if isinstance(name, os.PathLike) else str(name)
    if not (address := _ADDRESS.fullmatch(text)):
        return Path(text)
    if address[1] == "file":
        return Path("/", address[2])
    from tfpointseg.buckets import bucket_path

    return cast(Path, bucket_path(*address.groups()))


def absolute(name: str | os.PathLike[str]) -> Path:
    """Unlike `Path.resolve`, keeps the names of links, which outputs are named after."""
    path = as_path(name)
    return path if in_bucket(path) else Path(os.path.normpath(path.expanduser().absolute()))


def in_bucket(path: Path) -> "BucketPath | None":
    return None if isinstance(path, Path) else path


def is_within(path: Path, folder: Path) -> bool:
    """`Path.is_relative_to`, for two that may lie on different file systems."""
    return path.parts[: len(folder.parts)] == folder.parts


def shared_parts(paths: Iterable[Path]) -> list[str]:
    """The leading parts that all have in common; none if they lie in different buckets."""
    columns = zip(*(path.parts for path in paths), strict=False)
    return [names[0] for names in takewhile(lambda names: len(set(names)) == 1, columns)]


def identity(path: Path) -> object:
    """The same for all names of one file. None for a local file that does not exist."""
    if in_bucket(path):
        return path
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


@contextmanager
def listing_once() -> Iterator[None]:
    """For a block that asks about many files: each folder of a bucket is listed once, and that answers."""
    outer = listings.get()
    token = listings.set({} if outer is None else outer)
    try:
        yield
    finally:
        listings.reset(token)


@contextmanager
def creating(path: Path) -> Iterator[BinaryIO]:
    """Writes a new file, and any folder that it needs. One in a bucket is held in memory until the end."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with io.BytesIO() if in_bucket(path) else path.open("wb") as file:
        yield file
        if isinstance(file, io.BytesIO):
            path.write_bytes(file.getvalue())


def read_range(path: Path, start: int, size: int) -> bytes:
    if remote := in_bucket(path):
        return remote.read_range(start, size)
    with path.open("rb") as file:
        file.seek(start)
        return file.read(size)


def copy_file(path: Path, local: Path) -> None:
    if remote := in_bucket(path):
        remote.download(local)
    else:
        shutil.copyfile(path, local)


def move(path: Path, target: Path) -> None:
    """Replaces `target` in one step. A local file that goes to a bucket is left for its owner to remove."""
    if (remote := in_bucket(target)) and not in_bucket(path):
        remote.upload(path)
    else:
        path.replace(target)


def names_below(folder: Path) -> list[str]:
    """The files at any depth, relative to `folder`."""
    if remote := in_bucket(folder):
        return sorted(remote.names_below())
    return sorted(
        str(Path(parent, name).relative_to(folder)) for parent, _, names in os.walk(folder) for name in names
    )


def remove_folder(folder: Path) -> None:
    if remote := in_bucket(folder):
        remote.remove_all()
    else:
        shutil.rmtree(folder, ignore_errors=True)  # Stopped workers may still be writing.
