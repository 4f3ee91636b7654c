"""Gathers and reductions over index tables."""

import math
from collections.abc import Callable

import tensorflow as tf

from tfpointseg.ops.precision import exact_einsum
from tfpointseg.ops.twins.graphs import INDICES, POINTS, VALUES, map_rows, require, traced_once

_VALUES_A_CHUNK = 2**18


def _under_padding_row(values: tf.Tensor, padding: float) -> tf.Tensor:
    """Puts a row for padding first, so that an index past the end stays past the end and fails the gather."""
    return tf.pad(values, [[1, 0], [0, 0]], constant_values=padding)


def _rows(indices: tf.Tensor) -> tf.Tensor:
    return tf.maximum(indices, -1) + 1


def _require_equal(shape: tf.Tensor, expected: tf.Tensor, message: str) -> tf.Operation:
    """Guards against shapes that would broadcast instead of failing."""
    return require(tf.equal(shape, expected), message)


def group(values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    return tf.gather(_under_padding_row(values, 0.0), _rows(indices))


def weighted_group(values: tf.Tensor, indices: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    check = _require_equal(tf.shape(weights), tf.shape(indices), "weights must have the shape of indices")
    with tf.control_dependencies([check]):
        weights = tf.where(indices >= 0, weights, 0.0)
    return exact_einsum("mk,mkc->mc", weights, group(values, indices))


def neighbor_attention(queries: tf.Tensor, keys: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    channels = tf.shape(keys)[1]
    expected = tf.stack([tf.shape(indices)[0], channels])
    check = _require_equal(tf.shape(queries), expected, "queries must have a row a list, as wide as keys")
    with tf.control_dependencies([check]):
        neighbors = group(keys, indices)
    scores = exact_einsum("mc,mkc->mk", queries, neighbors) * tf.math.rsqrt(tf.cast(channels, tf.float32))
    # A finite floor keeps an empty list free of NaN: it averages its rows of zeros.
    weights = tf.nn.softmax(tf.where(indices >= 0, scores, tf.float32.min))
    return exact_einsum("mk,mkc->mc", weights, neighbors)


@traced_once(VALUES, INDICES)
def _maximum(values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    padded = _under_padding_row(values, -math.inf)

    def of_chunk(rows: tf.Tensor) -> tf.Tensor:
        return tf.reduce_max(tf.gather(padded, tf.transpose(rows)), axis=0)

    values_a_row = tf.maximum(tf.shape(indices)[1] * tf.shape(values)[1], 1)
    maximum = map_rows(of_chunk, _VALUES_A_CHUNK // values_a_row, _rows(indices))
    return tf.where(tf.reduce_any(indices >= 0, axis=1, keepdims=True), maximum, 0.0)


@traced_once(VALUES, INDICES, VALUES, VALUES)
def _maximum_gradient(
    values: tf.Tensor, indices: tf.Tensor, maximum: tf.Tensor, upstream: tf.Tensor
) -> tf.Tensor:
    # NaN equals nothing, so padding claims no gradient.
    padded, rows = _under_padding_row(values, math.nan), _rows(indices)

    def claim(column: tf.Tensor, unclaimed: tf.Tensor, gradient: tf.Tensor) -> tuple[tf.Tensor, ...]:
        wins = tf.gather(padded, rows[:, column]) == maximum
        gradient = tf.tensor_scatter_nd_add(gradient, rows[:, column, None], tf.where(wins, unclaimed, 0.0))
        return column + 1, tf.where(wins, 0.0, unclaimed), gradient

    start = (0, upstream, tf.zeros_like(padded))
    return tf.while_loop(lambda column, *_: column < tf.shape(rows)[1], claim, start, parallel_iterations=1)[
        2
    ][1:]


def neighbor_max(values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    @tf.custom_gradient
    def differentiable(values: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        maximum = _maximum(tf.stop_gradient(values), indices)

        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            result = _maximum_gradient(values, indices, maximum, tf.convert_to_tensor(upstream))
            result.set_shape(values.shape)
            return result

        return maximum, gradient

    return differentiable(values)


@traced_once(POINTS, POINTS, INDICES)
def neighbor_moments(points: tf.Tensor, queries: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    check = _require_equal(tf.shape(queries)[0], tf.shape(indices)[0], "queries must have a row a list")
    with tf.control_dependencies([check]):
        coordinates = tf.unstack(_under_padding_row(points, 0.0), axis=1)

    def of_chunk(queries: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        # Lists run down the columns, so that every step is a long vector operation.
        rows = tf.transpose(rows)
        valid = rows > 0
        count = tf.reduce_sum(tf.cast(valid, tf.float32), axis=0)

        def mean(terms: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(terms, axis=0) / count

        offsets = [
            tf.gather(coordinate, rows) - origin
            for coordinate, origin in zip(coordinates, tf.unstack(queries, axis=1), strict=True)
        ]
        centre = [mean(tf.where(valid, offset, 0.0)) for offset in offsets]
        x, y, z = (
            tf.where(valid, offset - middle, 0.0) for offset, middle in zip(offsets, centre, strict=True)
        )
        covariance = [mean(a * b) for a, b in ((x, x), (y, y), (z, z), (x, y), (x, z), (y, z))]
        bottom = tf.reduce_min(tf.where(valid, offsets[2], math.inf), axis=0)
        top = tf.reduce_max(tf.where(valid, offsets[2], -math.inf), axis=0)
        return tf.transpose(tf.where(count > 0, tf.stack([*centre, *covariance, bottom, top]), 0.0))

    rows_a_chunk = _VALUES_A_CHUNK // tf.maximum(3 * tf.shape(indices)[1], 1)
    return map_rows(of_chunk, rows_a_chunk, queries, _rows(indices))
