import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit

from tfpointseg import ops
from tfpointseg.datasets import Schema
from tfpointseg.layers.roof_consensus import roof_consensus, sides_of

TREE, GROUND, BUILDING, WATER = range(4)
SIDES = sides_of(Schema(name="", classes={"tree": [5], "Ground": [2], "Building": [6], "water": [9]}))
XY = np.random.default_rng(0).uniform(-100, 100, (30_000, 2))
RADIUS = np.hypot(*XY.T)
# A network's doubt: the wrong side by a little in the middle, and the right side further out.
DOUBT = np.minimum(RADIUS / 5 - 3, 6)


def shares(logits, terrain=GROUND):
    probabilities = np.full((len(logits), 4), 0.001)
    probabilities[:, BUILDING], probabilities[:, terrain] = 0.998 * expit(logits), 0.998 * expit(-logits)
    return np.float32(probabilities)


@tf.function(input_signature=[tf.TensorSpec([None, 3]), tf.TensorSpec([None, 4])])
def consensus(xyz, probabilities):
    return roof_consensus(xyz, probabilities, ops.grid_sample(xyz, [0, tf.shape(xyz)[0]], 2.0), SIDES)


def settled(z, probabilities):
    return consensus(np.float32(np.c_[XY, z]), probabilities).numpy()


@pytest.mark.parametrize("terrain", [GROUND, WATER])
def test_a_roof_that_no_step_parts_from_the_terrain_becomes_doubtful_terrain(terrain):
    before = shares(-DOUBT, terrain)
    after = settled(0.1 * XY[:, 0], before)
    assert (after[RADIUS < 13].argmax(axis=1) == terrain).all()
    assert np.mean(after.argmax(axis=1) == BUILDING) < 0.002 < 0.015 < np.mean(before[:, BUILDING] > 0.5)
    assert after[RADIUS < 13].max() <= 0.8
    np.testing.assert_array_equal(after[RADIUS > 20], before[RADIUS > 20])
    np.testing.assert_allclose(after[:, TREE], before[:, TREE], rtol=1e-5)
    np.testing.assert_allclose(after.sum(axis=1), 1, atol=1e-5)


def test_ground_in_the_middle_of_a_roof_becomes_roof():
    hall = abs(XY).max(axis=1) < 70
    after = settled(20 * hall, shares(np.where(hall, DOUBT, -6)))
    assert np.mean(after.argmax(axis=1) != np.where(hall, BUILDING, GROUND)) < 0.002


@pytest.mark.parametrize("sign", [1, -1], ids=["a courtyard", "a shed"])
def test_a_step_parts_the_sides_however_doubtful_they_are(sign):
    before = shares(sign * (DOUBT + 0.1 * np.sign(DOUBT)))
    after = settled(-5 * sign * (RADIUS < 15), before)
    np.testing.assert_array_equal(after, before)


def test_a_sharp_line_parts_the_sides_without_a_step():
    before = shares(np.where(RADIUS < 15, 4, -4))
    np.testing.assert_array_equal(settled(0 * RADIUS, before), before)


def test_a_canopy_has_no_say_and_is_left_alone():
    crown = np.arange(len(XY)) % 3 == 0
    before = np.where(crown[:, None], np.float32([0.7, 0.01, 0.28, 0.01]), shares(-DOUBT))
    after = settled(3 * crown, before)
    np.testing.assert_array_equal(after[crown], before[crown])
    assert (after[~crown & (RADIUS < 13)].argmax(axis=1) == GROUND).all()


def test_neither_the_order_nor_points_without_a_place_matter():
    xyz, before = np.float32(np.c_[XY, 0 * RADIUS]), shares(-DOUBT)
    xyz[:50] = np.nan
    order = np.random.default_rng(1).permutation(len(xyz))
    after = consensus(xyz[order], before[order]).numpy()[order.argsort()]
    np.testing.assert_array_equal(after[:50], before[:50])
    np.testing.assert_allclose(after[50:], consensus(xyz[50:], before[50:]), atol=1e-6)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_next_to_no_points_are_left_alone(count):
    before = shares(np.ones(count))
    np.testing.assert_array_equal(consensus(np.zeros((count, 3), np.float32), before), before)


@pytest.mark.parametrize("classes", [{"ground": [2], "roof": [6]}, {"floor": [1], "building": [2]}])
def test_classes_without_both_sides_have_none(classes):
    assert sides_of(Schema(name="", classes=classes)) is None
