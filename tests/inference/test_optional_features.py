"""A model, such as the bundled one, that takes input with or without some of its features."""

import logging

import laspy
import numpy as np
import pytest

from tests import scenes
from tfpointseg import Segmenter, load_model, models
from tfpointseg.errors import UserError
from tfpointseg.inference.options import InputOptions
from tfpointseg.inference.prediction import OutputOptions, predict_files
from tfpointseg.inference.window_labeller import LocalLabeller

FEATURES = ("intensity", "return_number", "number_of_returns")
XYZ, INTENSITY, CODES = scenes.town(seed=3, side=24)
RETURNS = {"return_number": 1 + (CODES == 6), "number_of_returns": 1 + 2 * (CODES == 6)}


@pytest.fixture(scope="module")
def segmenter(tmp_path_factory):
    spec = scenes.SPEC.model_copy(update={"features": FEATURES, "optional_features": FEATURES})
    path = tmp_path_factory.mktemp("model") / "optional.keras"
    models.create("gridnet", spec, **scenes.TINY_GRIDNET).save(path)
    return Segmenter(load_model(path))


@pytest.fixture(scope="module")
def labeller(segmenter):
    return LocalLabeller(segmenter.model)


def confidence(labeller, path, *without):
    """It shows what the model saw more finely than the classes do."""
    output, options = path.parent / "out", OutputOptions(confidence=True)
    summary = predict_files(labeller, [path], output, inputs=InputOptions(without=without), options=options)
    assert not summary.failures
    return np.array(laspy.read(output / path.name).confidence)


@pytest.mark.parametrize(
    ("intensity", "returns", "without"),
    [
        (0 * INTENSITY, RETURNS, ["intensity"]),
        (INTENSITY, {}, ["returns"]),
        (INTENSITY, RETURNS | {"return_number": np.ones_like(CODES)}, ["returns"]),
        (0 * INTENSITY, {}, ["intensity", "returns"]),
    ],
)
def test_an_unfilled_field_is_hidden_in_files_and_arrays(
    segmenter, labeller, tmp_path, intensity, returns, without
):
    full = scenes.write_las(tmp_path / "full.laz", XYZ, INTENSITY, CODES, **RETURNS)
    expected = confidence(labeller, full, *without)
    assert not np.allclose(expected, confidence(labeller, full))
    poor = scenes.write_las(tmp_path / "poor.laz", XYZ, intensity, CODES, **returns)
    np.testing.assert_array_equal(confidence(labeller, poor), expected)
    _, of_arrays = segmenter.predict(XYZ, {"intensity": intensity, **returns}, return_confidence=True)
    np.testing.assert_allclose(of_arrays, expected, rtol=1e-5)


def test_bare_coordinates_are_labelled_with_one_message_for_all_files(segmenter, labeller, tmp_path, caplog):
    for name, shift in {"a": 0, "b": 5000}.items():
        np.savetxt(tmp_path / f"{name}.xyz", XYZ + shift, "%.3f")
    with caplog.at_level(logging.INFO, "tfpointseg"):
        predict_files(labeller, [tmp_path], tmp_path / "out")
    assert caplog.text.count("no usable") == caplog.text.count("2 of the files hold no usable intensity") == 1
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "out/a.xyz")[:, 3], segmenter.predict(XYZ))


def test_a_misspelt_feature_to_leave_out_is_refused(labeller, tmp_path):
    with pytest.raises(UserError, match="--without intensty names no feature"):
        confidence(labeller, scenes.write_las(tmp_path / "a.laz", XYZ, INTENSITY, CODES), "intensty")


def test_a_spec_without_optional_features_is_stored_as_before():
    assert "optional_features" not in scenes.SPEC.model_dump_json()
