import keras
import numpy as np

from tfpointseg.training.config import Recipe
from tfpointseg.training.optimizers import create_optimizer


def test_adamw_steps_like_keras_and_decays_only_matrices():
    models = [
        keras.Sequential([keras.Input([3]), keras.layers.Dense(2, None, True, "ones", "ones")]) for _ in "ab"
    ]
    ours = create_optimizer(Recipe(optimizer="adamw", learning_rate=0.1, weight_decay=0.5), models[0])
    reference = keras.optimizers.AdamW(0.1, weight_decay=0.5)
    reference.exclude_from_weight_decay(var_names=["bias"])
    rng = np.random.default_rng(0)
    for _ in range(5):
        gradients = [keras.ops.array(rng.normal(size=shape), "float32") for shape in ((3, 2), (2,))]
        for optimizer, model in zip((ours, reference), models, strict=True):
            optimizer.apply(gradients, model.trainable_weights)
    for found, expected in zip(*(model.get_weights() for model in models), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_muon_steps_like_keras_with_adamw_for_the_narrow_matrices():
    def network():
        hidden, last = keras.layers.Dense(32, name="hidden"), keras.layers.Dense(2, name="last")
        return keras.Sequential([keras.Input([40]), hidden, last])

    models = [network(), network()]
    models[1].set_weights(models[0].get_weights())
    ours = create_optimizer(Recipe(learning_rate=0.1, weight_decay=0.5), models[0])
    settings = {"weight_decay": 0.5, "adam_weight_decay": 0.5, "momentum": 0.9, "ns_steps": 4}
    reference = keras.optimizers.Muon(0.1, exclude_layers=["last"], **settings)
    reference.exclude_from_weight_decay(var_names=["bias"])
    rng = np.random.default_rng(0)
    for _ in range(5):
        gradients = [
            keras.ops.array(rng.normal(size=weight.shape), "float32") for weight in models[0].weights
        ]
        for optimizer, model in zip((ours, reference), models, strict=True):
            optimizer.apply(gradients, model.trainable_weights)
    for found, expected in zip(*(model.get_weights() for model in models), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)
