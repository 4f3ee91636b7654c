import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax

from tfpointseg.training.losses import PointCrossentropy

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(0, 3, (3, 40, 4)).astype(np.float32)
LABELS = RNG.integers(-1, 4, (3, 40))


def loss_and_gradient(loss, labels, logits=LOGITS):
    logits = tf.constant(logits)
    with tf.GradientTape() as tape:
        tape.watch(logits)
        value = loss(labels, logits)
    return float(value), tape.gradient(value, logits).numpy()


@pytest.mark.parametrize("weights", [None, [0.5, 2, 0, 1]])
@pytest.mark.parametrize("smoothing", [0, 0.2])
def test_the_loss_is_the_weighted_mean_over_labelled_points(weights, smoothing):
    labels, logs = LABELS[LABELS >= 0], log_softmax(LOGITS[LABELS >= 0], axis=1)
    losses = -(1 - smoothing) * logs[np.arange(len(labels)), labels] - smoothing * logs.mean(axis=1)
    expected = np.average(losses, weights=weights and np.take(weights, labels))
    assert float(PointCrossentropy(weights, smoothing)(LABELS, LOGITS)) == pytest.approx(expected, rel=1e-5)


def test_a_class_that_is_rare_in_its_crop_weighs_more_and_the_crop_as_much():
    weights, logs = np.zeros(LABELS.shape), log_softmax(LOGITS, axis=-1)
    for row, labels in zip(weights, LABELS, strict=True):
        rarities = np.array([np.sum(labels == label) ** -0.5 for label in labels[labels >= 0]])
        row[labels >= 0] = rarities / rarities.mean()
    expected = np.average(-np.take_along_axis(logs, LABELS[..., None], -1)[..., 0], weights=weights)
    assert float(PointCrossentropy(crop_weight_power=0.5)(LABELS, LOGITS)) == pytest.approx(
        expected, rel=1e-5
    )


def test_only_labelled_points_get_a_gradient():
    _, gradient = loss_and_gradient(PointCrossentropy(label_smoothing=0.1), LABELS)
    np.testing.assert_array_equal(gradient.any(axis=-1), LABELS >= 0)


@pytest.mark.parametrize("crops", [3, 0])
def test_a_batch_without_labelled_points_gives_zero_and_no_gradient(crops):
    loss = PointCrossentropy(label_smoothing=0.1)
    value, gradient = loss_and_gradient(loss, np.full((crops, 40), -1), LOGITS[:crops])
    assert value == 0 and not gradient.any()


def test_the_config_restores_the_loss():
    loss = PointCrossentropy(np.array([0.5, 2, 0, 1]), 0.2)
    assert PointCrossentropy.from_config(loss.get_config())(LABELS, LOGITS) == loss(LABELS, LOGITS)
