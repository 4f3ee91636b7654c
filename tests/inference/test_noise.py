"""Points that are already coded as noise."""

import laspy
import numpy as np
import pytest

from tests import scenes
from tests.inference.stand_in import ByHeight
from tfpointseg.inference.evaluation import evaluate_files
from tfpointseg.inference.options import OutputOptions
from tfpointseg.inference.prediction import predict_files
from tfpointseg.inference.truth import Truth
from tfpointseg.io import ReadOptions, open_file

XYZ, INTENSITY, CODES = scenes.town(seed=3, side=24)
FINDS_LOW_NOISE = {"classes": {"ground": (2,), "noise": (7,), "rest": (6, 5)}, "ignore": (18,)}


@pytest.fixture
def noisy(tmp_path):
    """The town, after 10 low and 10 high points."""
    noise = XYZ[:20] + np.repeat([[0, 0, -30], [0, 0, 300]], 10, axis=0)
    codes = np.r_[[7] * 10, [18] * 10, CODES]
    return scenes.write_las(
        tmp_path / "noisy.laz", np.r_[noise, XYZ], np.r_[INTENSITY[:20], INTENSITY], codes
    )


def sees(model):
    heights = np.concatenate(model.seen)[:, 2] - scenes.ORIGIN[2]
    return {code for code, seen in {7: heights.min() < -10, 18: heights.max() > 100}.items() if seen}


@pytest.mark.parametrize("label", [None, "truth"])
def test_they_keep_their_class_and_change_no_other(noisy, tmp_path, label):
    clean = scenes.write_las(tmp_path / "clean.laz", XYZ, INTENSITY, CODES)
    for path in (clean, noisy):
        predict_files(ByHeight(), [path], tmp_path / "out", reading=ReadOptions(label=label))
    expected, written = (laspy.read(tmp_path / "out" / path.name).classification for path in (clean, noisy))
    np.testing.assert_array_equal(written, np.r_[[7] * 10, [18] * 10, expected])


def test_withheld_and_kept_points_survive_in_a_file_without_the_label_field(tmp_path):
    codes = np.resize([9, 17, 1], len(XYZ))
    path = scenes.write_las(tmp_path / "a.laz", XYZ, INTENSITY, codes, withheld=codes == 9)
    model = ByHeight(reading=ReadOptions(label="truth"))
    (copy,) = predict_files(model, [path], tmp_path / "out", options=OutputOptions(keep=(17,))).written
    np.testing.assert_array_equal(np.array(laspy.read(copy).classification) == codes, codes != 1)


def test_a_model_sees_a_code_that_is_no_noise_to_it(noisy, tmp_path):
    model = ByHeight(classes={"ground": (2,), "people": (7,), "rest": (6, 5)})
    predict_files(model, [noisy], tmp_path / "out")
    assert sees(model) == {7}


def test_noise_stays_where_the_models_own_7_is_recoded(noisy, tmp_path):
    model = ByHeight(classes={"ground": (2,), "people": (7,), "rest": (6, 5)})
    options = OutputOptions.of(recode=[(7, 1)])
    (copy,) = predict_files(model, [noisy], tmp_path / "out", options=options).written
    assert sees(model) == set()
    assert (np.array(laspy.read(copy).classification)[:10] == 7).all()


def test_a_model_that_finds_noise_sees_coded_noise_only_when_it_is_scored(noisy, tmp_path):
    predicting, scored, plain = ByHeight(**FINDS_LOW_NOISE), ByHeight(**FINDS_LOW_NOISE), ByHeight()
    predict_files(predicting, [noisy], tmp_path / "out")
    assert evaluate_files(scored, [open_file(noisy)])["support"]["noise"] == 10
    assert evaluate_files(plain, [open_file(noisy)])["points"] == len(XYZ)
    assert (sees(predicting), sees(scored), sees(plain)) == (set(), {7, 18}, set())


def test_noise_is_shown_but_not_scored_in_a_dataset_without_a_class_for_it(noisy):
    model = ByHeight(**FINDS_LOW_NOISE)
    scores = evaluate_files(model, [open_file(noisy)], truth=Truth(ByHeight().spec))
    assert sees(model) == {7, 18}
    assert [(it["code"], it["reason"]) for it in scores["left_out"]] == [(7, "noise"), (18, "noise")]
