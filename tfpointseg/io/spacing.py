"""Estimates point spacing from a bounded sample."""

import numpy as np

from tfpointseg.io.hashing import hash_columns

_STEPS_PER_METRE = 10_000
_PATCH_SHIFT = 18  # patches are 2**18 steps wide: 26 m
_PATCH_OFFSET = 77_777  # keeps patch borders off round coordinates, where rooms have their walls
_PATCH_POINTS = 8_192
_SAMPLE_POINTS = 65_536
_POINT_BITS = np.uint64(36)
_POINT_MASK = (np.uint64(1) << _POINT_BITS) - np.uint64(1)

_FEWEST_POINTS = 1_000
_NEIGHBOURS = 8
_PROBES = 4_096
_POINTS_THAT_FILL_A_CELL = 128


class SpacingSample:
    """A bounded sample from which point spacing is estimated, whatever the order of the points.

    A point's key is the hash of its square patch followed by the hash of its position. The sample is the
    patches with the lowest hashes and, in a crowded patch, the points with the lowest. The highest key kept
    in a crowded patch tells by how much it was thinned.
    """

    def __init__(self) -> None:
        self._keys = [np.empty(0, np.uint64)]
        self._points = [np.empty((0, 3))]
        self._unmerged = 0
        self._last_patch = np.uint64(np.iinfo(np.uint64).max)
        self._cutoffs = np.empty(0, np.uint64)

    def add(self, xyz: np.ndarray) -> None:
        """Takes finite float64 `[n, 3]` points."""
        with np.errstate(invalid="ignore", over="ignore"):
            x, y = ((xyz[:, axis] * _STEPS_PER_METRE + _PATCH_OFFSET).astype(np.int64) for axis in (0, 1))
            patches = hash_columns(x >> _PATCH_SHIFT, y >> _PATCH_SHIFT) & ~_POINT_MASK
            rows = np.flatnonzero(patches <= self._last_patch)
            z = (xyz[:, 2][rows] * _STEPS_PER_METRE).astype(np.int64)
        keys = patches[rows] | hash_columns(x[rows], y[rows], z) >> (np.uint64(64) - _POINT_BITS)
        wanted = np.ones(len(keys), bool)
        for cutoff in self._cutoffs:
            # Keys up to the cutoff wrap around, so one comparison finds the rest of its patch.
            wanted &= keys - (cutoff + np.uint64(1)) >= _POINT_MASK - (cutoff & _POINT_MASK)
        self._keys.append(keys[wanted])
        self._points.append(xyz.take(rows[wanted], axis=0))
        self._unmerged += len(self._keys[-1])
        if self._unmerged > _SAMPLE_POINTS:
            self._merge()

    def _merge(self) -> None:
        keys = np.concatenate(self._keys)
        order = keys.argsort()
        keys = keys[order]
        distinct = np.ones(len(keys), bool)
        distinct[1:] = keys[1:] != keys[:-1]
        keys, order = keys[distinct], order[distinct]

        patches = keys & ~_POINT_MASK
        starts = np.flatnonzero(np.r_[True, patches[1:] != patches[:-1]])
        ranks = np.arange(len(keys)) - np.repeat(starts, np.diff(starts, append=len(keys)))
        kept = np.flatnonzero(ranks < _PATCH_POINTS)
        if len(kept) >= _SAMPLE_POINTS:
            self._last_patch = patches[kept[_SAMPLE_POINTS - 1]]
            kept = kept[patches[kept] <= self._last_patch]
        self._cutoffs = keys[kept[ranks[kept] == _PATCH_POINTS - 1]]
        self._keys, self._points = [keys[kept]], [np.concatenate(self._points).take(order[kept], axis=0)]
        self._unmerged = 0

    @property
    def points(self) -> np.ndarray:
        self._merge()
        return self._points[0]

    def estimate(self) -> float | None:
        """The side of the square of surface that a typical point has to itself, in metres."""
        from scipy.spatial import KDTree

        self._merge()
        keys, points = self._keys[0], self._points[0]
        if len(keys) < _FEWEST_POINTS:
            return None
        probes = np.arange(0, len(keys), max(1, len(keys) // _PROBES))
        share_kept = np.ones(len(probes))
        for cutoff in self._cutoffs:
            in_patch = keys[probes] >> _POINT_BITS == cutoff >> _POINT_BITS
            share_kept[in_patch] = (cutoff & _POINT_MASK) / _POINT_MASK
        tree = KDTree(points, balanced_tree=False, compact_nodes=False)
        radii = tree.query(points[probes], k=[_NEIGHBOURS + 1])[0][:, 0]
        # On a randomly sampled surface, the median disc out to the k-th neighbour holds k - 1/3 squares.
        spacings = radii * np.sqrt(np.pi * share_kept / (_NEIGHBOURS - 1 / 3))

        # A cubic metre has a bounded say, so the spot under a tripod does not outvote the scene.
        with np.errstate(invalid="ignore"):
            cells = hash_columns(*np.floor(points.T).astype(np.int64))
        _, cell_of_point, counts = np.unique(cells, return_inverse=True, return_counts=True)
        weights = np.minimum(1, _POINTS_THAT_FILL_A_CELL / counts[cell_of_point[probes]])
        return float(np.quantile(spacings, 0.5, weights=weights, method="inverted_cdf"))
