import numpy as np
import pytest
import tensorflow as tf
from scipy.spatial.distance import pdist

from tests import scenes
from tfpointseg.records import crops
from tfpointseg.records.augmentation import Augmentation
from tfpointseg.records.example import TileRecord
from tfpointseg.tiling import Window

STILL = Augmentation(scale=0, stretch=0, jitter=0, feature_noise=0, feature_dropout=0, thinning=0)


@pytest.fixture(scope="module")
def tile():
    """Each point's only feature is its row, so that a crop can be traced back."""
    xyz, _, codes = scenes.town(seed=0, side=32)
    xyz = (xyz - scenes.ORIGIN).astype(np.float32)
    rows = np.arange(len(xyz), dtype=np.float32)[:, None]
    voxels = len(np.unique(np.floor(xyz / 0.5), axis=0))
    fields = (xyz, rows, scenes.SPEC.class_indices(codes, "").astype(np.int32), len(xyz), voxels, [0, 0, 0])
    return TileRecord(*map(tf.constant, fields))


def crop(tile, seed, augmentation=STILL):
    return crops.training_crop(tile, tf.constant(7), [seed, 0], scenes.SPEC, scenes.TINY_WINDOW, augmentation)


def test_a_crop_is_a_rigid_copy_of_one_point_a_voxel_around_its_centre(tile):
    inputs, labels = crop(tile, seed=1)
    xyz, rows = inputs["xyz"].numpy(), inputs["features"].numpy()[:, 0].astype(int)
    source = tile.xyz.numpy()

    assert len(np.unique(np.floor(xyz / 0.5), axis=0)) == len(xyz) == scenes.TINY_WINDOW.points
    np.testing.assert_array_equal(labels, tile.labels.numpy()[rows])
    np.testing.assert_allclose(pdist(xyz), pdist(source[rows]), atol=1e-3)
    assert np.ptp(xyz[:, 2] - source[rows, 2]) < 1e-3
    distances = np.hypot(*(source - source[7])[:, :2].T)
    assert distances[rows].max() <= np.sort(distances)[2 * len(rows)]


def test_a_seed_repeats_a_crop_and_another_seed_picks_other_points(tile):
    first, again, other = (crop(tile, seed, Augmentation())[0] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first["xyz"], again["xyz"])
    assert set(crop(tile, 1)[0]["features"].numpy().flat) != set(crop(tile, 2)[0]["features"].numpy().flat)
    assert not np.array_equal(first["xyz"], other["xyz"])


def test_features_that_come_together_go_missing_together():
    names = ["red", "green", "blue", "intensity"]
    vary = Augmentation(feature_dropout=0.5).vary_features
    missing = np.isnan([vary(tf.zeros([1, 4]), names, [seed, 0])[0] for seed in range(60)])
    assert (missing[:, 0] == missing[:, 1]).all() and (missing[:, 0] == missing[:, 2]).all()
    assert (missing[:, 0] != missing[:, 3]).any()
    assert 0.3 < missing.mean() < 0.7


def test_feature_noise_follows_the_spread_and_spares_returns_and_gaps():
    rng = np.random.default_rng(0)
    features = np.c_[rng.normal(1000, 2, 4000), rng.integers(1, 4, 4000)].astype(np.float32)
    features[:100, 0] = np.nan
    vary = Augmentation(feature_noise=1, feature_dropout=0).vary_features
    changes = (
        np.array([vary(features, ["reflectance", "return_number"], [n, 0]) for n in range(30)]) - features
    )
    assert not changes[:, :, 1].any()
    assert np.isnan(changes[:, :100, 0]).all()
    deviations = changes[:, 100:, 0].std(axis=1)
    assert deviations.min() < 0.4 and 1.2 < deviations.max() < 1.7


def test_a_thinned_crop_reaches_further_for_its_points(tile):
    sparse = STILL.model_copy(update={"thinning": 1, "least_kept": 0.1})
    reach = [[np.ptp(crop(tile, n, how)[0]["xyz"][:, 0]) for n in range(8)] for how in (STILL, sparse)]
    assert max(reach[1]) > 1.3 * max(reach[0])


@pytest.mark.parametrize("extent", [10, 24, 256])
def test_validation_windows_score_each_voxel_once(tile, extent):
    windows = crops.validation_windows(tile, 64, scenes.SPEC, Window(extent=extent, margin=4, points=1))
    scored = np.concatenate([inputs["xyz"][labels >= 0] for inputs, labels in windows])
    assert len(np.unique(np.floor(scored / 0.5), axis=0)) == len(scored) == tile.core_voxels
