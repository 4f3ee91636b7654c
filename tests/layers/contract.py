"""What every layer and every model must do. Test classes inherit these tests and supply `subject`."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.layers.clouds import random_batch, randomize
from tfpointseg import ops
from tfpointseg.layers import Cloud

SIZES = [140, 60]


def call_on_cloud(layer, features, cloud, training):
    return layer(features, cloud, training=training)


@dataclass
class Subject:
    """`apply` gives a flat result, `[n, width]` unless `ratio` says that it is on fewer points."""

    kind: type
    options: dict
    width: int
    apply: Callable = call_on_cloud
    channels: int = 5
    ratio: float = 1.0

    def make(self, dtype=None):
        keras.utils.set_random_seed(0)
        layer = self.kind(**self.options, dtype=dtype)
        self(layer, *self.batch([4]))
        return randomize(layer)

    def batch(self, sizes=SIZES):
        return random_batch(sizes, self.channels)

    def output_shape(self, sizes):
        return int(np.ceil(np.multiply(sizes, self.ratio)).sum()), self.width

    def __call__(self, layer, features, cloud, training=False):
        return self.apply(layer, features, cloud, training)

    def gradients(self, layer, features, cloud):
        with tf.GradientTape() as tape:
            tape.watch(features)
            output = tf.cast(self(layer, features, cloud, training=True), tf.float32)
            loss = tf.reduce_sum(output * tf.random.stateless_normal(tf.shape(output), [1, 2]))
        return output, tape.gradient(loss, layer.trainable_weights) if layer.trainable_weights else []


class Holder(keras.Model):
    """Only models can be saved."""

    def __init__(self, held, **kwargs):
        super().__init__(**kwargs)
        self.held = keras.saving.deserialize_keras_object(held) if isinstance(held, dict) else held
        self.built = True

    def get_config(self):
        return {**super().get_config(), "held": self.held}


def assert_close(actual, expected, tolerance=1e-4):
    np.testing.assert_allclose(actual, expected, atol=tolerance * np.abs(expected).max())


class Contract:
    def test_gives_a_row_a_point_and_a_gradient_to_every_weight(self, subject):
        layer = subject.make()
        output, gradients = subject.gradients(layer, *subject.batch())
        assert output.shape == subject.output_shape(SIZES)
        assert np.isfinite(output).all() and np.std(output, axis=0).any()
        for weight, gradient in zip(layer.trainable_weights, gradients, strict=True):
            assert np.isfinite(gradient).all() and np.any(gradient), weight.path
        assert not layer.supports_jit

    def test_config_is_json_and_keeps_every_argument(self, subject):
        config = subject.make().get_config()
        copy = subject.kind.from_config(json.loads(json.dumps(config)))
        assert copy.get_config() == config
        assert {name: getattr(copy, name) for name in subject.options} == subject.options

    def test_answers_the_same_after_saving_and_loading(self, subject, tmp_path):
        layer, path = subject.make(), tmp_path / "saved.keras"
        (layer if isinstance(layer, keras.Model) else Holder(layer)).save(path)
        loaded = keras.saving.load_model(path, {"Holder": Holder})
        loaded = loaded.held if isinstance(loaded, Holder) else loaded
        np.testing.assert_array_equal(subject(loaded, *subject.batch()), subject(layer, *subject.batch()))

    def test_a_cloud_does_not_depend_on_the_others_in_its_batch(self, subject):
        layer, (features, cloud) = subject.make(), subject.batch()
        alone = [
            subject(layer, own, Cloud(xyz, tf.constant([0, len(xyz)])))
            for own, xyz in zip(tf.split(features, SIZES), tf.split(cloud.xyz, SIZES), strict=True)
        ]
        assert_close(subject(layer, features, cloud), np.concatenate(alone))

    @pytest.mark.parametrize("sizes", [[0], [1], [2, 0, 1, 0]])
    def test_empty_and_tiny_clouds_leave_everything_finite(self, subject, sizes):
        layer = subject.make()
        output, gradients = subject.gradients(layer, *subject.batch(sizes))
        assert output.shape == subject.output_shape(sizes)
        for values in (output, *gradients, *layer.get_weights(), subject(layer, *subject.batch(sizes))):
            assert np.isfinite(values).all()

    @pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
    def test_mixed_precision_does_not_round_coordinates(self, subject, policy):
        full, mixed, (features, cloud) = subject.make(), subject.make(policy), subject.batch()
        mixed.set_weights(full.get_weights())
        # Out here, half precision has steps of 2 and more.
        cloud = cloud._replace(xyz=cloud.xyz + 2048)
        output = subject(mixed, features, cloud)
        assert output.dtype.name == ("float32" if isinstance(mixed, keras.Model) else mixed.compute_dtype)
        assert_close(tf.cast(output, tf.float32), subject(full, features, cloud), 0.03)
        assert all(np.isfinite(gradient).all() for gradient in subject.gradients(mixed, features, cloud)[1])

    def test_traces_with_unknown_sizes_in_stock_ops_without_autograph(self, subject):
        layer, unknown = subject.make(), Cloud(tf.TensorSpec([None, 3]), tf.TensorSpec([None], tf.int32))
        with ops.stock_ops():
            function = tf.function(lambda *inputs: subject(layer, *inputs), autograph=False)
            traced = function.get_concrete_function(tf.TensorSpec([None, subject.channels]), unknown)
        assert traced.structured_outputs.shape[-1] == subject.width
        assert not any(node.type.startswith("Pointseg") for node in traced.graph.get_operations())
        assert_close(traced(*subject.batch()), subject(layer, *subject.batch()))
        assert traced(*subject.batch([0])).shape == (0, subject.width)
