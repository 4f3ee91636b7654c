"""What must not change a label. An untrained model flips labels most easily, so every model is tried so."""

import keras
import laspy
import numpy as np
import pyproj
import pytest

from tests import scenes
from tests.inference.stand_in import Told
from tfpointseg import Segmenter, models
from tfpointseg.inference import tile_labeller
from tfpointseg.inference.arrays import predict_arrays
from tfpointseg.inference.options import InputOptions
from tfpointseg.inference.prediction import OutputOptions, predict_files
from tfpointseg.inference.window_labeller import LocalLabeller


@pytest.fixture(scope="module", params=list(models.MODELS))
def untrained(request):
    keras.utils.set_random_seed(0)
    return Segmenter(models.create(request.param, scenes.SPEC))


def accuracy(segmenter, xyz, features, codes):
    return (segmenter.predict(xyz, features) == codes).mean()


def test_the_trained_model_labels_an_unseen_town(town_segmenter, scene):
    assert accuracy(town_segmenter, *scene) > 0.95


def test_a_second_run_and_another_order_give_the_same_answers(untrained, scene):
    xyz, features, codes = scene
    labels, confidence = untrained.predict(xyz, features, return_confidence=True)
    assert confidence.std() > 0
    for order in (np.arange(len(xyz)), np.random.default_rng(0).permutation(len(xyz)), np.argsort(codes)):
        again, again_confidence = untrained.predict(xyz[order], features[order], return_confidence=True)
        np.testing.assert_array_equal(again, labels[order])
        np.testing.assert_allclose(again_confidence, confidence[order], rtol=1e-5)


def test_four_files_with_other_labels_get_the_answers_of_one(untrained, scene, tmp_path):
    xyz, features, codes = scene
    labeller = LocalLabeller(untrained.model)
    quarter = (xyz[:, :2] > scenes.ORIGIN[:2] + np.array([21, 26])) @ [1, 2]
    scenes.write_las(tmp_path / "whole/all.laz", xyz, features, codes)
    for number in range(4):
        own = quarter == number
        scenes.write_las(tmp_path / f"cut/{number}.laz", xyz[own], features[own], np.zeros_like(codes[own]))
    options = OutputOptions(confidence=True)
    for name in ("whole", "cut"):
        predict_files(labeller, [tmp_path / name], tmp_path / "out", options=options)

    whole = laspy.read(tmp_path / "out/all.laz")
    for number in range(4):
        part = laspy.read(tmp_path / f"out/{number}.laz")
        assert (part.classification == whole.classification[quarter == number]).mean() >= 0.999
        assert np.isclose(part.confidence, whole.confidence[quarter == number], rtol=1e-3).mean() >= 0.999


@pytest.mark.parametrize("count", [0, 1, 2, 15])
def test_a_few_points_all_get_a_class(untrained, scene, count):
    xyz, features, _ = scene
    labels = untrained.predict(xyz[:count], features[:count])
    assert len(labels) == count
    assert np.isin(labels, [2, 5, 6]).all()


def test_thousands_of_copies_of_one_point_share_a_class(untrained):
    labels = untrained.predict(np.tile(scenes.ORIGIN, (5000, 1)), without=["intensity"])
    assert len(labels) == 5000
    assert set(labels) in ({2}, {5}, {6})


def test_rows_without_a_position_are_marked_and_change_no_other(untrained, scene):
    xyz, features, _ = scene
    broken = np.array([[np.nan, 0, 0], [*xyz[0, :2], np.inf], [-np.inf] * 3, [1e30, 0, 0]])
    labels = untrained.predict(np.r_[broken, xyz], np.r_[features[:4], features])
    assert labels[:4].tolist() == [scenes.SPEC.unlabelled_code] * 4
    np.testing.assert_array_equal(labels[4:], untrained.predict(xyz, features))


def test_a_large_offset_keeps_the_score(town_segmenter, scene):
    xyz, features, codes = scene
    moved = accuracy(town_segmenter, xyz + np.array([651000.37, 5412000.11, 1500.23]), features, codes)
    assert moved == pytest.approx(accuracy(town_segmenter, *scene), abs=0.01)


def test_a_file_in_feet_gets_the_labels_of_one_in_metres(town_segmenter, labeller, scene, tmp_path):
    xyz, features, codes = scene
    feet = pyproj.CRS("EPSG:2263+6360")
    path = scenes.write_las(tmp_path / "feet.laz", xyz * 3937 / 1200, features, codes, crs=feet)
    predict_files(labeller, [path], tmp_path / "out")
    written = laspy.read(tmp_path / "out/feet.laz").classification
    assert (written == town_segmenter.predict(xyz, features)).mean() > 0.99


def test_another_intensity_range_changes_nothing(town_segmenter, scene):
    xyz, features, _ = scene
    same = town_segmenter.predict(xyz, features * 37 + 2000) == town_segmenter.predict(xyz, features)
    assert same.mean() >= 0.999


def test_strays_leave_the_rest_alone(town_segmenter, scene):
    xyz, features, _ = scene
    rng = np.random.default_rng(0)
    strays = xyz[:90] + np.repeat([[0, 0, 1], [0, 0, -1], [9, 9, 0]], 30, axis=0) * rng.uniform(
        30, 900, (90, 1)
    )
    labels = town_segmenter.predict(np.r_[xyz, strays], np.r_[features, features[:90]])
    assert (labels[: len(xyz)] == town_segmenter.predict(xyz, features)).mean() >= 0.998


@pytest.mark.parametrize("limit", [6000, 1500])
def test_a_tile_too_dense_to_hold_is_labelled_in_bounded_windows(labeller, scene, limit, monkeypatch):
    sizes, call = [], LocalLabeller.__call__
    monkeypatch.setattr(tile_labeller, "WINDOW_POINTS", limit)
    monkeypatch.setattr(LocalLabeller, "__call__", lambda *a: sizes.append(len(a[1])) or call(*a))
    xyz, features, codes = (np.repeat(values, 4, axis=0) for values in scene)
    assert accuracy(Segmenter(labeller.model), xyz, features, codes) > 0.93
    assert max(sizes) <= limit


@pytest.mark.parametrize("side", [3, 30])
def test_each_point_of_a_dense_tile_gets_its_own_answer(side, monkeypatch):
    monkeypatch.setattr(tile_labeller, "WINDOW_POINTS", 3000)
    rng, model = np.random.default_rng(0), Told()
    xyz, told = scenes.ORIGIN + rng.random((40_000, 3)) * (side, side, 0.4), rng.integers(3, size=40_000)
    codes, _ = predict_arrays(model, xyz, told[:, None], InputOptions(any_spacing=True))
    np.testing.assert_array_equal(codes, model.spec.output_codes[told])
    assert max(map(len, model.seen)) <= 3000


def test_another_trace_of_the_model_gives_the_same_bits(untrained, scene):
    first, second = (
        segmenter.predict(*scene[:2], return_confidence=True)
        for segmenter in (untrained, Segmenter(untrained.model))
    )
    np.testing.assert_array_equal(first, second)
