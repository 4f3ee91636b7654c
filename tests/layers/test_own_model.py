"""`PointSIFT` in a functional model that a user wrote."""

import subprocess
import sys

import keras
import numpy as np
import pytest

import tfpointseg

LOAD_AND_PREDICT = """
import keras, numpy as np, tfpointseg
np.save("answers.npy", keras.saving.load_model("own.keras")(list(np.load("inputs.npy"))))
"""


def floors_and_walls(seed, clouds=16, points=128):
    """Each cloud is a floor (0) and a wall (1). The colours are noise, so only the shape can tell."""
    rng = np.random.default_rng(seed)
    xyz, colours = rng.random((2, clouds, points, 3), np.float32)
    labels = rng.integers(0, 2, (clouds, points))
    xyz[labels == 0, 2] = 0.5
    xyz[labels == 1, 0] = 2
    return [xyz, colours], labels


@pytest.mark.slow
def test_it_fits_saves_and_loads_in_a_fresh_process(tmp_path):
    keras.utils.set_random_seed(0)
    xyz, colours = keras.Input((None, 3)), keras.Input((None, 3))
    x = tfpointseg.layers.PointSIFT(radius=0.3, units=16)(colours, xyz)
    model = keras.Model([xyz, colours], keras.layers.Dense(2)(x))
    model.compile(keras.optimizers.Adam(0.01), tfpointseg.losses.PointCrossentropy())
    model.fit(*floors_and_walls(0), batch_size=2, epochs=8, verbose=0)

    inputs, labels = floors_and_walls(1, points=100)
    logits = model(inputs).numpy()
    assert (logits.argmax(axis=-1) == labels).mean() > 0.95

    model.save(tmp_path / "own.keras")
    np.save(tmp_path / "inputs.npy", inputs)
    subprocess.run([sys.executable, "-c", LOAD_AND_PREDICT], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "answers.npy"), logits, atol=1e-5)


@pytest.mark.parametrize("marked_by", ["mask argument", "Masking layer", "NaN coordinates"])
def test_padding_changes_nothing_through_two_modules(marked_by):
    xyz, colours, mask = keras.Input((None, 3)), keras.Input((None, 3)), keras.Input((None,), dtype="bool")
    x = keras.layers.Masking()(colours) if marked_by == "Masking layer" else colours
    x = tfpointseg.layers.PointSIFT(0.3, 8, 1)(x, xyz, mask=mask if marked_by == "mask argument" else None)
    model = keras.Model([xyz, colours, mask], tfpointseg.layers.PointSIFT(0.3, depth=1)(x, xyz))

    (points, values), _ = floors_and_walls(0, clouds=2)
    real = np.tile(np.arange(128) < 90, (2, 1))
    expected = model([points[:, :90], values[:, :90], real[:, :90]], training=True)
    values[~real] = 0
    if marked_by == "NaN coordinates":
        points[~real] = np.nan
    padded = model([points, values, real], training=True).numpy()
    np.testing.assert_allclose(padded[:, :90], expected, atol=1e-4)
    assert padded[real].any() and not padded[~real].any()


def test_swapped_arguments_are_explained():
    with pytest.raises(ValueError, match=r"and then coordinates \[batch, points, 3\]"):
        tfpointseg.layers.PointSIFT(0.1)(np.zeros((1, 9, 3), np.float32), np.zeros((1, 9, 6), np.float32))
