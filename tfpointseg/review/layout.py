"""Where things go on a plan, and in the images that hold its layers."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

_MOST_COVER = 2.5  # How many times over a site's files may cover it, before they count as separate scans.


def packed(sizes: np.ndarray, gap: float) -> np.ndarray:
    """The `[n, 2]` corners of rectangles in rows, tallest first, in all twice as wide as high."""
    width = max(sizes[:, 0].max(), np.sqrt(2 * (sizes + gap).prod(axis=1).sum()))
    corners = np.zeros_like(sizes)
    x = y = bottom = 0.0
    for number in np.argsort(-sizes[:, 1], kind="stable"):
        if x + sizes[number, 0] > width:
            x, y = 0, bottom + gap
        corners[number] = x, y
        x, bottom = x + sizes[number, 0] + gap, max(bottom, y + sizes[number, 1])
    return corners


def plan_shifts(boxes: np.ndarray, frames: Sequence[str]) -> tuple[np.ndarray, int]:
    """What to add to each of `[n, 2, 2]` boxes, and the number of sites.

    A site's files keep their places. Sites that are far apart, in different frames or on top of each other
    are set side by side, since they would be specks or hide each other.
    """
    sites = _sites(boxes, frames)
    lows = np.array([boxes[rows, 0].min(axis=0) for rows in sites])
    sizes = np.array([boxes[rows, 1].max(axis=0) for rows in sites]) - lows
    corners = packed(sizes, 0.15 * float(np.median(sizes)))
    corners[:, 1] = -corners[:, 1] - sizes[:, 1]
    shifts = np.empty((len(boxes), 2))
    for rows, shift in zip(sites, corners - lows, strict=True):
        shifts[rows] = shift
    return shifts, len(sites)


def _sites(boxes: np.ndarray, frames: Sequence[str]) -> list[np.ndarray]:
    sizes, centres = boxes[:, 1] - boxes[:, 0], boxes.mean(axis=1)
    numbers = np.unique(frames, return_inverse=True)[1]
    reach = 4 * np.quantile(sizes.max(axis=1), 0.9)
    # Files that share a square are joined anyway, so thousands in one spot make no millions of pairs.
    squares = np.column_stack([centres // reach, 2 * numbers])
    squares, square_of = np.unique(squares, axis=0, return_inverse=True)
    pairs = KDTree(squares).query_pairs(1.5, output_type="ndarray")
    graph = coo_array((np.ones(len(pairs)), pairs.T), (len(squares),) * 2)
    site_of = connected_components(graph, directed=False)[1][square_of]
    sites = []
    for site in range(site_of.max() + 1):
        rows = np.flatnonzero(site_of == site)
        extent = boxes[rows, 1].max(axis=0) - boxes[rows, 0].min(axis=0)
        stacked = sizes[rows].prod(axis=1).sum() > min(_MOST_COVER, 0.4 + 0.6 * len(rows)) * extent.prod()
        sites += list(rows[:, None]) if stacked else [rows]
    return sites
