"""Small graph-building tools that the twins share."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

POINTS = tf.TensorSpec([None, 3], tf.float32)
SPLITS = tf.TensorSpec([None], tf.int32)
VALUES = tf.TensorSpec([None, None], tf.float32)
INDICES = tf.TensorSpec([None, None], tf.int32)
COUNT = tf.TensorSpec([], tf.int32)
LENGTH = tf.TensorSpec([], tf.float32)
SEED = tf.TensorSpec([], tf.int64)

# A rank and an index packed in one int64 compare as the pair does. NOTHING ranks after every such pair.
_INDEX_LIMIT = 2**31
NOTHING = 2**63 - 1


def traced_once(*signature: tf.TensorSpec) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes a `tf.function` whose one body serves every call. Its first argument is an array.

    A model calls each op many times, and a copy for each call makes the first request three times as slow.
    The graph optimiser would make such copies by inlining, and by specialising for constant arguments. So
    scalars get a zero added that is known only at run time.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        traced = tf.function(
            function, signature, autograph=False, experimental_attributes={"_noinline": True}
        )

        @functools.wraps(function)
        def call(*arguments: tf.Tensor | int) -> Any:
            zero = tf.minimum(tf.size(arguments[0]), 0)
            pairs = zip(arguments, signature, strict=True)
            return traced(
                *(x + tf.cast(zero, spec.dtype) if spec.shape.rank == 0 else x for x, spec in pairs)
            )

        return call

    return decorate


def require(condition: tf.Tensor, message: str) -> tf.Operation:
    """Raises InvalidArgumentError at run time. Plain Assert, as the wrapper adds a branch to the graph."""
    return tf.raw_ops.Assert(condition=tf.reduce_all(condition), data=[tf.constant(message)])


def pack(rank: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
    return tf.cast(rank, tf.int64) * _INDEX_LIMIT + tf.cast(index, tf.int64)


def unpack_index(packed: tf.Tensor) -> tf.Tensor:
    return tf.where(packed == NOTHING, -1, tf.cast(packed & (_INDEX_LIMIT - 1), tf.int32))


def unpack_rank(packed: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.bitwise.right_shift(packed, 31), tf.int32)


def lowest(keys: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The `count` lowest integers along the last axis, ascending, and where they are."""
    negated, order = tf.math.top_k(-keys, count)
    return -negated, order


def ascending(keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return lowest(keys, tf.size(keys))


def where_true(mask: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.where(mask)[:, 0], tf.int32)


def map_rows(function: Callable[..., tf.Tensor], rows: tf.Tensor, *tensors: tf.Tensor) -> tf.Tensor:
    """Applies a function that returns a float32 matrix to `rows` rows at a time, which bounds its memory."""
    rows = tf.maximum(rows, 1)
    chunks = tf.maximum((tf.shape(tensors[0])[0] + rows - 1) // rows, 1)

    def step(chunk: tf.Tensor, results: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        start = chunk * rows
        return chunk + 1, results.write(chunk, function(*(each[start : start + rows] for each in tensors)))

    results = tf.TensorArray(tf.float32, chunks, infer_shape=False, element_shape=[None, None])
    return tf.while_loop(lambda chunk, _: chunk < chunks, step, (0, results))[1].concat()
