"""The notebooks run as they stand, and show what their text says they show."""

import json
import re

import laspy
import nbformat
import numpy as np
import pytest

import tfpointseg
from tests.notebooks.running import NOTEBOOKS, Finished


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_stored_without_outputs_and_its_links_lead_somewhere(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    for cell in (cell for cell in notebook.cells if cell.cell_type == "markdown"):
        for link in re.findall(r"\]\(([^)#]+)", cell.source):
            assert (NOTEBOOKS / link).is_file()


@pytest.mark.slow
def test_fit_learns_the_street_and_the_scores_are_those_of_the_labels_shown(tmp_path):
    run = Finished(
        "1_train_with_keras",
        tmp_path,
        losses="history['loss']",
        scores="scores",
        accuracy="(codes == scan.codes)[scan.codes > 0].mean()",
    )
    assert run.losses[-1] < run.losses[0]
    assert min(run.scores["iou"]["ground"], run.scores["iou"]["building"]) > 0.6
    assert run.scores["overall_accuracy"] == pytest.approx(run.accuracy)
    assert (len(run.figures), len(run.views), run.stderr) == (1, 1, "")
    assert tfpointseg.load_model(tmp_path / "output/train_with_keras/model.keras").spec.name == "npm3d"


@pytest.mark.slow
def test_fine_tuning_learns_a_class_that_the_bundled_model_lacks(tmp_path):
    run = Finished("2_fine_tune_on_your_tiles", tmp_path, before="before['iou']", after="after['iou']")
    assert run.before["ground"] > 0.7 and run.before["class 64"] == 0
    assert min(run.after["ground"], run.after["building"]) > 0.8
    assert (len(run.views), run.stderr) == (2, "")

    work = tmp_path / "output/fine_tune/simulated"
    (info,) = work.glob("run-*/run.json")
    assert json.loads(info.read_text())["start_from"] == "airborne"
    truth, labels = (
        np.concatenate([laspy.read(path).classification for path in sorted((work / name).glob("*.laz"))])
        for name in ("new_tiles", "labelled")
    )
    assert (labels == truth).mean() > 0.9
    assert (labels[truth == 64] == 64).mean() > 0.5


@pytest.mark.slow
def test_the_papers_pictures_show_real_octants_and_learned_attention(tmp_path):
    run = Finished(
        "3_inside_the_papers",
        tmp_path,
        offsets="(xyz[octants] - xyz[:, None])[occupied]",
        octants="np.nonzero(occupied)[1]",
        right="right",
        commonest="np.bincount(classes[classes >= 0]).max() / (classes >= 0).sum()",
        weights="weights",
        relative="relative",
        context="context",
    )
    np.testing.assert_array_equal((np.array(run.offsets) > 0) @ [4, 2, 1], run.octants)
    assert run.right > run.commonest + 0.1
    for attention in (run.weights, run.context):
        np.testing.assert_allclose(np.sum(attention, axis=1), 1, atol=1e-4)
    assert np.max(run.relative) > 1.01
    assert (len(run.figures), len(run.views), run.stderr) == (3, 1, "")


@pytest.mark.slow
def test_two_replicas_learn_a_users_own_dataset_and_the_export_agrees(tmp_path, town_dataset):
    run = Finished(
        "4_distribute_and_serve",
        tmp_path,
        f"MY_DATASET = {str(town_dataset)!r}",
        replicas="model.distribute_strategy.num_replicas_in_sync",
        agreement="agreement",
        accuracy="(codes == scan.codes[square]).mean()",
    )
    assert run.replicas == 2
    assert run.accuracy > 0.7
    assert run.agreement > 0.999
    assert len(run.views) == 1
    assert all("gradients" in line for line in run.stderr.splitlines())
    assert (tmp_path / "output/distribute_and_serve/serving/1/saved_model.pb").is_file()


@pytest.mark.slow
def test_a_new_layer_learns_from_arrays_beside_the_default(tmp_path):
    run = Finished(
        "5_your_arrays_your_network",
        tmp_path,
        curves="curves",
        found="(codes == 1)[held_out['labels'] == 1].mean()",
        exported="(served / 'saved_model.pb').is_file()",
    )
    # One class for every point would score less than 0.25.
    assert len(run.curves) == 3 and all(max(curve) > 0.35 for curve in run.curves.values())
    assert run.found > 0.8 and run.exported
    assert (len(run.figures), len(run.views), run.stderr) == (1, 1, "")
