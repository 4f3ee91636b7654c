"""Slow, literal NumPy statements of what each op means. They share no code with the package."""

import math
import struct

import numpy as np

MASK = 0xFFFFFFFF
GOLDEN = 0x9E3779B9


def mix(h):
    h ^= h >> 16
    h = h * 0x85EBCA6B & MASK
    h ^= h >> 13
    h = h * 0xC2B2AE35 & MASK
    return h ^ h >> 16


def position_hash(point, seed):
    h = seed & MASK
    for coordinate in point:
        (bits,) = struct.unpack("<I", struct.pack("<f", coordinate if coordinate != 0 else 0.0))
        h = mix((h + GOLDEN & MASK) ^ bits)
    return h


def finite_rows(points, splits, cloud):
    rows = np.arange(splits[cloud], splits[cloud + 1])
    return rows[np.isfinite(points[rows]).all(axis=1)]


@np.errstate(over="ignore")
def squared_distances(points, query):
    dx, dy, dz = (points - query).T
    return (dx * dx + dy * dy) + dz * dz


def balls(points, splits, queries, query_splits, radius):
    """Yields each finite query's row, and the (squared distance, row) of the points in its ball."""
    with np.errstate(over="ignore"):
        limit = np.float32(radius) * np.float32(radius)
    for cloud in range(len(splits) - 1):
        rows = finite_rows(points, splits, cloud)
        for query in finite_rows(queries, query_splits, cloud):
            distances = squared_distances(points[rows], queries[query])
            inside = distances <= limit
            yield query, list(zip(distances[inside].tolist(), rows[inside].tolist(), strict=True))


def nearest_neighbors(points, splits, queries, query_splits, k, radius=math.inf):
    indices = np.full((len(queries), k), -1, np.int32)
    distances = np.full((len(queries), k), np.inf, np.float32)
    for query, ball in balls(points, splits, queries, query_splits, radius):
        for column, (distance, row) in enumerate(sorted(ball)[:k]):
            indices[query, column], distances[query, column] = row, distance
    return indices, distances


def ball_query(points, splits, queries, query_splits, k, radius, seed=0):
    indices = np.full((len(queries), k), -1, np.int32)
    hashes = [position_hash(point, seed) for point in points]
    for query, ball in balls(points, splits, queries, query_splits, radius):
        salt = GOLDEN * position_hash(queries[query], seed)
        drawn = sorted((mix(hashes[row] + salt & MASK), row) for _, row in ball)[:k]
        indices[query, : len(drawn)] = [row for _, row in drawn]
    return indices


def octant_search(points, splits, radius):
    indices = np.repeat(np.arange(len(points), dtype=np.int32)[:, None], 8, axis=1)
    for query, ball in balls(points, splits, points, splits, radius):
        for _, row in sorted(ball, reverse=True):
            if row != query:
                indices[query, (points[row] > points[query]) @ [4, 2, 1]] = row
    return indices


@np.errstate(over="ignore")
def morton_code(point, cell_size):
    cell = np.clip(np.floor(point / np.float32(cell_size)), -(2**20), 2**20 - 1).astype(int) + 2**20
    digits = [format(coordinate, "021b") for coordinate in cell]
    return int("".join(x + y + z for x, y, z in zip(*digits, strict=True)), 2)


def grid_sample(points, splits, cell_size, seed=0):
    picks, pick_splits, cells = [], [0], np.full(len(points), -1, np.int32)
    for cloud in range(len(splits) - 1):
        members = {}
        for row in finite_rows(points, splits, cloud):
            members.setdefault(morton_code(points[row], cell_size), []).append(row)
        for _, rows in sorted(members.items()):
            cells[rows] = len(picks)
            picks.append(min(rows, key=lambda row: (position_hash(points[row], seed), row)))
        pick_splits.append(len(picks))
    return np.array(picks, np.int32), np.array(pick_splits, np.int32), cells


def farthest_point_sample(points, splits, sample_splits):
    indices = np.full(sample_splits[-1], -1, np.int32)
    for cloud in range(len(splits) - 1):
        left = finite_rows(points, splits, cloud)
        gaps = np.full(len(left), np.inf, np.float32)
        for sample in range(sample_splits[cloud], sample_splits[cloud + 1])[: len(left)]:
            best = gaps.argmax()
            indices[sample] = left[best]
            left, gaps = np.delete(left, best), np.delete(gaps, best)
            gaps = np.minimum(gaps, squared_distances(points[left], points[indices[sample]]))
    return indices


def over_lists(indices, width, reduce):
    """Stacks `reduce(row, mask of real entries)` in float64, with zeros for empty lists."""
    result = np.zeros((len(indices), width))
    for row, real in enumerate(indices >= 0):
        if real.any():
            result[row] = reduce(row, real)
    return result


def group(values, indices):
    result = np.zeros((*indices.shape, values.shape[1]))
    result[indices >= 0] = values[indices[indices >= 0]]
    return result


def weighted_group(values, indices, weights):
    return over_lists(indices, values.shape[1], lambda i, real: weights[i, real] @ values[indices[i, real]])


def neighbor_max(values, indices):
    return over_lists(indices, values.shape[1], lambda i, real: values[indices[i, real]].max(axis=0))


def neighbor_attention(queries, keys, indices):
    def attend(i, real):
        neighbors = keys[indices[i, real]].astype(float)
        scores = neighbors @ queries[i] / math.sqrt(keys.shape[1])
        return np.average(neighbors, axis=0, weights=np.exp(scores - scores.max()))

    return over_lists(indices, keys.shape[1], attend)


def neighbor_moments(points, queries, indices):
    def describe(i, real):
        offsets = points[indices[i, real]].astype(float) - queries[i]
        covariance = np.cov(offsets.T, bias=True)[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
        return [*offsets.mean(axis=0), *covariance, offsets[:, 2].min(), offsets[:, 2].max()]

    return over_lists(indices, 11, describe)


def channel_moments(values):
    if len(values) == 0:
        return np.zeros(values.shape[1]), np.zeros(values.shape[1])
    return values.mean(axis=0, dtype=float), values.var(axis=0, dtype=float)


def scale_shift(values, scale, shift, relu=False):
    result = values.astype(float) * scale + shift
    return np.maximum(result, 0) if relu else result
