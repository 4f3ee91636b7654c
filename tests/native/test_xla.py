"""With a GPU present Keras turns XLA on, which has no kernels for the ops, unless a layer opts out."""

import keras
import pytest
import tensorflow as tf

from tests import scenes
from tests.models.tiny import TINY
from tfpointseg import models


@pytest.fixture
def uses_xla(monkeypatch):
    def uses_xla(model):
        with monkeypatch.context() as patch:
            gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
            patch.setattr(tf.config, "list_physical_devices", lambda *_: [gpu])
            model.compile(optimizer="sgd", loss="mse")
        return model.jit_compile

    return uses_xla


def test_the_simulated_gpu_turns_xla_on_for_a_plain_model(uses_xla):
    assert uses_xla(keras.Sequential([keras.layers.Dense(2)]))


@pytest.mark.parametrize("name", TINY)
def test_every_model_keeps_xla_off(uses_xla, name):
    assert not uses_xla(models.create(name, scenes.SPEC, **TINY[name]))
