"""Seeded hashes of positions, bit for bit those of the native kernels."""

import tensorflow as tf

_GOLDEN_RATIO = 0x9E3779B9
_NEGATIVE_ZERO = 0x80000000


def _mix(state: tf.Tensor) -> tf.Tensor:
    """MurmurHash3's 32-bit finaliser."""
    state = (state ^ tf.bitwise.right_shift(state, 16)) * 0x85EBCA6B
    state = (state ^ tf.bitwise.right_shift(state, 13)) * 0xC2B2AE35
    return state ^ tf.bitwise.right_shift(state, 16)


def position_hash(points: tf.Tensor, seed: tf.Tensor | int) -> tf.Tensor:
    bits = tf.bitcast(points, tf.uint32)
    bits *= tf.cast(bits != _NEGATIVE_ZERO, tf.uint32)
    state = tf.cast(seed, tf.uint32)
    for coordinate in tf.unstack(bits, axis=1):
        state = _mix((state + _GOLDEN_RATIO) ^ coordinate)
    return state


def pair_priority(point_hash: tf.Tensor, query_hash: tf.Tensor) -> tf.Tensor:
    return _mix(point_hash + query_hash * _GOLDEN_RATIO)
