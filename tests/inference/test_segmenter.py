import laspy
import numpy as np
import pytest

from tests import scenes
from tfpointseg import Segmenter, models
from tfpointseg.datasets import draft_dataset, load_dataset
from tfpointseg.errors import UserError
from tfpointseg.inference import scan


def test_features_may_be_named_and_chunks_do_not_show(town_segmenter, scene, monkeypatch):
    xyz, features, _ = scene
    expected = town_segmenter.predict(xyz, features)
    monkeypatch.setattr(scan, "CHUNK_POINTS", 1000)
    np.testing.assert_array_equal(town_segmenter.predict(xyz, {"intensity": features[:, 0]}), expected)


def test_wrong_arrays_are_refused_with_what_was_expected(town_segmenter, scene):
    xyz, features, _ = scene
    for arguments, message in [
        ((xyz[:, :2], features), r"\[n, 3\]"),
        ((xyz,), "intensity"),
        ((xyz, features[:5]), "shape"),
        ((xyz, {"red": features}), "lacks intensity"),
        ((xyz, {"intensity": features[:5]}), "one value for each"),
        ((xyz, 0 * features), "one value throughout"),
        (((xyz - scenes.ORIGIN) * [1e-5, 1e-5, 1], features), "degrees"),
        ((xyz * 100, features), "apart"),
        ((xyz.astype(np.float32), features), "float64"),
    ]:
        with pytest.raises(UserError, match=message):
            town_segmenter.predict(*arguments)


def test_unscaled_colours_are_refused():
    spec = scenes.SPEC.model_copy(update={"features": ("red", "green", "blue")})
    with pytest.raises(UserError, match="255"):
        Segmenter(models.create("gridnet", spec, **scenes.TINY_GRIDNET)).predict([[0, 0, 0]], [[200, 0, 0]])


def test_files_get_the_labels_and_the_score_of_their_arrays(town_segmenter, scene, tmp_path):
    xyz, features, truth = scene
    tile, copy = scenes.write_las(tmp_path / "tiles/a.laz", *scene), tmp_path / "labelled/a.laz"
    for paths in (str(tile.parent), tile.parent.glob("*.laz")):  # The second call finds the copy finished.
        assert town_segmenter.predict_files(paths, copy.parent) == [copy]
    codes = laspy.read(copy).classification
    assert (codes == town_segmenter.predict(xyz, features)).mean() > 0.999
    assert town_segmenter.evaluate(tile)["overall_accuracy"] == pytest.approx((codes == truth).mean())


def test_a_dataset_is_scored_on_its_held_out_ground_alone(town_segmenter, scene, tmp_path):
    draft_dataset(scenes.write_las(tmp_path / "a.laz", *scene), tmp_path / "town.yaml")
    dataset, (x, y, _) = load_dataset(tmp_path / "town.yaml"), scene[0].T
    inside = [
        (x >= west) & (x < east) & (y >= south) & (y < north)
        for west, south, east, north in dataset.areas.val
    ]
    assert town_segmenter.evaluate(dataset)["points"] == pytest.approx(np.any(inside, axis=0).sum(), abs=5)


def test_a_damaged_file_is_raised_once_the_others_are_labelled(town_segmenter, scene, tmp_path):
    scenes.write_las(tmp_path / "tiles/a.laz", *scene)
    (tmp_path / "tiles/b.laz").write_bytes(b"no points here")
    with pytest.raises(UserError, match=r"b\.laz"):
        town_segmenter.predict_files(tmp_path / "tiles", tmp_path / "labelled")
    assert [path.name for path in tmp_path.glob("labelled/*.laz")] == ["a.laz"]


def test_a_column_of_nan_is_a_missing_feature(town_segmenter, scene):
    xyz, features, _ = scene
    np.testing.assert_array_equal(
        town_segmenter.predict(xyz, features * np.nan), town_segmenter.predict(xyz, without=["intensity"])
    )
