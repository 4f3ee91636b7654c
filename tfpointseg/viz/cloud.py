"""The points of a picture, from arrays or from files, thinned to a bounded number."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from tfpointseg.errors import FileError, UserError
from tfpointseg.io import PointFile
from tfpointseg.io.field_file import MISSING_CODE

_SAME_POINT_TOLERANCE = 0.02  # metres; formats round coordinates differently


@dataclass
class Cloud:
    """Finite points `[n, 3]` with, optionally, predicted codes, true codes and confidence, each `[n]`."""

    xyz: np.ndarray
    labels: np.ndarray | None = None
    truth: np.ndarray | None = None
    confidence: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.xyz.ndim != 2 or self.xyz.shape[1] != 3:
            raise UserError(f"Points should have the shape [n, 3], not {list(self.xyz.shape)}.")
        for name, values in self.fields().items():
            if name != "xyz" and values.shape != (len(self),):
                raise UserError(f"`{name}` should have the shape [{len(self)}], not {list(values.shape)}.")
        for name, codes in self.codes().items():
            if not _are_whole(codes):
                raise UserError(f"The {name} should hold class codes, which are whole numbers.")

    def __len__(self) -> int:
        return len(self.xyz)

    def codes(self) -> dict[str, np.ndarray]:
        """The `prediction` and the `truth`, as far as the cloud has them."""
        both = {"prediction": self.labels, "truth": self.truth}
        return {name: codes for name, codes in both.items() if codes is not None}

    def fields(self) -> dict[str, np.ndarray]:
        return {name: values for name, values in vars(self).items() if values is not None}

    def thinned(self, share: float, rng: np.random.Generator) -> "Cloud":
        """A random `share` of the points, without those that are not finite."""
        rows = np.flatnonzero(rng.random(len(self)) < share)
        return self[rows[np.isfinite(self.xyz[rows]).all(axis=1)]]

    def __getitem__(self, rows: np.ndarray) -> "Cloud":
        return Cloud(**{name: values[rows] for name, values in self.fields().items()})


def _are_whole(values: np.ndarray) -> bool:
    if values.dtype.kind == "f":
        return bool((np.isfinite(values) & (values == values.round())).all())
    return values.dtype.kind in "biu"


def read_parts(files: Sequence[PointFile], truths: Sequence[PointFile]) -> Iterator[tuple[PointFile, Cloud]]:
    """Each chunk of each file. `truths`, if any, hold the same points in the same order."""
    for truth in truths:
        if truth.info.points and not truth.info.has_labels:
            raise FileError(truth.path, "holds no classes, so it cannot be the truth.")
    for file, true in zip(files, truths or repeat(None), strict=False):
        if file.info.points:
            yield from ((file, part) for part in _read_parts(file, true))


def gathered(parts: Iterable[Cloud], most_points: int) -> Cloud:
    """Up to about `most_points` of the parts, picked evenly at random in bounded memory."""
    rng, share = np.random.default_rng(0), 1.0
    kept: list[Cloud] = []
    for part in parts:
        kept.append(part.thinned(share, rng))
        if sum(map(len, kept)) > 2 * most_points:
            kept, share = [_joined(kept).thinned(0.5, rng)], share / 2
    cloud = _joined(kept)
    return cloud.thinned(most_points / len(cloud), rng) if len(cloud) > most_points else cloud


def _joined(parts: Sequence[Cloud]) -> Cloud:
    """A confidence is kept only if all parts have one."""
    if not (parts := [part for part in parts if len(part)]):
        return Cloud(np.empty((0, 3)))
    if any(part.labels is not None for part in parts):
        parts = [
            replace(it, labels=np.full(len(it), MISSING_CODE)) if it.labels is None else it for it in parts
        ]
    names = [name for name in parts[0].fields() if all(name in part.fields() for part in parts)]
    return Cloud(**{name: np.concatenate([part.fields()[name] for part in parts]) for name in names})


def _read_parts(file: PointFile, truth: PointFile | None) -> Iterator[Cloud]:
    problem = f"does not hold the points of {file.path} in the same order. Give the file that was labelled."
    if truth and truth.info.points != file.info.points:
        raise FileError(truth.path, problem)
    # `predict` numbers its field where the name is taken.
    features = [name for name in file.info.features if re.fullmatch(r"confidence(_\d+)?", name)][-1:]
    for chunk, true in zip(file.chunks(features), truth.chunks() if truth else repeat(None), strict=False):
        if truth and true and not np.allclose(chunk.xyz, true.xyz, 0, _SAME_POINT_TOLERANCE, equal_nan=True):
            raise FileError(truth.path, problem)
        codes = chunk.codes if file.info.has_labels else None
        yield Cloud(
            chunk.xyz, codes, true.codes if true else None, chunk.features[:, 0] if features else None
        )
