"""Where labelled copies go, and the receipts that let a rerun skip them."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tfpointseg.atomic import atomic_path
from tfpointseg.datasets.finding import absolute
from tfpointseg.errors import FileError, UserError
from tfpointseg.io import PointFile

RECEIPTS = ".tfpointseg"


def without_earlier_outputs(
    files: Sequence[PointFile], paths: Sequence[Path], output: Path
) -> list[PointFile]:
    """An output folder inside an input folder must not feed the next run."""
    output = output.resolve()
    if any(path.resolve().is_relative_to(output) for path in paths):
        return list(files)

    def is_output(path: Path) -> bool:
        return path.is_relative_to(output) and Receipt(output, path).path.exists()

    return [file for file in files if not is_output(file.path.resolve())]


def plan_outputs(files: Sequence[PointFile], paths: Sequence[Path], output: Path) -> dict[PointFile, Path]:
    """Mirrors the paths below the inputs' common parent, refusing any that would hit an input or another."""
    scenes = {absolute(file.path) for file in files}
    folders = [path if path.is_dir() and path not in scenes else path.parent for path in map(absolute, paths)]
    root = Path(os.path.commonpath([*folders, *(scene.parent for scene in scenes)]))
    inputs = {_identity(member) for file in files for member in file.members if member.exists()}

    planned: dict[PointFile, Path] = {}
    owners: dict[Path, PointFile] = {}
    for file in files:
        target = output / file.output_name(absolute(file.path).relative_to(root))
        if target.exists() and _identity(target) in inputs:
            raise UserError(f"{target} is an input, and would be overwritten. Choose another --output.")
        if owners.setdefault(target, file) is not file:
            raise UserError(
                f"{owners[target].path} and {file.path} would both be written to {target}. Rename one."
            )
        planned[file] = target
    return planned


def fingerprint(settings: object, sources: Sequence[PointFile]) -> str:
    """Changes with the settings, and with the name, size or time of any source."""
    stamps = sorted((member.name, *_stamp(member)) for file in sources for member in file.members)
    return hashlib.sha256(repr((settings, stamps)).encode()).hexdigest()


class Receipt:
    """Says that an output is ours, and what it was made from."""

    def __init__(self, folder: Path, target: Path) -> None:
        self.target = target
        self.path = folder / RECEIPTS / f"{target.relative_to(folder)}.json"

    def is_current(self, made_from: str) -> bool:
        return self.target.exists() and self._read() == {"made_from": made_from, "stamp": _stamp(self.target)}

    def check_replaceable(self) -> None:
        """Refuses to replace a file that we did not write, or that someone has corrected since."""
        if not self.target.exists() or not self.target.stat().st_size:
            return
        receipt = self._read()
        if receipt is None or receipt.get("stamp", _stamp(self.target)) != _stamp(self.target):
            cause = (
                "was not written by tfpointseg" if receipt is None else "has changed since it was labelled"
            )
            raise FileError(self.target, f"{cause}. Move it away, or replace it with --overwrite.")

    @contextmanager
    def writing(self, made_from: str) -> Iterator[None]:
        self._write({})  # Claims the name first, in case the run is killed just after the output appears.
        yield
        self._write({"made_from": made_from, "stamp": _stamp(self.target)})

    def _read(self) -> dict[str, object] | None:
        try:
            return dict(json.loads(self.path.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def _write(self, fields: dict[str, object]) -> None:
        with atomic_path(self.path) as path:
            path.write_text(json.dumps(fields))


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
