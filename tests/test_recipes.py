"""The bundled models' recipes, in miniature."""

from pathlib import Path

import laspy
import numpy as np
import pytest
import yaml

import tfpointseg
from recipes import bundling
from recipes.airborne import calibration, hard_places, scans, surveys
from recipes.airborne import train as airborne
from recipes.street import scans as street_scans
from recipes.street import train as street
from tests.training import cases
from tfpointseg import simulation
from tfpointseg.datasets.dataset_file import read_dataset_file
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.training.config import Recipe
from tfpointseg.training.runs import load_run_info

RECIPES = Path(bundling.__file__).parent


@pytest.fixture
def tiles(tmp_path, monkeypatch):
    """One survey that calls all but its ground and buildings 1."""
    scene = simulation.simulate("airborne", 3, 70, 3, "suburb")
    scene.write(tmp_path / "nl-town.laz", np.where(np.isin(scene.asprs, (2, 6)), scene.asprs, 1))
    monkeypatch.setattr(surveys, "CODES", {"nl-": surveys.CODES["nl-"]})
    return tmp_path


def test_an_owners_catch_all_becomes_sets_that_hold_the_truth(tiles):
    dataset = read_dataset_file(RECIPES / "airborne/dataset.yaml")
    schema = tfpointseg.datasets.Schema(name="", classes=dataset.classes, any_of=dataset.any_of)
    ((_, codes),) = surveys.read_tiles(tiles, surveys.CODES).values()
    truth = simulation.simulate("airborne", 3, 70, 3, "suburb").asprs
    assert len(truth) == len(laspy.read(tiles / "nl-town.laz")) and surveys.THING_OR_PLANT in codes
    assert schema.membership[schema.class_indices(codes, ""), schema.class_indices(truth, "")].mean() > 0.97


def test_the_place_of_a_blunder_is_added_with_its_context():
    model = tfpointseg.load_model("airborne")
    scene = simulation.simulate("airborne", 3, 160, 3, "farmland")
    called, _ = LocalLabeller(model)(scene.xyz, bundling.feature_table(scene, model.spec))
    codes = model.spec.output_codes[called]
    assert len(list(hard_places.with_hard_places([(scene, codes)], model))) == 1

    spot = np.array([45, -40])
    codes[np.hypot(*(scene.xyz[:, :2] - spot).T) < 8] = 17
    whole, (place, kept), *_ = hard_places.with_hard_places([(scene, codes)], model)
    labelled = kept != surveys.UNKNOWN
    assert whole[0] is scene and np.count_nonzero(kept == 17) == np.count_nonzero(codes == 17)
    assert np.hypot(*(place.xyz[labelled, :2].mean(axis=0) - spot)) < 15 and labelled.sum() < len(codes) / 2
    assert np.ptp(place.xyz[~labelled, :2], axis=0).min() > 140 and (~labelled).sum() <= 21**2


def test_every_stretch_is_a_valid_recipe():
    for stretch in (*airborne.STRETCHES, *street.STRETCHES):
        assert Recipe(**stretch.settings).model_fields_set == set(stretch.settings)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["airborne", "street"])
def test_a_recipe_runs_from_scans_to_a_model(name, tiles, tmp_path):
    recipe = tmp_path / "recipe"
    recipe.mkdir()
    (recipe / "dataset.yaml").write_text((RECIPES / name / "dataset.yaml").read_text())
    config = yaml.safe_load((RECIPES / name / "config.yaml").read_text())
    config["recipe"] |= {"batch_size": 16, "frozen_norms": 0}
    config |= {"model": "gridnet", "options": cases.options()}
    (recipe / "config.yaml").write_text(yaml.safe_dump(config))
    source = (lambda seeds: scans.scans(tiles, seeds)) if name == "airborne" else street_scans.scans

    stretches = [bundling.Stretch(range(2, 4), 1, {"learning_rate": 0.005})]
    if name == "airborne":
        stretches += [stretches[0], stretches[0]._replace(enrich=hard_places.with_hard_places, after=(1, 2))]
    model = bundling.train_in_stretches(recipe, source, stretches, tmp_path / "work", len(stretches))
    biases = [tfpointseg.load_model(run).classifier.bias for run in sorted(tmp_path.glob("work/run-*"))]
    np.testing.assert_allclose(model.classifier.bias, np.mean(biases, axis=0), rtol=1e-6)
    assert load_run_info(tmp_path / "work/run-1").config.recipe.learning_rate == 0.005
    if name == "airborne":
        start = tfpointseg.load_model(load_run_info(tmp_path / "work/run-3").start_from)
        np.testing.assert_allclose(start.classifier.bias, np.mean(biases[:2], axis=0), rtol=1e-6)
        before = model.classifier.kernel.numpy()
        calibration.calibrate(model, surveys.read_tiles(tiles, surveys.CODES).values())
        ratios = model.classifier.kernel.numpy() / before
        assert np.ptp(ratios) < 1e-4 < abs(ratios.mean() - 1)
    bundling.save(model, tmp_path / "model.keras", (0.1, 1))
    assert tfpointseg.load_model(tmp_path / "model.keras").spec.scenes == "auto"
