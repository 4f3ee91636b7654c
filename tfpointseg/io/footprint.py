"""Where a cloud lies, leaving out far strays."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

# Of the points, on each side.
_MOST_STRAYS = 0.01


def measure_footprint(arrays: Iterable[np.ndarray]) -> np.ndarray | None:
    """The horizontal `[2, 2]` box, in whole metres, of some `[n, 3]` arrays; None without a finite point.

    Strays are a few points beyond an empty strip. So the thin fringe of a scan from a tripod stays inside.
    """
    strips: list[Counter[float]] = [Counter(), Counter()]
    for xyz in arrays:
        for counts, values in zip(strips, xyz.T, strict=False):
            metres, points = np.unique(np.floor(values[np.isfinite(values)]), return_counts=True)
            counts.update(dict(zip(metres.tolist(), points.tolist(), strict=True)))
    return np.transpose([_span(counts) for counts in strips]) if all(strips) else None


def _span(strips: Counter[float]) -> tuple[float, float]:
    metres, points = np.transpose(sorted(strips.items()))
    runs = np.cumsum(np.diff(metres, prepend=metres[0]) > 1)
    shares = np.cumsum(points) / points.sum()
    first, last = runs[np.searchsorted(shares, [_MOST_STRAYS, 1 - _MOST_STRAYS])]
    return metres[runs == first][0], metres[runs == last][-1] + 1
