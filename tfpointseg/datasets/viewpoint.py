"""Tells from its points alone where a scan was taken from, and so which bundled model suits it."""

from enum import StrEnum

import numpy as np

_PROBES = 2_000
_NEIGHBOURS = 16
# Metres. Scanners on the ground put their points closer than this.
_SPARSEST_FROM_GROUND = 0.3
_SMALLEST_SITE = 8.0
_LOWEST_CEILING, _HIGHEST_ROOM = 2.0, 4.5
# Shares of the level points under or over another level, and of all points on walls.
_INDOOR_COVER = 0.25
_STREET_WALLS = 0.17
# How much wider the sparse parts of level surfaces are spaced than the dense: by points, then by area.
_STREET_SPREAD = (2.5, 4.5)


class Viewpoint(StrEnum):
    ABOVE = "from above"
    STREET = "from the ground, outdoors"
    INDOORS = "indoors"

    @property
    def model(self) -> str | None:
        """The name that a bundled model for such scans has."""
        return {Viewpoint.ABOVE: "airborne", Viewpoint.STREET: "street"}.get(self)


def judge_viewpoint(sample: np.ndarray, spacing: float) -> Viewpoint | None:
    """From whole patches of a scan, as `[n, 3]` metres. None for what is too small to be a site.

    A room has a ceiling over its floor. A scanner on the ground sees walls, and its points thin out with
    range. One in the air covers the land evenly.
    """
    from scipy.spatial import KDTree

    if spacing > _SPARSEST_FROM_GROUND:
        return Viewpoint.ABOVE
    probes = sample[:: max(1, len(sample) // _PROBES)]
    distances, rows = KDTree(sample, balanced_tree=False).query(probes, _NEIGHBOURS)
    offsets = sample[rows] - sample[rows].mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)
    flat, upward = variances[:, 0] < 0.1 * variances[:, 1], np.abs(axes[:, 2, 0])
    level, walled = flat & (upward > 0.9), np.mean(flat & (upward < 0.3)) > _STREET_WALLS
    size = np.ptp(np.quantile(probes, [0.01, 0.99], axis=0), axis=0)

    if walled and _cover(probes[level]) > _INDOOR_COVER:
        return Viewpoint.INDOORS
    if walled and size[2] < _HIGHEST_ROOM:  # Many scans of rooms leave out the ceiling.
        return Viewpoint.INDOORS if size[2] > _LOWEST_CEILING else None
    if size[:2].max() < _SMALLEST_SITE:
        return None
    # Walls, and thinning by points and by area: any one of them also occurs in scans from the air.
    return Viewpoint.STREET if walled + _signs_of_thinning(distances[level, -1]) >= 2 else Viewpoint.ABOVE


def _cover(level: np.ndarray) -> float:
    from scipy.spatial import KDTree

    if len(level) < _NEIGHBOURS:
        return 0.0
    distances, rows = KDTree(level[:, :2]).query(level[:, :2], 6)
    apart = np.abs(level[rows, 2] - level[:, None, 2]) > _LOWEST_CEILING
    return float(np.mean((apart & (distances < 1)).any(axis=1)))


def _signs_of_thinning(radii: np.ndarray) -> int:
    if len(radii) < _NEIGHBOURS:
        return 0
    limits = (np.quantile(radii, [0.1, 0.9], weights=radii**power, method="inverted_cdf") for power in (0, 2))
    return sum(high > least * low for (low, high), least in zip(limits, _STREET_SPREAD, strict=True))
