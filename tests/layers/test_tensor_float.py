"""Coordinates on a GPU that rounds the operands of its matrix products, which is imitated here."""

from contextlib import nullcontext

import numpy as np
import pytest
import tensorflow as tf

from tests.layers.test_every_layer import SUBJECTS
from tfpointseg import layers, ops
from tfpointseg.ops import precision


def rounded(values):
    values = tf.convert_to_tensor(values)
    if values.dtype != tf.float32:
        return values
    mantissa, exponent = np.frexp(values.numpy())
    return tf.constant(np.ldexp(np.round(mantissa * 2048) / 2048, exponent), tf.float32)


@pytest.fixture
def rounding(monkeypatch):
    matmul, einsum = tf.matmul, tf.einsum
    monkeypatch.setattr(tf, "matmul", lambda a, b, **options: matmul(rounded(a), rounded(b), **options))
    monkeypatch.setattr(tf, "einsum", lambda equation, *operands: einsum(equation, *map(rounded, operands)))
    monkeypatch.setattr(tf.Tensor, "__matmul__", lambda a, b: tf.matmul(a, b))


@pytest.mark.parametrize(
    ("name", "stock"),
    [(name, False) for name in ("GridStage", "PointSIFT", "SetAbstraction", "ADConv", "ADConv on edges")]
    + [("ADConv", True)],
)
def test_a_layer_far_from_the_origin_keeps_its_answer(name, stock, rounding, monkeypatch):
    subject = SUBJECTS[name]
    layer, (features, cloud) = subject.make(), subject.batch()
    far = cloud._replace(xyz=cloud.xyz + tf.constant([512.0, -512.0, 256.0]))

    def error():
        with ops.stock_ops() if stock else nullcontext():
            return np.abs(subject(layer, features, far) - expected).max() / np.abs(expected).max()

    expected = subject(layer, features, cloud)
    unguarded = error()
    monkeypatch.setattr(precision, "products_round", lambda: True)
    assert error() < 0.003 < 0.01 < unguarded


def test_making_a_layer_leaves_tensor_float_on():
    layers.PointSIFT(1.0)
    assert tf.config.experimental.tensor_float_32_execution_enabled()
