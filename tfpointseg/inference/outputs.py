"""Where labelled copies go, and what they are made from."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from tfpointseg.datasets.finding import absolute, check_local
from tfpointseg.errors import UserError
from tfpointseg.io import PointFile
from tfpointseg.receipts import Receipt, stamp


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
    planned = {file: output / file.output_name(absolute(file.path).relative_to(root)) for file in files}
    check_targets(files, planned)
    return planned


def check_targets(files: Sequence[PointFile], targets: Mapping[PointFile, Path]) -> None:
    """Refuses a target that is one of `files`, or another's target."""
    inputs = {_identity(member) for file in files for member in file.members if member.exists()}
    owners: dict[Path, PointFile] = {}
    for file, target in targets.items():
        check_local(target)
        if target.exists() and _identity(target) in inputs:
            raise UserError(f"{target} is an input, and would be overwritten. Choose another --output.")
        if owners.setdefault(target, file) is not file:
            raise UserError(
                f"{owners[target].path} and {file.path} would both be written to {target}. Rename one."
            )


def fingerprint(settings: object, sources: Sequence[PointFile]) -> str:
    """Changes with the settings, and with the name, size or time of any source."""
    stamps = sorted((member.name, *stamp(member)) for file in sources for member in file.members)
    return hashlib.sha256(repr((settings, stamps)).encode()).hexdigest()


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
