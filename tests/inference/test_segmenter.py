import numpy as np
import pytest

from tests import scenes
from tfpointseg import Segmenter, models
from tfpointseg.errors import UserError
from tfpointseg.inference import segmenter


def test_features_may_be_named_and_chunks_do_not_show(town_segmenter, scene, monkeypatch):
    xyz, features, _ = scene
    expected = town_segmenter.predict(xyz, features)
    monkeypatch.setattr(segmenter, "CHUNK_SIZE", 1000)
    np.testing.assert_array_equal(town_segmenter.predict(xyz, {"intensity": features[:, 0]}), expected)


def test_wrong_arrays_are_refused_with_what_was_expected(town_segmenter, scene):
    xyz, features, _ = scene
    for arguments, message in [
        ((xyz[:, :2], features), r"\[n, 3\]"),
        ((xyz,), "intensity"),
        ((xyz, features[:5]), "shape"),
        ((xyz, {"red": features}), "missing"),
        ((xyz, {"intensity": features[:5]}), "one value for each"),
        ((xyz * 100, features), "apart"),
        ((xyz.astype(np.float32), features), "float64"),
    ]:
        with pytest.raises(UserError, match=message):
            town_segmenter.predict(*arguments)


def test_unscaled_colours_are_refused():
    spec = scenes.SPEC.model_copy(update={"features": ("red", "green", "blue")})
    with pytest.raises(UserError, match="255"):
        Segmenter(models.create("gridnet", spec, **scenes.TINY_GRIDNET)).predict([[0, 0, 0]], [[200, 0, 0]])
