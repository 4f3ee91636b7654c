import numpy as np
import pytest
import tensorflow as tf
from scipy.spatial.distance import pdist

from tests import scenes
from tfpointseg.records import crops
from tfpointseg.records.augmentation import Augmentation
from tfpointseg.records.example import TileRecord
from tfpointseg.records.relief import over_cliffs, roof_classes
from tfpointseg.tiling import Window

CHANGES = (
    "scale",
    "stretch",
    "jitter",
    "hills",
    "strays",
    "roofs",
    "cliffs",
    "feature_noise",
    "feature_dropout",
    "thinning",
)
STILL = Augmentation(**dict.fromkeys(CHANGES, 0))
FAR_SIGHTED = Window(extent=64, margin=16, points=1500, reach=256)


@pytest.fixture(scope="module")
def tile():
    """Each point's only feature is its row, so that a crop can be traced back."""
    xyz, _, codes = scenes.town(seed=0, side=32)
    xyz = (xyz - scenes.ORIGIN).astype(np.float32)
    rows = np.arange(len(xyz), dtype=np.float32)[:, None]
    voxels = len(np.unique(np.floor(xyz / 0.5), axis=0))
    fields = (xyz, rows, scenes.SPEC.class_indices(codes, "").astype(np.int32), len(xyz), voxels, [0, 0, 0])
    context = np.c_[4 * np.argwhere(np.ones((80, 80))) - 140, np.full(6400, -1)].astype(np.float32)
    return TileRecord(*map(tf.constant, (*fields, context)))


def crop(tile, seed, augmentation=STILL, window=scenes.TINY_WINDOW):
    return crops.training_crop(tile, tf.constant(7), [seed, 0], scenes.SPEC, window, augmentation)


def changed(tile, seed, **changes):
    """A crop's labels, its points' original ones, and how far its points and its context have risen."""
    inputs, labels = crop(tile, seed, STILL.model_copy(update=changes), FAR_SIGHTED)
    rows = inputs["features"].numpy()[:, 0].astype(int)
    rises = inputs["xyz"].numpy()[:, 2] - tile.xyz.numpy()[rows, 2]
    # The context is level, and mostly lies beyond any roof.
    shift = np.median(inputs["context"][:, 2]) + 1
    return (
        labels.numpy(),
        tile.labels.numpy()[rows],
        rises - shift,
        inputs["context"].numpy()[:, 2] + 1 - shift,
    )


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


def test_context_moves_with_the_crop_and_ends_at_the_reach(tile):
    inputs, _ = crop(tile, 3, window=FAR_SIGHTED)
    assert "context" not in crop(tile, 3)[0]
    near = np.hypot(*(tile.context - tile.xyz[7]).numpy()[:, :2].T) < 256 * 0.5
    row = int(inputs["features"][0, 0])
    expected = np.linalg.norm(tile.context[near] - tile.xyz[row], axis=1)
    np.testing.assert_allclose(
        np.linalg.norm(inputs["context"] - inputs["xyz"][0], axis=1), expected, atol=1e-3
    )


def test_strays_are_unlabelled_and_mostly_just_below(tile):
    rises = []
    for seed in range(8):
        inputs, labels = crop(tile, seed, STILL.model_copy(update={"strays": 1}))
        rows, labels = inputs["features"].numpy()[:, 0].astype(int), labels.numpy()
        moves = inputs["xyz"].numpy()[:, 2] - tile.xyz.numpy()[rows, 2]
        np.testing.assert_array_equal(labels[labels >= 0], tile.labels.numpy()[rows][labels >= 0])
        assert np.ptp(moves[labels >= 0]) < 1e-3
        rises.extend(moves[labels < 0] - np.median(moves))
    assert np.abs(rises).min() > 0.5 and -3 < np.median(rises) < -1 and max(rises) > 20


def test_hills_are_no_steeper_than_asked():
    line = tf.constant(np.c_[np.arange(500), np.zeros((500, 2))], tf.float32)
    hilly = STILL.model_copy(update={"hills": 1, "steepest": 0.5})
    slopes = [np.abs(np.diff(hilly.move(line, 0.5, [seed, 0])[:, 2])).max() for seed in range(30)]
    assert 0.3 < max(slopes) <= 0.5


def test_raised_ground_is_building_and_its_context_rises_with_it(tile):
    roofs = 0
    for seed in range(8):
        labels, truth, rises, context_rises = changed(tile, seed, roofs=1)
        raised = rises > 0.01
        assert (labels[raised] == 2).all() and np.abs(rises[~raised]).max(initial=0) < 0.01
        assert np.sum(labels[~raised] != truth[~raised]) <= 3  # The foot of a wall has hardly risen.
        if (raised & (truth == 0)).sum() > 200:
            roofs += 1
            assert rises.max() == pytest.approx(context_rises.max(), abs=0.01) and rises.max() >= 2.5
    assert roofs >= 4


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        ({"other": (1,), "Buildings": (6,), "ground": (8, 2)}, (2, 1)),
        ({"ground": (1,), "building": (2,), "barrier": (6,)}, None),
        ({"wall": (2,), "door": (6,)}, None),
    ],
)
def test_only_asprs_classes_get_roofs(classes, expected):
    assert roof_classes(scenes.SPEC.model_copy(update={"classes": classes})) == expected


def test_cliffs_are_steep_steps_between_level_benches():
    line = np.c_[np.arange(-300, 300, 0.05), np.zeros((12000, 2))].astype(np.float32)
    np.testing.assert_array_equal(over_cliffs(line, 0, [0, 0]), line)
    moved = np.array([over_cliffs(line, 1, [seed, 0]) for seed in range(12)])
    np.testing.assert_array_equal(moved[..., :2], np.broadcast_to(line[:, :2], (12, 12000, 2)))
    slopes = abs(np.diff(moved[..., 2])) / 0.05
    assert np.mean(slopes == 0) > 0.7 and np.median(slopes[slopes > 0]) > 0.7
