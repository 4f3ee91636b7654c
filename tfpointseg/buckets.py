"""Objects in S3 and Google Cloud Storage, through fsspec."""

import errno
import io
import os
import posixpath
import zlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import fsspec
from upath.extensions import ProxyUPath

from tfpointseg.errors import FileError, UserError
from tfpointseg.paths import as_path, listings

_EXTRA_OF_SCHEME = {"s3": "s3", "gs": "gcs"}
_PARALLEL_REQUESTS = 16
_ONE_STEP_UPLOAD = 50 * 2**20
# A first request is enough for a header. Those that follow on grow, since each costs a round trip.
_FIRST_BLOCK, _LARGEST_BLOCK, _GROWTH = 2**14, 2**23, 8

Info = dict[str, Any]


class BucketError(UserError):
    """The store fails. That stops a run: going on without a sound file would change its neighbours."""


class Status(NamedTuple):
    """An object's time has only whole seconds, so a hash of its version's tag stands in for both times."""

    st_size: int
    st_mtime_ns: int
    st_ctime_ns: int


def bucket_path(scheme: str, name: str) -> "BucketPath":
    bucket, _, key = name.partition("/")
    if scheme not in _EXTRA_OF_SCHEME or not bucket:
        raise FileError(f"{scheme}://{name}", "cannot be reached. Give a path, s3://BUCKET or gs://BUCKET.")
    return BucketPath(f"{scheme}://{bucket}{posixpath.normpath('/' + key.lstrip('/'))}")


@cache
def _file_system(scheme: str, _process: int) -> fsspec.AbstractFileSystem:
    try:
        # Other machines write too, and fsspec would keep a listing for ever.
        return fsspec.filesystem(scheme, use_listings_cache=False)
    except ImportError as error:
        extra = _EXTRA_OF_SCHEME[scheme]
        raise BucketError(f'{scheme}:// needs a client. Run `pip install "tfpointseg[{extra}]"`.') from error


class BucketPath(ProxyUPath):
    """A `UPath` that acts as a local path does.

    A plain one takes a failed request for a missing file, reads names as patterns, and makes buckets.
    """

    _status: Status | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return as_path, (str(self),)

    def __hash__(self) -> int:
        return hash(str(self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BucketPath) and str(self) == str(other)

    def __lt__(self, other: Any) -> bool:
        return self.parts < other.parts

    def __gt__(self, other: Any) -> bool:
        return self.parts > other.parts

    @property
    def parts(self) -> tuple[str, ...]:
        bucket, *names = self._key.split("/")
        return f"{self.protocol}://{bucket}", *names

    def relative_to(self, other: Any) -> Path:  # type: ignore[override]
        return Path(*self.parts).relative_to(Path(*other.parts))

    def match(self, pattern: str) -> bool:  # type: ignore[override]
        return Path(*self.parts).match(pattern)

    def stat(self) -> Status:  # type: ignore[override]
        if not (info := self._info()):
            raise self._missing()
        version = zlib.crc32(str(info.get("ETag") or info.get("generation")).encode())
        self._status = Status(int(info["size"]), version, version)
        return self._status

    def exists(self) -> bool:  # type: ignore[override]
        return bool(self._info())

    def is_file(self) -> bool:  # type: ignore[override]
        return self._info().get("type") == "file"

    def is_dir(self) -> bool:  # type: ignore[override]
        return self._info().get("type") == "directory"

    def iterdir(self) -> Iterator[Self]:
        return (self / name for name in self._listing())

    def glob(self, pattern: str) -> Iterator[Self]:  # type: ignore[override]
        """As in a shell, a wildcard matches no hidden name, and `**` any number of folders."""
        first, _, rest = pattern.partition("/")
        if not pattern:
            yield from [self] if self.exists() else []
        elif not set(first) & set("*?["):
            yield from (self.parent if first == ".." else self if first in ("", ".") else self / first).glob(
                rest
            )
        else:
            if first == "**":
                yield from self.glob(rest)
            for name, info in self._listing().items():
                if not fnmatchcase(name, first) or (name.startswith(".") and not first.startswith(".")):
                    continue
                if not rest:
                    yield self / name
                elif info["type"] == "directory":
                    yield from (self / name).glob(pattern if first == "**" else rest)

    def names_below(self) -> list[str]:
        with suppress(FileNotFoundError):
            names = (name.removeprefix(self._key) for name in self._request("find"))
            # Consoles mark a folder with an empty object whose name ends in a slash.
            return [name[1:] for name in names if name.startswith("/") and not name.endswith("/")]
        return []

    def open(self, mode: str) -> io.BufferedReader:  # type: ignore[override]
        assert mode == "rb", "An object is written whole."
        return io.BufferedReader(_RangeReader(self, self.stat()))

    def reopen(self) -> io.BufferedReader:
        """Opens it as this very path last saw it, which spares a request. Readers open a scan many times."""
        return io.BufferedReader(_RangeReader(self, self._status or self.stat()))

    def read_bytes(self) -> bytes:
        return self._request("cat_file", max_concurrency=1)  # More would first ask for the size.

    def read_range(self, start: int, size: int) -> bytes:
        return self._request("cat_file", start=start, end=start + size) if size else b""

    def download(self, local: Path) -> None:
        self._request("get_file", str(local))

    def write_bytes(self, data: bytes) -> int:
        # gcsfs's one-step upload puts a bare line feed after the data, so a last carriage return is lost.
        options = {"chunksize": len(data)} if self.protocol == "gs" and data.endswith(b"\r") else {}
        self._write("pipe_file", self._key, data, **options)
        return len(data)

    def upload(self, local: Path) -> None:
        if local.stat().st_size < _ONE_STEP_UPLOAD:
            self.write_bytes(local.read_bytes())
        else:
            self._write("put_file", str(local), self._key)

    def replace(self, target: Self) -> Self:  # type: ignore[override]
        self._request("cp_file", target._key)
        target._status = None
        self.unlink()
        return target

    def unlink(self, missing_ok: bool = True) -> None:
        self._status = None
        with suppress(FileNotFoundError):
            self._request("rm_file")

    def remove_all(self) -> None:
        with ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool:
            list(pool.map(lambda name: (self / name).unlink(), self.names_below()))

    def mkdir(self, *_: Any, **__: Any) -> None:
        """A folder exists as long as it holds an object."""

    rmdir = mkdir

    @property
    def _key(self) -> str:
        return self.path.rstrip("/")

    def _info(self) -> Info:
        """Empty if nothing has this name."""
        known, parent = listings.get(), self.parent
        if known is not None and len(self.parts) > 1:
            if known.get(str(parent.parent), {}).get(parent.name, {}).get("type") == "file":
                return {}
            with suppress(BucketError):  # Credentials may reach a folder, but not the one above it.
                return parent._listing().get(self.name, {})
        with suppress(FileNotFoundError):
            return self._request("info")
        return {}

    def _listing(self) -> dict[str, Info]:
        known = {} if (shared := listings.get()) is None else shared
        if str(self) not in known:
            entries = []
            with suppress(FileNotFoundError):
                entries = self._request("ls", detail=True)
            below = {info["name"].rstrip("/").removeprefix(self._key): info for info in entries}
            known[str(self)] = {name[1:]: info for name, info in below.items() if name.startswith("/")}
        return known[str(self)]

    def _request(self, method: str, *arguments: Any, **options: Any) -> Any:
        return self._call(method, self._key, *arguments, **options)

    def _write(self, method: str, *arguments: Any, **options: Any) -> None:
        self._status = None
        try:
            self._call(method, *arguments, **options)
        except FileNotFoundError as error:
            raise BucketError(f"{self}: its bucket does not exist. Make it, or check the address.") from error
        (listings.get() or {}).pop(str(self.parent), None)

    def _call(self, method: str, *arguments: Any, **options: Any) -> Any:
        try:
            return getattr(_file_system(self.protocol, os.getpid()), method)(*arguments, **options)
        except FileNotFoundError as error:
            raise self._missing() from error
        except BucketError:
            raise
        except Exception as error:  # The clients have retried by now, and their errors share no class.
            raise BucketError(
                f"{self}: the request failed ({error or type(error).__name__}). "
                "Check the credentials, their rights and the connection."
            ) from error

    def _missing(self) -> FileNotFoundError:
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self))


@lru_cache(maxsize=64)
def _remembered_range(path: BucketPath, _version: Status, start: int, size: int) -> bytes:
    """Readers open a file several times, and each time begin with its header."""
    return path.read_range(start, size)


class _RangeReader(io.RawIOBase):
    """fsspec's files read ahead by one fixed size: too much for a header, or too little for a scan."""

    def __init__(self, path: BucketPath, status: Status) -> None:
        self._path, self._status = path, status
        self._size = self._status.st_size
        self._position = 0
        # The latest blocks with their starts, as a header's reader goes to and fro between a file's ends.
        self._blocks: deque[tuple[int, bytes]] = deque([(0, b"")], maxlen=3)
        self._failure: BucketError | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        held = [(start, it) for start, it in self._blocks if start <= self._position < start + len(it)]
        start, block = held[0] if held else self._fetch(len(buffer))
        part = memoryview(block)[self._position - start :][: len(buffer)]
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)

    def _fetch(self, least: int) -> tuple[int, bytes]:
        start, block = self._blocks[-1]
        grown = min(_GROWTH * len(block), _LARGEST_BLOCK) if self._position == start + len(block) else 0
        size = min(max(least, grown, _FIRST_BLOCK), self._size - self._position)
        try:
            read = _remembered_range if size <= _FIRST_BLOCK * _GROWTH else _remembered_range.__wrapped__
            self._blocks.append((self._position, read(self._path, self._status, self._position, size)))
        except BucketError as error:
            self._failure = error
            raise
        return self._blocks[-1]

    def close(self) -> None:
        super().close()
        # Decoders turn whatever a read raises into an error of their own, which would blame the file.
        if failure := self._failure:
            self._failure = None
            raise failure
