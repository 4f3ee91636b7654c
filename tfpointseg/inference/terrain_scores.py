"""How far the terrain through the predicted ground lies from that through the true ground."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfpointseg.terrain import CELL, Ground, Terrain

# Metres.
TOLERANCE = 0.5


@dataclass
class TerrainErrors:
    """Sums over one scan.

    Attributes:
        points: `[2, 2]` counts, by whether a point is ground and whether it was called so.
        cells: Those that hold a scored point and have a true height.
        measured: Those of them that have a predicted height too. The others count as off.
        worst: The `x`, `y` and signed `error` of the cell that is furthest off.
    """

    points: np.ndarray
    cells: int = 0
    off: int = 0
    measured: int = 0
    squares: float = 0.0
    worst: dict[str, float] | None = None


class TerrainTally:
    """Gathers a scan chunk by chunk, in memory that follows its area."""

    def __init__(self) -> None:
        self._points = np.zeros((2, 2), np.int64)
        self._parts: list[list[Ground]] = [[Ground.of(np.empty((0, 3)))] for _ in range(3)]

    def add(self, xyz: np.ndarray, ground: np.ndarray, called: np.ndarray) -> None:
        """Takes scored points, whether each is ground, and whether it was called so."""
        self._points += np.bincount(2 * ground + called, minlength=4).reshape(2, 2)
        for parts, rows in zip(self._parts, (ground, called, ~ground), strict=True):
            parts.append(Ground.of(xyz.compress(rows, axis=0)))
            if sum(map(len, parts)) > 2 * len(parts[0]):
                parts[:] = [Ground.merged(parts)]

    def errors(self) -> TerrainErrors:
        true, called, rest = map(Ground.merged, self._parts)
        centres = (Ground.merged([true, rest]).cells + 0.5) * CELL
        reference = Terrain(true).heights(centres)
        known = np.isfinite(reference)
        centres = centres[known]
        errors = Terrain(called).heights(centres) - reference[known]
        sizes, worst = np.abs(errors), None
        if measured := int(np.isfinite(errors).sum()):
            at = np.nanargmax(sizes)
            worst = {"x": float(centres[at, 0]), "y": float(centres[at, 1]), "error": float(errors[at])}
        off = int(np.count_nonzero(~(sizes <= TOLERANCE)))
        return TerrainErrors(self._points, len(errors), off, measured, float(np.nansum(errors**2)), worst)


def terrain_scores(scans: Sequence[TerrainErrors]) -> dict[str, Any]:
    """The `terrain` of a report. Types I and II are those of the ISPRS filter test."""
    rest, ground = np.sum([scan.points for scan in scans], axis=0).tolist()
    cells, measured = sum(scan.cells for scan in scans), sum(scan.measured for scan in scans)
    places = [scan.worst for scan in scans if scan.worst]
    return {
        "type_1_error": ground[0] / sum(ground) if any(ground) else None,
        "type_2_error": rest[1] / sum(rest) if any(rest) else None,
        "rmse": (sum(scan.squares for scan in scans) / measured) ** 0.5 if measured else None,
        "share_off": sum(scan.off for scan in scans) / cells if cells else None,
        "area": cells * CELL**2,
        "worst": max(places, key=lambda place: abs(place["error"]), default=None),
    }
