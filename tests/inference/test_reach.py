"""The default network sees far, across files and windows."""

import keras
import laspy
import numpy as np
import pytest

from tests import scenes
from tfpointseg import Segmenter, models
from tfpointseg.inference.window_graph import label_window

SPEC = scenes.SPEC.model_copy(update={"voxel_size": 0.33, "features": ()})
NETWORK = {"widths": (8, 8), "depths": (1, 1), "neighbors": 6, "point_width": 8, "context_width": 8}
# A corner of the default windows' grid.
CORNER = np.array([5000, 50000, 0]) * 384 * SPEC.voxel_size


# On two levels, four grids lie whole voxels apart, so they have the same voxels.
@pytest.fixture(scope="module", params=[1, 4], ids=["one grid", "four grids"])
def segmenter(request):
    keras.utils.set_random_seed(0)
    return Segmenter(models.create("sitenet", SPEC, grids=request.param, **NETWORK))


def field(west, east, height=0.0):
    """A strip 12 m wide that crosses no edge between windows but those at right angles to it."""
    rng = np.random.default_rng(abs(west))
    xy = rng.uniform([west, 50], [east, 62], (4 * 12 * (east - west), 2))
    return (np.c_[xy, rng.normal(height, 0.02, len(xy))] + CORNER).round(3)


def test_a_drop_100_m_away_in_another_file_and_window_changes_the_answers(segmenter, tmp_path):
    def confidence(name, height):
        for part, xyz in (
            ("near", field(0, 5)),
            ("between", field(-100, 0)),
            ("far", field(-120, -100, height)),
        ):
            scenes.write_las(
                tmp_path / name / f"{part}.laz", xyz, np.zeros((len(xyz), 1)), np.zeros(len(xyz), int)
            )
        segmenter.predict_files(tmp_path / name, tmp_path / "out" / name, confidence=True)
        return np.array(laspy.read(tmp_path / "out" / name / "near.laz").confidence)

    level = confidence("level", 0)
    np.testing.assert_array_equal(confidence("again", 0), level)
    assert np.mean(confidence("drop", -10) != level) > 0.9


def test_context_stands_in_for_the_rest_of_the_scene(segmenter):
    xyz = np.concatenate([field(-120, -30), field(-30, 40, 9), field(40, 120)])
    # One point a voxel, so that a window's origin has no say in which are kept.
    xyz = xyz[np.unique(np.floor(xyz / SPEC.voxel_size), axis=0, return_index=True)[1]]
    _, tiled = segmenter.predict(xyz, return_confidence=True)
    features = np.zeros((len(xyz), 0), np.float32)
    whole = label_window(segmenter.model, xyz, features)[1].numpy()
    east = xyz[:, 0] > CORNER[0]
    alone = label_window(segmenter.model, xyz[east], features[east])[1].numpy()
    # Nearer to a window's edge, the U-Net would see a little past the margin.
    inside = abs(xyz[:, 0] - CORNER[0]) > 12
    # With another origin, a point on a cell's very edge may round into the next.
    assert np.mean(abs(tiled - whole)[inside] > 1e-5) < 0.02
    assert np.mean(abs(alone - whole[east])[inside[east]] > 1e-5) > 0.1


def test_points_of_one_voxel_get_answers_of_their_own(segmenter):
    xyz = field(0, 10)
    _, confidence = segmenter.predict(np.r_[xyz, xyz + np.array([0, 0, 0.01])], return_confidence=True)
    assert np.mean(confidence[: len(xyz)] != confidence[len(xyz) :]) > 0.9
