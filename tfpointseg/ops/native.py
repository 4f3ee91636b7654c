"""The compiled ops and their gradients. Arguments arrive as tensors of the kernels' types."""

import functools
import logging
from types import ModuleType
from typing import TypeAlias

import tensorflow as tf

from tfpointseg.errors import UserError
from tfpointseg.ops import library, self_check

Tensor: TypeAlias = tf.Tensor


@functools.cache
def available() -> bool:
    try:
        library.load()
    except UserError:
        return False
    return True


@functools.cache
def _raw() -> ModuleType:
    """The raw ops, once they have passed a short check on every GPU."""
    built = library.load()
    if tf.config.get_visible_devices("GPU"):
        if built.gpu_architectures:
            for gpu in own_devices("GPU"):
                self_check.require_agreement(built.raw_ops, gpu, self_check.QUICK_POINTS)
        else:
            logging.getLogger(__name__).warning(
                "The compiled ops have no CUDA kernels, so every layer copies data to the CPU and back; %s.",
                library.ADD_CUDA,
            )
    return built.raw_ops


def own_devices(kind: str) -> list[str]:
    """This task's devices. In a cluster, TensorFlow lists those of the other workers too."""
    with tf.init_scope(), tf.device(None), tf.device("CPU:0"):
        task = tf.identity(0).device.rpartition("/")[0]
    names = [device.name for device in tf.config.list_logical_devices(kind)]
    return [name for name in names if name.rpartition("/")[0] in ("", task)]


def grid_sample(points: Tensor, row_splits: Tensor, cell_size: Tensor, seed: Tensor) -> tuple[Tensor, ...]:
    return tuple(_raw().pointseg_grid_sample(points, row_splits, cell_size, seed))


def farthest_point_sample(points: Tensor, row_splits: Tensor, sample_splits: Tensor) -> Tensor:
    return _raw().pointseg_farthest_point_sample(points, row_splits, sample_splits)


def nearest_neighbors(
    points: Tensor, row_splits: Tensor, queries: Tensor, query_splits: Tensor, k: int, radius: Tensor
) -> tuple[Tensor, ...]:
    return tuple(_raw().pointseg_nearest_neighbors(points, row_splits, queries, query_splits, radius, k=k))


def ball_query(
    points: Tensor,
    row_splits: Tensor,
    queries: Tensor,
    query_splits: Tensor,
    k: int,
    radius: Tensor,
    seed: Tensor,
) -> Tensor:
    return _raw().pointseg_ball_query(points, row_splits, queries, query_splits, radius, seed, k=k)


def octant_search(points: Tensor, row_splits: Tensor, radius: Tensor) -> Tensor:
    return _raw().pointseg_octant_search(points, row_splits, radius)


def group(values: Tensor, indices: Tensor) -> Tensor:
    return _raw().pointseg_group(values, indices)


def weighted_group(values: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    return _raw().pointseg_weighted_group(values, indices, weights)


def neighbor_max(values: Tensor, indices: Tensor) -> Tensor:
    return _raw().pointseg_neighbor_max(values, indices)


def neighbor_attention(queries: Tensor, keys: Tensor, indices: Tensor) -> Tensor:
    return _raw().pointseg_neighbor_attention(queries, keys, indices)


def neighbor_moments(points: Tensor, queries: Tensor, indices: Tensor) -> Tensor:
    return _raw().pointseg_neighbor_moments(points, queries, indices)


def channel_moments(values: Tensor) -> tuple[Tensor, ...]:
    return tuple(_raw().pointseg_channel_moments(values))


def scale_shift(values: Tensor, scale: Tensor, shift: Tensor, relu: bool) -> Tensor:
    return _raw().pointseg_scale_shift(values, scale, shift, relu=relu)


for _name in (
    "GridSample",
    "FarthestPointSample",
    "NearestNeighbors",
    "BallQuery",
    "OctantSearch",
    "NeighborMoments",
):
    tf.no_gradient(f"Pointseg{_name}")

Gradients: TypeAlias = tuple[Tensor | None, ...]


@tf.RegisterGradient("PointsegGroup")
def _group_gradient(op: tf.Operation, gradient: Tensor) -> Gradients:
    return _raw().pointseg_group_grad(*op.inputs, gradient), None


@tf.RegisterGradient("PointsegWeightedGroup")
def _weighted_group_gradient(op: tf.Operation, gradient: Tensor) -> Gradients:
    to_values, to_weights = _raw().pointseg_weighted_group_grad(*op.inputs, gradient)
    return to_values, None, to_weights


@tf.RegisterGradient("PointsegNeighborMax")
def _neighbor_max_gradient(op: tf.Operation, gradient: Tensor) -> Gradients:
    return _raw().pointseg_neighbor_max_grad(*op.inputs, op.outputs[0], gradient), None


@tf.RegisterGradient("PointsegNeighborAttention")
def _neighbor_attention_gradient(op: tf.Operation, gradient: Tensor) -> Gradients:
    return *_raw().pointseg_neighbor_attention_grad(*op.inputs, op.outputs[0], gradient), None


@tf.RegisterGradient("PointsegChannelMoments")
def _channel_moments_gradient(op: tf.Operation, to_mean: Tensor, to_variance: Tensor) -> Tensor:
    return _raw().pointseg_channel_moments_grad(op.inputs[0], op.outputs[0], to_mean, to_variance)


@tf.RegisterGradient("PointsegScaleShift")
def _scale_shift_gradient(op: tf.Operation, gradient: Tensor) -> Gradients:
    return tuple(_raw().pointseg_scale_shift_grad(*op.inputs, gradient, relu=op.get_attr("relu")))
