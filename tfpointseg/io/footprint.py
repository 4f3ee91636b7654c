"""Where a cloud lies, leaving out far strays, and whether it repeats the points of another."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tfpointseg.io.hashing import hash_columns

# Of the points, on each side.
_MOST_STRAYS = 0.01
_SAMPLE_POINTS = 2_048
_STEPS_PER_METRE = 10_000


class Footprint(NamedTuple):
    """What tells a file's place among others.

    Attributes:
        box: The horizontal `[2, 2]` bounds without far strays.
        sample: `[n, 3]`, the points of lowest hash, ascending. Two files thus sample the same shared points.
    """

    box: np.ndarray
    sample: np.ndarray

    def repeats(self, other: "Footprint") -> bool:
        """Whether, where the boxes overlap, most points of each file are in the other too."""
        low, high = np.maximum(self.box[0], other.box[0]), np.minimum(self.box[1], other.box[1])
        hashes = [_hashes(it.sample) for it in (self, other)]
        last = min(it[-1] for it in hashes)
        ours, theirs = (
            own[(own <= last) & ((xyz[:, :2] >= low) & (xyz[:, :2] <= high)).all(axis=1)]
            for own, xyz in zip(hashes, (self.sample, other.sample), strict=True)
        )
        return 2 * len(np.intersect1d(ours, theirs, assume_unique=True)) > max(len(ours), len(theirs))


def measure_footprint(arrays: Iterable[np.ndarray], bounds: np.ndarray) -> Footprint | None:
    """From a file's `[n, 3]` arrays and its header's bounds; None without a finite point.

    Strays are a few points beyond an empty strip. So the thin fringe of a scan from a tripod stays inside.
    """
    strips: list[Counter[float]] = [Counter(), Counter()]
    sample = np.empty((0, 3))
    for array in arrays:
        xyz = array if np.isfinite(array).all() else array[np.isfinite(array).all(axis=1)]
        for counts, values in zip(strips, xyz.T, strict=False):
            metres, points = np.unique(np.floor(values), return_counts=True)
            counts.update(dict(zip(metres.tolist(), points.tolist(), strict=True)))
        sample = _lowest(np.concatenate([sample, _lowest(xyz)]))
    if not len(sample):
        return None
    return Footprint(np.transpose([_span(counts) for counts in strips]).clip(*bounds[:, :2]), sample)


def _hashes(xyz: np.ndarray) -> np.ndarray:
    # Rounding hides the last bits, which follow a file's scale and offset.
    with np.errstate(invalid="ignore", over="ignore"):
        return hash_columns(*np.rint(xyz * _STEPS_PER_METRE).astype(np.int64).T)


def _lowest(xyz: np.ndarray) -> np.ndarray:
    hashes = _hashes(xyz)
    rows = np.arange(len(xyz))
    if len(xyz) > _SAMPLE_POINTS:
        rows = rows[hashes <= np.partition(hashes, _SAMPLE_POINTS - 1)[_SAMPLE_POINTS - 1]]
    return xyz[rows[np.unique(hashes[rows], return_index=True)[1]]]


def _span(strips: Counter[float]) -> tuple[float, float]:
    metres, points = np.transpose(sorted(strips.items()))
    runs = np.cumsum(np.diff(metres, prepend=metres[0]) > 1)
    shares = np.cumsum(points) / points.sum()
    first, last = runs[np.searchsorted(shares, [_MOST_STRAYS, 1 - _MOST_STRAYS])]
    return metres[runs == first][0], metres[runs == last][-1] + 1
