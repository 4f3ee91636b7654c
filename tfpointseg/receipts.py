"""The record that a labelled copy leaves in its output folder."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from tfpointseg.atomic import draft_of, write_whole
from tfpointseg.errors import FileError
from tfpointseg.paths import in_bucket, move

RECEIPTS = ".tfpointseg"
_EARLIER_VERSIONS = 3

Version = dict[str, Any]


class EditedError(Exception):
    """Someone has changed an output since it was labelled, so it must be kept."""


class Receipt:
    """Says that an output is ours, what it was made from, and any columns that it cannot name itself.

    A receipt is written just before its output appears, and still lists the versions before. So it is true
    wherever a run stops.
    """

    def __init__(self, folder: Path, target: Path) -> None:
        self.target = target
        self.path = folder / RECEIPTS / f"{target.relative_to(folder)}.json"

    @cached_property
    def version(self) -> Version:
        """What the receipt says of the output as it is now; nothing if that is not what was written."""
        with suppress(OSError):
            now, versions = stamp(self.target), self._read()
            for version in versions:
                if version.get("stamp") == now:
                    return version
            # A copied file has another time.
            if alike := [it for it in versions if "sha256" in it and it["stamp"][0] == now[0]]:
                digest = _digest(self.target)
                return next((it | {"stamp": now} for it in alike if it["sha256"] == digest), {})
        return {}

    def is_current(self, fingerprint: str) -> bool:
        return fingerprint in self.version.get("fingerprints", ())

    def check_replaceable(self) -> None:
        """Raises `FileError` for a file that we did not write, and `EditedError` for a corrected one."""
        if self.version or not self.target.exists() or not self.target.stat().st_size:
            return
        if self._read():
            raise EditedError
        raise FileError(
            self.target, "was not written by tfpointseg. Move it away, or replace it with --overwrite."
        )

    def renew(self, fingerprints: Sequence[str]) -> None:
        """Notes an unchanged output's present time and fingerprints, which only speeds up the next run."""
        renewed = self.version | {"fingerprints": list(fingerprints)}
        if self.version and renewed not in self._read():
            with suppress(OSError, FileError):
                self._add(renewed)

    @contextmanager
    def writing(self, fingerprints: Sequence[str], columns: Sequence[str], overwrite: bool) -> Iterator[Path]:
        """Yields a path to write. If the block succeeds, it becomes the output, with any file beside it."""
        with draft_of(self.target) as draft:
            yield draft
            version: Version = {"stamp": stamp(draft), "sha256": _digest(draft), "columns": list(columns)}
            vars(self).pop("version", None)  # Hours may have passed since the run looked.
            if not overwrite:
                self.check_replaceable()
            version["fingerprints"] = list(fingerprints)
            self._add(version)
            for companion in draft.parent.iterdir():
                if companion != draft and not companion.name.startswith("."):
                    move(companion, self.target.with_name(companion.name))
            move(draft, self.target)
            if in_bucket(self.target):  # An object gets its stamp only as it arrives.
                self._add(version | {"stamp": stamp(self.target)})
            del self.version

    def _read(self) -> list[Version]:
        """The versions, newest first."""
        try:
            newest = dict(json.loads(self.path.read_bytes()))
            return [newest, *map(dict, newest.pop("earlier", ()))]
        except (OSError, ValueError, TypeError):
            return []

    def _add(self, version: Version) -> None:
        earlier = self._read()[:_EARLIER_VERSIONS]
        # However many writes have failed, the version on disk stays listed.
        if self.version and self.version not in earlier:
            earlier.append(self.version)
        write_whole(self.path, json.dumps(version | {"earlier": earlier}).encode())


def recorded_columns(path: Path) -> tuple[str, ...]:
    """The columns of an unchanged labelled copy that has no header; nothing for any other file."""
    path = path.resolve()
    found = (Receipt(folder, path).version.get("columns") for folder in path.parents)
    return tuple(next(filter(None, found), ()))


def stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
