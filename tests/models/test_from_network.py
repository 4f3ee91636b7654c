import keras
import numpy as np
import pytest

from tests import scenes
from tfpointseg import layers, load_model
from tfpointseg.errors import UserError
from tfpointseg.models import from_network
from tfpointseg.training.blueprint import Blueprint
from tfpointseg.training.config import TrainingConfig


def network(features, xyz, radius=3):
    x = keras.layers.BatchNormalization()(keras.layers.Dense(6)(features))
    x = layers.Unpadded(layers.ADConv(6, radius))(x, xyz)
    # The maximum ignores masks, and its sum with `x` has none.
    x = layers.PointSIFT(radius, depth=1)(x + keras.ops.max(x, axis=1, keepdims=True), xyz)
    return keras.ops.concatenate([x, features], axis=-1)


def batch(sizes, points):
    xyz, features = np.full((2, len(sizes), points, 3), 1e4, np.float32)
    for row, size in enumerate(sizes):
        xyz[row, :size], features[row, :size] = np.random.default_rng(size).uniform(0, 3, (2, size, 3))
    return {"xyz": xyz, "features": features[..., :1], "mask": np.arange(points) < np.c_[sizes]}


@pytest.mark.filterwarnings("error:.*build")
def test_neither_padding_nor_saving_changes_a_clouds_logits(tmp_path):
    model = from_network(network, scenes.SPEC)
    alone = model(batch([40], 40))[0]
    model.save(tmp_path / "own.keras")
    together = load_model(tmp_path / "own.keras")(batch([90, 0, 40], 100)).numpy()
    np.testing.assert_allclose(together[2, :40], alone, atol=1e-4)
    assert np.std(alone) > 0.01 and not together[1].any()

    # In training, batch statistics must leave the padding out too.
    first, second = (model(batch(sizes, 90), training=True)[0] for sizes in ([40], [40, 0]))
    np.testing.assert_allclose(first, second, atol=1e-4)


def test_a_run_knows_the_same_network_again_and_no_other():
    def described(units):
        model = from_network(lambda features, xyz: keras.layers.Dense(units)(features), scenes.SPEC)
        return Blueprint.of(model).describe(TrainingConfig())

    assert described(4) == described(4) != described(5)


class Unregistered(keras.layers.Layer):
    def call(self, values):
        return 2 * values


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (lambda features, xyz: keras.layers.Lambda(lambda it: 2 * it)(features), "could not be loaded"),
        (lambda features, xyz: Unregistered()(features), "locate class 'Unregistered'"),
        (lambda features, xyz: keras.ops.max(features, axis=1), r"\[batch, points, width\]"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(mask|lambda)")
def test_a_network_that_would_fail_later_is_refused_at_once(fn, message):
    with pytest.raises(UserError, match=message):
        from_network(fn, scenes.SPEC)
