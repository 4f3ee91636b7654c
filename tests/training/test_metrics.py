import numpy as np
import pytest

from tfpointseg.scores import class_iou
from tfpointseg.training.metrics import MeanIoU


def scored(labels, predictions, classes, weights=None):
    metric = MeanIoU(classes)
    metric.update_state(np.array(labels), np.eye(classes, dtype=np.float32)[predictions], weights)
    return metric


def test_the_mean_over_several_batches_is_that_of_all_their_labelled_points():
    rng = np.random.default_rng(0)
    labels, logits = rng.integers(-1, 4, (6, 50)), rng.normal(size=(6, 50, 4)).astype(np.float32)
    metric = MeanIoU(4)
    for part in (slice(0, 1), slice(1, 6)):
        metric.update_state(labels[part], logits[part])
    truth, guess = labels[labels >= 0], logits.argmax(axis=-1)[labels >= 0]
    ious = [((truth == c) & (guess == c)).sum() / ((truth == c) | (guess == c)).sum() for c in range(4)]
    assert float(metric.result()) == pytest.approx(np.mean(ious))


def test_a_class_that_the_truth_lacks_is_left_out_though_predicted():
    metric = scored([[0, 0, 1]], [[0, 2, 1]], 3)
    np.testing.assert_array_equal(class_iou(metric.confusion.numpy()), [0.5, 1, np.nan])
    assert float(metric.result()) == 0.75


def test_only_ignored_points_score_zero():
    metric = scored([[-1, -1, -1]], [[0, 1, 2]], 3)
    assert float(metric.result()) == 0 and not metric.confusion.numpy().any()


@pytest.mark.parametrize(("weights", "iou"), [([0.25, 0.5], 1 / 3), ([[0.25, 0.25], [0.25, 0]], 2 / 3)])
def test_fractional_weights_of_crops_or_points_count(weights, iou):
    metric = scored([[0, 0], [0, 0]], [[0, 0], [1, 1]], 2, np.array(weights))
    assert float(metric.result()) == pytest.approx(iou)


def test_counts_stay_exact_beyond_float32():
    metric = MeanIoU(2)
    metric.confusion.assign([[2**30, 0], [0, 0]])
    metric.update_state(np.array([[0]]), np.array([[[1.0, 0.0]]]))
    assert metric.confusion.numpy()[0, 0] == 2**30 + 1
