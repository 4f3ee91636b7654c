"""Exact neighbour searches over a cell grid, in time that follows the points within reach of the queries."""

import math

import tensorflow as tf

from tfpointseg.ops.twins.cell_grid import SMALLEST_CELL, CellGrid, Pairs, cell_keys
from tfpointseg.ops.twins.clouds import Clouds, finite_clouds, require_same_batch
from tfpointseg.ops.twins.graphs import (
    COUNT,
    LENGTH,
    NOTHING,
    POINTS,
    SEED,
    SPLITS,
    lowest,
    pack,
    require,
    traced_once,
    unpack_index,
    unpack_rank,
    where_true,
)
from tfpointseg.ops.twins.hashing import pair_priority, position_hash


def _inputs(
    points: tf.Tensor, row_splits: tf.Tensor, queries: tf.Tensor, query_splits: tf.Tensor, radius: tf.Tensor
) -> tuple[Clouds, Clouds, tf.Tensor, tf.Tensor]:
    """Returns the finite points and queries, a reach that finds all within `radius`, and the batch size."""
    checks = [
        require(radius >= 0, "radius must not be negative or NaN"),
        require_same_batch(row_splits, query_splits),
    ]
    with tf.control_dependencies(checks):
        sources, targets = finite_clouds(points, row_splits), finite_clouds(queries, query_splits)
    both = tf.cast(tf.concat([sources.points, targets.points], axis=0), tf.float64)
    extent = tf.maximum(tf.reduce_max(both) - tf.reduce_min(both), 0)
    # A radius whose square overflows admits every point.
    reach = tf.where(tf.math.is_inf(radius * radius), extent, tf.minimum(tf.cast(radius, tf.float64), extent))
    return sources, targets, reach, tf.size(row_splits) - 1


def _ranked_within(pairs: Pairs, rank: tf.Tensor, radius: tf.Tensor) -> tf.Tensor:
    return tf.where(pairs.squared_distance <= radius * radius, pack(rank, pairs.index), _nothing([]))


def _by_distance(pairs: Pairs, radius: tf.Tensor) -> tf.Tensor:
    # The bits of non-negative floats sort as their values do.
    return _ranked_within(pairs, tf.bitcast(pairs.squared_distance, tf.int32), radius)


def _squared_distances(packed: tf.Tensor) -> tf.Tensor:
    return tf.where(packed == NOTHING, math.inf, tf.bitcast(unpack_rank(packed), tf.float32))


def _nothing(shape: list[tf.Tensor | int]) -> tf.Tensor:
    return tf.fill(shape, tf.constant(NOTHING, tf.int64))


def _placed(found: tf.Tensor, targets: Clouds, queries: tf.Tensor) -> tf.Tensor:
    """Spreads the finite queries' rows over those of all queries."""
    blank = _nothing([tf.shape(queries)[0], tf.shape(found)[1]])
    return tf.tensor_scatter_nd_update(blank, targets.index[:, None], found)


def _first_reach(sources: Clouds, reach: tf.Tensor, batch_size: tf.Tensor, k: tf.Tensor) -> tf.Tensor:
    """Halves `reach` until no cell is crowded. Coincident points count once, as no cell can part them."""
    identities, slots = tf.unique(pack(position_hash(sources.points, 0), sources.cloud))
    distinct = sources.take(
        tf.math.unsorted_segment_min(tf.range(tf.size(slots)), slots, tf.size(identities))
    )

    def crowded(reach: tf.Tensor) -> tf.Tensor:
        counts = tf.unique_with_counts(cell_keys(distinct, reach, batch_size, [0])[:, 0]).count
        return (tf.reduce_max(counts) > 2 * k + 8) & (reach > SMALLEST_CELL)

    return tf.while_loop(crowded, lambda reach: [reach / 2], [reach])[0]


@traced_once(POINTS, SPLITS, POINTS, SPLITS, COUNT, LENGTH)
def nearest_neighbors(
    points: tf.Tensor,
    row_splits: tf.Tensor,
    queries: tf.Tensor,
    query_splits: tf.Tensor,
    k: tf.Tensor,
    radius: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Searches a fine grid first, then coarser ones for the queries whose k-th neighbour was out of reach."""
    sources, targets, full_reach, batch_size = _inputs(points, row_splits, queries, query_splits, radius)

    def search(reach: tf.Tensor, pending: Clouds, found: tf.Tensor) -> tuple[tf.Tensor, Clouds, tf.Tensor]:
        last = reach >= full_reach
        grid = CellGrid(sources, reach, batch_size)
        runs = grid.runs(pending)
        # The ball holds about a third of the candidates, so a query with few waits for larger cells.
        rows = where_true(runs.sizes() >= tf.where(last, 1, 2 * k))
        tried = pending.take(rows)
        nearest = grid.reduce(
            tried, runs.take(rows), lambda pairs: lowest(_by_distance(pairs, radius), k)[0], k
        )
        found = tf.tensor_scatter_nd_update(found, tried.index[:, None], nearest)
        farthest = tf.cast(_squared_distances(tf.gather(found[:, -1], pending.index)), tf.float64)
        return reach * 2, pending.take(where_true(~last & (farthest > reach * reach))), found

    start = (_first_reach(sources, full_reach, batch_size, k), targets, _nothing([tf.shape(queries)[0], k]))
    found = tf.while_loop(lambda _, pending, __: tf.size(pending.index) > 0, search, start)[2]
    return unpack_index(found), _squared_distances(found)


@traced_once(POINTS, SPLITS, POINTS, SPLITS, COUNT, LENGTH, SEED)
def ball_query(
    points: tf.Tensor,
    row_splits: tf.Tensor,
    queries: tf.Tensor,
    query_splits: tf.Tensor,
    k: tf.Tensor,
    radius: tf.Tensor,
    seed: tf.Tensor,
) -> tf.Tensor:
    sources, targets, reach, batch_size = _inputs(points, row_splits, queries, query_splits, radius)
    grid = CellGrid(sources, reach, batch_size)
    point_hashes = position_hash(tf.pad(grid.sorted.points, [[0, 1], [0, 0]]), seed)
    query_hashes = position_hash(targets.points, seed)[:, None]

    def draw(pairs: Pairs) -> tf.Tensor:
        priority = pair_priority(
            tf.gather(point_hashes, pairs.point_rows), tf.gather(query_hashes, pairs.query_rows)
        )
        return lowest(_ranked_within(pairs, priority, radius), k)[0]

    return unpack_index(_placed(grid.reduce(targets, grid.runs(targets), draw, k), targets, queries))


@traced_once(POINTS, SPLITS, LENGTH)
def octant_search(points: tf.Tensor, row_splits: tf.Tensor, radius: tf.Tensor) -> tf.Tensor:
    finite, _, reach, batch_size = _inputs(points, row_splits, points, row_splits, radius)
    grid = CellGrid(finite, reach, batch_size)
    own_index = tf.cast(finite.index, tf.int64)[:, None]

    def nearest_by_octant(pairs: Pairs) -> tf.Tensor:
        x, y, z = (tf.cast(p > q, tf.int32) for p, q in zip(pairs.point_xyz, pairs.query_xyz, strict=True))
        rows = tf.size(pairs.query_rows)
        octants = tf.range(rows)[:, None] * 8 + (x * 4 + y * 2 + z)
        # A segment minimum drops negative segments, and gives the largest integer, NOTHING, to empty ones.
        octants = tf.where(pairs.index == tf.gather(own_index, pairs.query_rows), -1, octants)
        nearest = tf.math.unsorted_segment_min(_by_distance(pairs, radius), octants, rows * 8)
        return tf.reshape(nearest, [rows, 8])

    found = _placed(grid.reduce(finite, grid.runs(finite), nearest_by_octant, 8), finite, points)
    return tf.where(found == NOTHING, tf.range(tf.shape(points)[0])[:, None], unpack_index(found))
