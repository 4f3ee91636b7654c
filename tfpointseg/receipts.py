"""The record that a labelled copy leaves in its output folder."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tfpointseg.atomic import atomic_path
from tfpointseg.errors import FileError

RECEIPTS = ".tfpointseg"


class Receipt:
    """Says that an output is ours, what it was made from, and any columns that it cannot name itself."""

    def __init__(self, folder: Path, target: Path) -> None:
        self.target = target
        self.path = folder / RECEIPTS / f"{target.relative_to(folder)}.json"

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self._read_if_unchanged().get("columns", ()))

    def is_current(self, made_from: str) -> bool:
        return self._read_if_unchanged().get("made_from") == made_from

    def check_replaceable(self) -> None:
        """Refuses to replace a file that we did not write, or that someone has corrected since."""
        if not self.target.exists() or not self.target.stat().st_size:
            return
        receipt = self._read()
        if receipt is None or receipt.get("stamp", stamp(self.target)) != stamp(self.target):
            cause = (
                "was not written by tfpointseg" if receipt is None else "has changed since it was labelled"
            )
            raise FileError(self.target, f"{cause}. Move it away, or replace it with --overwrite.")

    @contextmanager
    def writing(self, made_from: str, columns: Sequence[str] = ()) -> Iterator[None]:
        self._write({})  # Claims the name first, in case the run is killed just after the output appears.
        yield
        self._write({"made_from": made_from, "stamp": stamp(self.target), "columns": list(columns)})

    def _read_if_unchanged(self) -> dict[str, Any]:
        receipt = self._read()
        return (
            receipt if receipt and self.target.exists() and receipt.get("stamp") == stamp(self.target) else {}
        )

    def _read(self) -> dict[str, Any] | None:
        try:
            return dict(json.loads(self.path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def _write(self, fields: dict[str, object]) -> None:
        with atomic_path(self.path) as path:
            path.write_text(json.dumps(fields))


def recorded_columns(path: Path) -> tuple[str, ...]:
    """The columns of an unchanged labelled copy that has no header; nothing for any other file."""
    path = path.resolve()
    return next(filter(None, (Receipt(folder, path).columns for folder in path.parents)), ())


def stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
