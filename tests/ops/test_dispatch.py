import logging

import numpy as np
import pytest
import tensorflow as tf

from tests.ops.cases import assert_close, scan
from tfpointseg import ops
from tfpointseg.errors import UserError
from tfpointseg.ops import dispatch

SIGNATURE = [tf.TensorSpec([None, 3], tf.float32), tf.TensorSpec([None], tf.int64)]


def every_op(points, splits):
    sample = ops.grid_sample(points, splits, 0.3, seed=tf.size(points))
    centres = tf.gather(points, sample.indices)
    nearest = ops.nearest_neighbors(points, splits, centres, sample.row_splits, 5, 0.7)
    ball = ops.ball_query(points, splits, centres, sample.row_splits, 4, 0.5)
    mean, variance = ops.channel_moments(points)
    return {
        "cells": sample.cells,
        "nearest": nearest.indices,
        "distances": nearest.squared_distances,
        "ball": ball,
        "octants": ops.octant_search(points, splits, 0.4),
        "farthest": ops.farthest_point_sample(points, splits, splits // 4),
        "group": ops.group(points, ball),
        "weighted": ops.group(points, nearest.indices, nearest.squared_distances),
        "max": ops.neighbor_max(points, ball),
        "attention": ops.neighbor_attention(centres, points, ball),
        "moments": ops.neighbor_moments(points, centres, ball),
        "normalised": ops.scale_shift(points, variance, mean, relu=True),
    }


def traced():
    return tf.function(lambda *inputs: every_op(*inputs), autograph=False).get_concrete_function(*SIGNATURE)


def uses_native_ops(function):
    graph = function.graph.as_graph_def()
    nodes = [*graph.node, *(node for body in graph.library.function for node in body.node_def)]
    return any(node.op.startswith("Pointseg") for node in nodes)


@pytest.mark.usefixtures("kernels")
def test_one_graph_knows_its_widths_and_serves_any_batch():
    function = traced()
    assert {name: result.shape.as_list() for name, result in function.structured_outputs.items()} == {
        "cells": [None],
        "nearest": [None, 5],
        "distances": [None, 5],
        "ball": [None, 4],
        "octants": [None, 8],
        "farthest": [None],
        "group": [None, 4, 3],
        "weighted": [None, 3],
        "max": [None, 3],
        "attention": [None, 3],
        "moments": [None, 11],
        "normalised": [None, 3],
    }
    for splits in ([0, 0], [0, 1], [0, 300, 300, 700]):
        inputs = (tf.constant(scan(splits[-1])), tf.constant(splits, tf.int64))
        assert_close(function(*inputs), tf.nest.map_structure(np.asarray, every_op(*inputs)))


def test_native_kernels_are_the_default_except_inside_a_stock_ops_block():
    with ops.stock_ops():
        assert not uses_native_ops(traced())
    assert uses_native_ops(traced()) == (not dispatch.stock_requested())


def test_the_environment_can_ask_for_the_twins(monkeypatch):
    monkeypatch.setenv("TFPOINTSEG_OPS", "stock")
    assert not uses_native_ops(traced())


def test_a_misspelt_choice_of_kernels_is_refused(monkeypatch):
    monkeypatch.setenv("TFPOINTSEG_OPS", "stok")
    with pytest.raises(UserError, match="'stok'"):
        ops.neighbor_max([[1.0]], [[0]])


def test_without_the_library_the_twins_answer_after_one_warning(monkeypatch, caplog):
    monkeypatch.delenv("TFPOINTSEG_OPS", raising=False)
    monkeypatch.setattr(dispatch, "native_available", lambda: False)
    # The command line stops the package's messages from reaching the root logger, where caplog listens.
    monkeypatch.setattr(logging.getLogger("tfpointseg"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("tfpointseg"), "propagate", True)
    dispatch._warn_once.cache_clear()
    for _ in range(2):
        assert ops.neighbor_max([[1.0], [2.0]], [[0, 1]]).numpy().tolist() == [[2.0]]
    assert [record.levelname for record in caplog.records if "slower" in record.message] == ["WARNING"]
