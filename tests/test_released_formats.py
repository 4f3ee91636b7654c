"""Records and runs as each released version stored them. The scenes in them are generated."""

from pathlib import Path

import numpy as np
import pytest

from tfpointseg import Records, Segmenter, load_model
from tfpointseg.training.runs import load_run_info

pytestmark = pytest.mark.parametrize("stored", sorted(Path(__file__).with_name("fixtures").iterdir()))


def test_a_stored_run_gives_the_answers_that_it_gave(stored):
    answers = np.load(stored / "answers.npz")
    codes, confidence = Segmenter(stored / "run").predict(
        answers["xyz"], answers["features"], return_confidence=True
    )
    assert load_run_info(stored / "run").finished
    assert (codes == answers["codes"]).mean() > 0.995
    np.testing.assert_allclose(confidence, answers["confidence"], atol=1e-3)


def test_stored_records_are_read_whole(stored):
    records, model = Records(stored / "records"), load_model(stored / "run")
    scored = sum(np.count_nonzero(labels >= 0) for _, labels in records.dataset("val", model))
    assert scored == records.manifest.splits["val"].voxels
    _, labels = next(iter(records.dataset("train", model)))
    assert set(np.unique(labels)) - {-1} == {0, 1, 2}


def test_a_stored_network_keeps_the_order_in_which_checkpoints_hold_its_weights(stored):
    model = load_model(stored / "run")
    layers = [model.classifier, model.stem, *model.stages, *model.projections, *model.merges, model.head]
    assert list(map(id, model.variables)) == [id(it) for layer in layers for it in layer.variables]
