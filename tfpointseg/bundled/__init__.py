"""Trained models that ship with the package. Their names stand wherever a run folder does."""

import os
from pathlib import Path

from tfpointseg.paths import as_path


def names() -> dict[str, Path]:
    """Each bundled model's file."""
    return {file.stem: file for file in sorted(Path(__file__).parent.glob("*.keras"))}


def locate(run: str | os.PathLike[str]) -> Path:
    """The file of the bundled model that `run` names, or else `run` as a path.

    A run of the user's by that name wins, but a mere folder of tiles does not.
    """
    path = as_path(run)
    if path.is_file() or any(path.glob("*.keras")) or (path / "run.json").exists():
        return path
    return names().get(str(run), path)
