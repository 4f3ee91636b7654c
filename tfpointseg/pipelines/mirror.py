"""Lets code that takes local paths work on remote files.

Readers seek, and finding a dataset's files walks folders. So a remote file gets a local stand-in: at first a
placeholder with its name, size and time, and its content only on the machine that reads it.
"""

import io
import os
import pickle
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from apache_beam.io.filesystems import FileSystems

from tfpointseg.datasets.finding import absolute
from tfpointseg.datasets.side_files import START_BYTES, TEXT_SUFFIXES
from tfpointseg.errors import FileError, UserError
from tfpointseg.io import PointFile
from tfpointseg.pipelines import storage


class PackedFile(NamedTuple):
    """A `PointFile` on its way to a worker, with addresses in place of its paths."""

    address: str
    members: list[str]
    pickled: bytes


@dataclass(frozen=True)
class Mirror:
    """Keeps `scheme://name` at `root/scheme/name`. Local paths pass through every method untouched."""

    root: Path

    def path(self, address: str) -> Path:
        if not storage.is_remote(address):
            return absolute(address)
        scheme, name = storage.resolve(address).split("://", 1)
        path = absolute(f"{self.root}/{scheme}/{name}")
        if not path.is_relative_to(self.root / scheme):
            raise FileError(address, "leads out of its file system. Take `..` out of the name.")
        return path

    def restore(self, text: object) -> str:
        """Turns the stand-ins' paths in a path or a message back into addresses."""
        return re.sub(rf"{re.escape(str(self.root))}/([^/]+)/", r"\1://", str(text))

    def add(self, prefix: str, comparable: bool = False, scans: bool = False) -> list[Path]:
        """Makes placeholders for the remote files whose addresses start with `prefix`.

        Args:
            prefix: The start of an address.
            comparable: Whether placeholders should be equal where their files are. It costs a request a file.
            scans: Whether those of text should start as their files do, which tells a scan from a readme.
        """
        if not storage.is_remote(prefix):
            return []
        self.path(prefix)
        files = storage.files_starting_with(prefix)
        for file in files:
            path = self.path(file.path)
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as placeholder:
                    if scans and path.suffix.lower() in TEXT_SUFFIXES:
                        with storage.open_to_read(file.path) as remote:
                            placeholder.write(remote.read(START_BYTES))
                    if comparable:
                        placeholder.write(str(FileSystems.checksum(file.path)).encode())
                    placeholder.truncate(file.size_in_bytes)  # Sparse, so it takes no room.
                os.utime(path, (file.last_updated_in_seconds,) * 2)
        return [self.path(file.path) for file in files]

    def add_scans(self, pattern: str, comparable: bool = False) -> None:
        """`add` for a file, folder or glob pattern, and the label files that benchmarks keep beside it."""
        if storage.is_remote(pattern):
            start = re.split(r"[*?\[]|(?<=/)velodyne\b", pattern)[0]
            self.add(re.sub(r"(://.+/[^/]+)\.\w*$", r"\1", start), comparable, scans=True)

    def fetch(self, address: str) -> Path:
        path = self.path(address)
        if storage.is_remote(address):
            if not FileSystems.exists(address):
                raise FileError(address, "does not exist. Check the address.")
            storage.download(address, path)
        return path

    def discard(self, path: Path) -> None:
        """Frees the room that a stand-in takes."""
        if path.is_relative_to(self.root):
            path.unlink()

    def send(self, path: Path, scratch: str) -> None:
        """Atomically replaces the remote file by its stand-in, which then takes the remote file's time."""
        address = self.restore(path)
        if storage.is_remote(address):
            draft = storage.unique_name(scratch)
            storage.upload(path, draft)
            storage.move(draft, address)
            os.utime(path, (FileSystems.last_updated(address),) * 2)

    def pack(self, file: PointFile) -> PackedFile:
        stream = io.BytesIO()
        _Packer(stream, self).dump(file)
        return PackedFile(self.restore(file.path), list(map(self.restore, file.members)), stream.getvalue())

    def unpack(self, packed: PackedFile) -> PointFile:
        """The file, ready to read."""
        for member in packed.members:
            self.fetch(member)
        return _Unpacker(io.BytesIO(packed.pickled), self).load()


@contextmanager
def mirrored() -> Iterator[Mirror]:
    """A mirror under `TMPDIR`. Errors that leave the block name addresses, not stand-ins."""
    with tempfile.TemporaryDirectory(prefix="tfpointseg-") as root:
        mirror = Mirror(Path(root))
        try:
            yield mirror
        except UserError as error:
            if root not in str(error):
                raise
            raise type(error)(*map(mirror.restore, error.args)) from None


class _Packer(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, mirror: Mirror) -> None:
        super().__init__(stream)
        self._mirror = mirror

    def persistent_id(self, value: object) -> str | None:
        return self._mirror.restore(value) if isinstance(value, Path) else None


class _Unpacker(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, mirror: Mirror) -> None:
        super().__init__(stream)
        self._mirror = mirror

    def persistent_load(self, address: str) -> Path:
        return self._mirror.path(address)
