"""Points sorted by grid cell, so that a query meets only those in the 27 cells around it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfpointseg.ops.twins.clouds import Clouds, squared_distance
from tfpointseg.ops.twins.graphs import ascending

_PAIRS_A_CHUNK = 2**17
# A cell's key is its column (cloud, x, y) times _LAYERS plus its z, so three stacked cells form one run of
# the sorted points. x and y wrap around and z is clamped, which only ever adds candidates.
_COLUMNS = 2**36
_LAYERS = 2**26
# Cells are wider than the reach by more than float32 distances can be off, underflow included.
_WIDENING = 1 + 1e-5
SMALLEST_CELL = 1e-18


class Pairs(NamedTuple):
    """Some queries, one a row, against their candidates. Padding has NaN coordinates and distances."""

    query_rows: tf.Tensor  # [rows], in the queries given to `reduce`
    query_xyz: list[tf.Tensor]  # 3 x [rows, 1]
    point_rows: tf.Tensor  # [rows, width], in `CellGrid.sorted`; padding is one past its end
    point_xyz: list[tf.Tensor]  # 3 x [rows, width]
    index: tf.Tensor  # [rows, width], int64
    squared_distance: tf.Tensor  # [rows, width]


class Runs(NamedTuple):
    """For each query, the nine runs of sorted points that can be within reach of it."""

    starts: tf.Tensor  # [m, 9]
    ends: tf.Tensor  # [m, 9]

    def sizes(self) -> tf.Tensor:
        return tf.reduce_sum(self.ends - self.starts, axis=1)

    def take(self, rows: tf.Tensor) -> "Runs":
        return Runs(tf.gather(self.starts, rows), tf.gather(self.ends, rows))


def cell_keys(clouds: Clouds, reach: tf.Tensor, batch_size: tf.Tensor, steps: list[int]) -> tf.Tensor:
    """The keys `[n, len(steps) ** 2]` of the cells that lie `steps` away in x and y from each point's own."""
    side = tf.cast(tf.sqrt(_COLUMNS / tf.cast(tf.maximum(batch_size, 1), tf.float64)), tf.int64)
    scaled = tf.cast(clouds.points, tf.float64) / (tf.maximum(reach, SMALLEST_CELL) * _WIDENING)
    cells = tf.cast(tf.clip_by_value(tf.floor(scaled), -(2.0**60), 2.0**60), tf.int64)
    x, y = ((cells[:, axis, None] + steps) % side for axis in (0, 1))
    z = tf.clip_by_value(cells[:, 2:] + _LAYERS // 2, 1, _LAYERS - 2)
    rows = (tf.cast(clouds.cloud, tf.int64)[:, None] * side + x) * (side * _LAYERS) + z
    return tf.reshape(rows[:, :, None] + (y * _LAYERS)[:, None, :], [-1, len(steps) ** 2])


class CellGrid:
    """Offers each query every point of its cloud within `reach` (a float64 scalar), and some beyond."""

    def __init__(self, clouds: Clouds, reach: tf.Tensor, batch_size: tf.Tensor) -> None:
        self._reach = reach
        self._batch_size = batch_size
        self._keys, order = ascending(cell_keys(clouds, reach, batch_size, [0])[:, 0])
        self.sorted = clouds.take(order)

    def runs(self, queries: Clouds) -> Runs:
        middles = tf.reshape(cell_keys(queries, self._reach, self._batch_size, [-1, 0, 1]), [-1])
        starts = tf.searchsorted(self._keys, middles - 1, side="left")
        ends = tf.searchsorted(self._keys, middles + 1, side="right")
        return Runs(tf.reshape(starts, [-1, 9]), tf.reshape(ends, [-1, 9]))

    def reduce(
        self, queries: Clouds, runs: Runs, choose: Callable[[Pairs], tf.Tensor], columns: tf.Tensor | int
    ) -> tf.Tensor:
        """Returns int64 `[m, columns]`: what `choose` makes of each query's candidates, a chunk at a time."""
        count = tf.size(self._keys)
        xyz = tf.unstack(tf.pad(self.sorted.points, [[0, 1], [0, 0]], constant_values=math.nan), axis=1)
        index = tf.pad(tf.cast(self.sorted.index, tf.int64), [[0, 1]])
        # With the queries in descending order of work, a chunk's rows are about equally long.
        sizes, order = tf.math.top_k(runs.sizes(), tf.shape(queries.points)[0])

        def step(chunk: tf.Tensor, start: tf.Tensor, results: tf.TensorArray) -> tuple:
            width = tf.maximum(sizes[start], columns)
            end = start + tf.maximum(_PAIRS_A_CHUNK // width, 1)
            rows = order[start:end]
            point_rows = _spelt_out(runs.take(rows), width, count)
            point_xyz = [tf.gather(coordinate, point_rows) for coordinate in xyz]
            query_xyz = tf.split(tf.gather(queries.points, rows), 3, axis=1)
            distances = squared_distance(point_xyz, query_xyz)
            pairs = Pairs(rows, query_xyz, point_rows, point_xyz, tf.gather(index, point_rows), distances)
            return chunk + 1, end, results.write(chunk, choose(pairs))

        results = tf.TensorArray(
            tf.int64, 1, dynamic_size=True, infer_shape=False, element_shape=[None, None]
        ).write(0, tf.zeros([0, columns], tf.int64))
        results = tf.while_loop(
            lambda _, start, __: start < tf.size(order), step, (1, 0, results), parallel_iterations=4
        )[2]
        return tf.gather(results.concat(), tf.math.invert_permutation(order))


def _spelt_out(runs: Runs, width: tf.Tensor, padding: tf.Tensor) -> tf.Tensor:
    """Lists every row in each query's runs, then `padding` up to `width`."""
    missing = width - runs.sizes()[:, None]
    starts = tf.concat([runs.starts, tf.zeros_like(missing) + padding], axis=1)
    ends = tf.concat([runs.ends, missing + padding], axis=1)
    _, rows = tf.raw_ops.RaggedRange(starts=tf.reshape(starts, [-1]), limits=tf.reshape(ends, [-1]), deltas=1)
    return tf.reshape(tf.minimum(rows, padding), [-1, width])
