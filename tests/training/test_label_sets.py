import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax, logsumexp

from tests.training.test_losses import LOGITS, loss_and_gradient
from tfpointseg import Records, build_records, simulation
from tfpointseg.datasets import load_dataset
from tfpointseg.errors import FileError
from tfpointseg.training.losses import PointCrossentropy
from tfpointseg.training.metrics import MeanIoU

SETS = [[0, 2, 3], [1, 2]]
MEMBERS = [[0], [1], [2], [3], *SETS]
LABELS = np.random.default_rng(1).integers(-1, 6, LOGITS.shape[:2])
WEIGHTS = [0.5, 2, 1, 1, 3, 0.2]
DATASET = "splits: {train: a.laz}\nclasses: {other: 1, ground: 2, building: 6}\nignore_others: true\n"


def literal_loss(logits):
    labels, logs = LABELS[LABELS >= 0], log_softmax(logits[LABELS >= 0].astype(float), axis=1)
    hits = np.array([logsumexp(row[MEMBERS[label]]) for label, row in zip(labels, logs, strict=True)])
    return np.average(-0.9 * hits - 0.1 * logs.mean(axis=1), weights=np.take(WEIGHTS, labels))


def test_the_loss_of_a_set_and_its_gradient_are_those_of_its_summed_probability():
    loss = PointCrossentropy.from_config(PointCrossentropy(WEIGHTS, 0.1, sets=SETS).get_config())
    value, gradient = loss_and_gradient(loss, LABELS)
    assert value == pytest.approx(literal_loss(LOGITS), rel=1e-5)
    step = 1e-4 * np.random.default_rng(2).normal(size=LOGITS.shape)
    change = literal_loss(LOGITS + step) - literal_loss(LOGITS - step)
    assert 2 * np.sum(gradient * step) == pytest.approx(change, rel=1e-3)


def test_the_metric_counts_any_member_as_right_and_any_other_class_as_wrong():
    metric = MeanIoU.from_config(MeanIoU(4, sets=SETS).get_config())
    metric.update_state(LABELS, LOGITS)
    pairs = zip(LABELS[LABELS >= 0], LOGITS[LABELS >= 0].argmax(axis=1), strict=True)
    right = sum(guess in MEMBERS[label] for label, guess in pairs)
    confusion = metric.confusion.numpy()
    assert (confusion.trace(), confusion.sum()) == (right, np.sum(LABELS >= 0))


@pytest.mark.parametrize("use", [PointCrossentropy(), MeanIoU(4)])
def test_sets_that_were_not_passed_on_are_an_error(use):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"records\.spec\.sets"):
        use(LABELS, LOGITS)


@pytest.fixture
def dataset(tmp_path):
    scene = simulation.simulate("airborne", 0, size=40, density=2, landscape="suburb")
    scene.write(tmp_path / "a.laz", np.where(scene.asprs == 2, 2, 1))
    return tmp_path / "dataset.yaml"


def test_records_hold_a_set_as_a_label_of_its_own(dataset, tmp_path):
    dataset.write_text(DATASET + "any_of:\n  1: other, building")
    build_records(dataset, tmp_path / "records")
    records = Records(tmp_path / "records")
    assert records.spec.label_names == ["other", "ground", "building", "other or building"]
    assert records.spec.output_codes.tolist() == [1, 2, 6]
    assert np.sign(records.manifest.splits["train"].class_counts).tolist() == [0, 1, 0, 1]
    assert np.sign(records.class_weights(0.5)).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("any_of: {1: [other, tree]}", "'tree', which `classes` lacks"),
        ("any_of: {1: [other, other]}", "two or more classes"),
        ("any_of: {0: [other, ground]}\nignore: 0", "both `ignore` and `any_of`"),
    ],
)
def test_a_set_that_means_nothing_is_refused(dataset, lines, cause):
    dataset.write_text(DATASET + lines)
    with pytest.raises(FileError, match=cause):
        load_dataset(dataset)
