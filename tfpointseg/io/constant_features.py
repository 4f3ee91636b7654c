"""Features that hold one value throughout, as a field that the scanner never filled does."""

from collections.abc import Iterable, Sequence

import numpy as np

from tfpointseg.io.fields import RETURNS
from tfpointseg.io.point_file import PointFile

# A smaller cloud is given the benefit of the doubt.
FEWEST_POINTS_TO_JUDGE = 1000
_PROBE_POINTS = 50_000


class Variation:
    """Watches `[n, len(names)]` tables for the features that take two finite values."""

    def __init__(self, names: Sequence[str]) -> None:
        self.constant = list(names)
        self._columns = {name: column for column, name in enumerate(names)}
        self._first: dict[str, float] = {}

    def add(self, table: np.ndarray) -> None:
        self.constant = [name for name in self.constant if not self._varies(name, table)]

    def _varies(self, name: str, table: np.ndarray) -> bool:
        values = table[:, self._columns[name]]
        values = values[np.isfinite(values)]
        return bool(len(values) and (values != self._first.setdefault(name, values[0])).any())


def constant_features(file: PointFile, names: Sequence[str]) -> list[str]:
    """Reads only until each feature has varied."""
    if not names or file.info.points < FEWEST_POINTS_TO_JUDGE:
        return []
    variation = Variation(names)
    for chunk in file.chunks(names, _PROBE_POINTS):
        variation.add(chunk.features)
        if not variation.constant:
            break
    return variation.constant


def unrecorded(constant: Iterable[str]) -> list[str]:
    """The constant features that are surely no measurement. Bare ground and water do give single returns."""
    return [name for name in constant if name not in RETURNS]
