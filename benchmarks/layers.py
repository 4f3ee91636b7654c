"""The fast layers against the literal transcriptions of their papers: `python -m benchmarks.layers`.

Forward plus backward in training mode under `tf.function`, with the same weights and neighbours, on the first
level of the paper-size networks. Every list is full, so the fast layers gain nothing from skipping padding.
"""

import statistics
import timeit
from collections.abc import Callable
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from tests.layers import literal
from tfpointseg import layers, ops
from tfpointseg.cli.tables import print_table

CLOUDS, REPEATS = 4, 9


def slabs(points: int) -> layers.Cloud:
    """Clouds of one point a voxel, in cell order."""
    side = round((points / 4) ** 0.5)
    cells = np.indices((side, points // (4 * side), 4)).reshape(3, -1).T
    xyz = cells + np.random.default_rng(0).uniform(0.01, 0.99, (CLOUDS, *cells.shape))
    splits = len(cells) * tf.range(CLOUDS + 1)
    return layers.Cloud(tf.constant(xyz.reshape(-1, 3), tf.float32), splits).thinned(1.0)[0]


def milliseconds(layer: keras.Layer, forward: Callable[..., tf.Tensor], *inputs: object) -> float:
    @tf.function(autograph=False)
    def step(features: tf.Tensor, *others: object) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(features)
            loss = tf.nn.l2_loss(forward(features, *others, training=True))
        return [
            tf.convert_to_tensor(part) for part in tape.gradient(loss, [features, *layer.trainable_weights])
        ]

    step(*inputs)
    return 1e3 * statistics.median(timeit.repeat(lambda: step(*inputs), number=1, repeat=REPEATS))


def row(
    name: str,
    layer: keras.Layer,
    transcription: Callable,
    channels: int,
    cloud: layers.Cloud,
    *lists: tf.Tensor,
) -> list[str]:
    features = tf.random.normal([len(cloud.xyz), channels])
    layer.build(features.shape)
    slow = milliseconds(layer, partial(transcription, layer), features, cloud.xyz, *lists)
    fast = milliseconds(layer, layer, features, cloud, *lists)
    return [name, f"{slow:.1f}", f"{fast:.1f}", f"{slow / fast:.1f}x"]


def main() -> None:
    cloud = slabs(4096)
    centres = layers.random_rows(cloud, 1 / 4)
    neighbors = cloud.nearest(layers.subset(cloud, centres), 64, np.inf).indices
    rows = [
        row(
            f"ADConv, offsets in the {place} layer",
            layers.ADConv(64, 2.5, hidden_offsets=place == "hidden"),
            lambda *inputs, training: literal.ad_conv(*inputs, training)[0],
            32,
            cloud,
            centres,
            neighbors,
        )
        for place in ("last", "hidden")
    ]
    layer = layers.SetAbstraction((32, 32, 64), 2.5)
    rows.append(row("SetAbstraction", layer, literal.set_abstraction, 32, cloud, centres, neighbors[:, :32]))

    cloud = slabs(8192)
    layer, octants = layers.OrientationEncoding(64, 2.5), ops.octant_search(*cloud, 2.5)
    rows.append(row("OrientationEncoding", layer, literal.orientation_encoding, 64, cloud, octants))
    print_table(["layer", "literal, ms", "fast, ms", "speed-up"], rows)


if __name__ == "__main__":
    main()
