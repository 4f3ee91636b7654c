"""What describes a public benchmark, and what its files have in common."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfpointseg.atomic import atomic_path
from tfpointseg.datasets.schema import Schema
from tfpointseg.errors import FileError
from tfpointseg.io import Labels, PointFile

Splits = dict[str, list[Path]]


class BenchmarkScan(PointFile):
    """A scan stored in a benchmark's own way. It has no neighbours.

    Attributes:
        side_files: Patterns for the files that lie beside or above such scans and are no scans of their own.
    """

    side_files: tuple[str, ...] = ("*.txt",)

    @staticmethod
    @abstractmethod
    def recognises(path: Path) -> bool:
        """Whether `path` is such a scan, judged by names alone."""

    def feature_columns(self, wanted: Sequence[str], held: Sequence[str]) -> list[int]:
        for name in wanted:
            if name not in held:
                raise FileError(
                    self.path,
                    f"has no feature '{name}', only {', '.join(held)}. Use a dataset or model without it.",
                )
        return [held.index(name) for name in wanted]


def _write_code_lines(file: PointFile, path: Path, labels: Iterator[Labels]) -> None:
    with atomic_path(path) as partial, partial.open("w", newline="\n") as stream:
        for chunk in labels:
            stream.write("".join(f"{code}\n" for code in np.asarray(chunk.codes).tolist()))


@dataclass(frozen=True)
class Submission:
    """What a benchmark's server wants for each scan.

    Attributes:
        name: The scan's path below the submission's folder.
        write: Writes the scan's codes to a path; by default as text, one a line.
    """

    name: Callable[[PointFile], Path]
    write: Callable[[PointFile, Path, Iterator[Labels]], None] = _write_code_lines


@dataclass(frozen=True)
class Layout:
    """A public benchmark.

    Attributes:
        schema: Its classes and features.
        source: Where to get it.
        tree: The folder structure, as shown to a user who lacks it.
        official_splits: The paths that each split should have below a root. Only `test` may be absent.
        smallest_voxel_size: In metres; finer voxels would leave a model too little context.
        reader: The reader for its scans, if they are not ordinary files.
        narrow: Restricts a file to a split's part of it, where splits share files.
        submission: The form that its server scores, if it has one.
        whole_scenes: The names of its ordinary files that have no neighbours.
    """

    schema: Schema
    source: str
    tree: str
    official_splits: Callable[[Path], Splits]
    smallest_voxel_size: float
    reader: type[BenchmarkScan] | None = None
    narrow: Callable[[PointFile, str], PointFile] | None = None
    submission: Submission | None = None
    whole_scenes: frozenset[str] = frozenset()


def numbered(names: str, first: int) -> dict[str, tuple[int, ...]]:
    """Gives consecutive codes to the comma-separated class names."""
    return {name: (code,) for code, name in enumerate(names.split(", "), first)}
