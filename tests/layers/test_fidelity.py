"""Each fast layer against the literal transcription of its paper, on brute-force neighbours."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.layers import literal
from tests.layers.clouds import random_batch, randomize
from tests.ops import oracles
from tfpointseg import layers

RADIUS, K = 1.5, 6
both_modes = pytest.mark.parametrize("training", [False, True])


@pytest.fixture
def batch():
    keras.utils.set_random_seed(0)
    return random_batch([150, 2, 90])


def arrays(cloud):
    return [part.numpy() for part in cloud]


def built(layer, *features):
    layer.build(*((None, values.shape[1]) for values in features))
    return randomize(layer)


def balls(cloud):
    centres = layers.random_rows(cloud, 0.25)
    neighbors = oracles.ball_query(*arrays(cloud), *arrays(layers.subset(cloud, centres)), K, RADIUS)
    assert (neighbors < 0).any() and (neighbors >= 0).all(axis=1).any()
    return centres, tf.constant(neighbors)


def assert_same_outputs_and_gradients(layer, inputs, fast, slow):
    results = []
    for function in (slow, fast):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            output = function()
            loss = tf.reduce_sum(output * tf.random.stateless_normal(output.shape, [1, 2]))
        results.append([output, *tape.gradient(loss, [*inputs, *layer.trainable_weights])])
    for expected, actual in zip(*results, strict=True):
        expected = tf.convert_to_tensor(expected).numpy()
        assert expected.any()
        # Both sides are float32, and a softmax's gradient is a sum of terms that nearly cancel.
        np.testing.assert_allclose(tf.convert_to_tensor(actual), expected, atol=5e-4 * np.abs(expected).max())


@both_modes
@pytest.mark.parametrize(
    ("make", "transcription"),
    [
        (lambda: layers.OrientationEncoding(7, RADIUS), literal.orientation_encoding),
        (lambda: layers.PointSIFT(RADIUS), literal.point_sift),
    ],
)
def test_orientation_encoding_and_its_module_follow_the_paper(batch, make, transcription, training):
    features, cloud = batch
    layer, neighbors = built(make(), features), oracles.octant_search(*arrays(cloud), RADIUS)
    assert_same_outputs_and_gradients(
        layer,
        [features],
        lambda: layer(features, cloud, training=training),
        lambda: transcription(layer, features, cloud.xyz, neighbors, training),
    )


def test_each_octant_gets_its_own_weight_in_a_case_worked_by_hand():
    xyz = [
        [0, 0, 0],  # The point of interest.
        [1, 1, 1],  # Octant +++.
        [1.1, 1.1, 1.1],  # Also +++, but farther.
        [1, -1, -1],  # +--
        [-1, 1, -1],  # -+-
        [0, 0, 1],  # --+, since equal counts as below.
        [-3, 3, 3],  # -++, but beyond the radius.
    ]
    features = tf.constant([[1.0], [2], [100], [3], [4], [5], [100]])
    layer = layers.OrientationEncoding(1, radius=2.0)
    layer.build((None, 1))
    # The high side of x counts 16 times the low one, of y 4 times, of z twice. The x offset counts there too.
    layer.x_kernel.assign([[[1], [0], [0], [0]], [[16], [2], [0], [0]]])
    layer.along_y.linear.kernel.assign([[1], [4]])
    layer.along_z.linear.kernel.assign([[1], [2]])
    # The cube [x][y][z] is [[[1, 5], [4, 1]], [[3, 1], [1, 2]]], where each 1 is the point itself.
    # Along x: [[1 + 48 + 1, 5 + 16], [4 + 16, 1 + 32 + 1]]. Along y: [50 + 80, 21 + 136]. Along z: 130 + 314.
    output = layer(features, layers.Cloud(tf.constant(xyz, tf.float32), tf.constant([0, 7])))
    assert output[0, 0].numpy() == pytest.approx(444, rel=1e-4)


@both_modes
@pytest.mark.parametrize("widths", [(6,), (6, 9, 7)])
def test_set_abstraction_follows_the_paper(batch, widths, training):
    features, cloud = batch
    layer, (centres, neighbors) = built(layers.SetAbstraction(widths, RADIUS, K), features), balls(cloud)
    assert_same_outputs_and_gradients(
        layer,
        [features],
        lambda: layer(features, cloud, centres, training=training),
        lambda: literal.set_abstraction(layer, features, cloud.xyz, centres, neighbors, training),
    )


@both_modes
def test_feature_propagation_follows_the_paper(batch, training):
    skip, fine = batch
    coarse = layers.subset(fine, layers.farthest_rows(fine, 0.25))
    features = tf.random.stateless_normal([len(coarse.xyz), 8], [3, 4])
    layer = built(layers.FeaturePropagation((6, 7)), features, skip)
    sources = oracles.nearest_neighbors(*arrays(coarse), *arrays(fine), 3)
    assert_same_outputs_and_gradients(
        layer,
        [features, skip],
        lambda: layer(features, coarse, skip, fine, training=training),
        lambda: literal.feature_propagation(layer, features, skip, *sources, training),
    )


@both_modes
@pytest.mark.parametrize("hidden_offsets", [False, True])
@pytest.mark.parametrize("learned_attention", [False, True])
def test_ad_conv_and_its_attention_map_follow_the_paper(batch, hidden_offsets, learned_attention, training):
    features, cloud = batch
    layer = built(layers.ADConv(11, RADIUS, K, hidden_offsets, learned_attention), features)
    centres, neighbors = balls(cloud)
    assert_same_outputs_and_gradients(
        layer,
        [features],
        lambda: layer(features, cloud, centres, training=training),
        lambda: literal.ad_conv(layer, features, cloud.xyz, centres, neighbors, training)[0],
    )
    rows, weights = layer.attention_map(features, cloud, centres)
    np.testing.assert_array_equal(rows, neighbors)
    expected = literal.ad_conv(layer, features, cloud.xyz, centres, neighbors, training=False)[1]
    np.testing.assert_allclose(weights, expected, atol=1e-5)


def test_sagc_and_its_attention_map_follow_the_paper_within_each_cloud():
    keras.utils.set_random_seed(0)
    sizes = [20, 1, 9]
    features, cloud = random_batch(sizes, channels=16)
    layer = built(layers.SAGC(), features)
    assert layer.query.units == 2
    assert_same_outputs_and_gradients(
        layer,
        [features],
        lambda: layer(features, cloud),
        lambda: tf.concat([literal.sagc(layer, own)[0] for own in tf.split(features, sizes)], axis=0),
    )
    for weights, own in zip(layer.attention_map(features, cloud), tf.split(features, sizes), strict=True):
        expected = np.pad(literal.sagc(layer, own)[1], (0, max(sizes) - len(own)))
        np.testing.assert_allclose(weights, expected, atol=1e-5)
