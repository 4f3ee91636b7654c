import numpy as np
import pytest

from tests import scenes
from tests.training import cases
from tfpointseg import models, train
from tfpointseg.datasets import DataSpec
from tfpointseg.datasets.class_names import match_names
from tfpointseg.errors import UserError
from tfpointseg.model_file import load_model
from tfpointseg.training.config import Recipe, TrainingConfig
from tfpointseg.training.fine_tuning import (
    FineTuning,
    inherit_network,
    report_reuse,
    reuse_weights,
    suited_recipe,
)
from tfpointseg.training.matching import match_classes
from tfpointseg.training.runs import load_run_info

RNG = np.random.default_rng(0)
XYZ = RNG.uniform(0, 8, (1, 300, 3)).astype(np.float32)
FEATURES = {
    "intensity": RNG.normal(900, 100, 300),
    "red": RNG.random(300),
    "return_number": RNG.integers(1, 3, 300),
    "number_of_returns": RNG.integers(2, 4, 300),
}


def create(name="gridnet", **changes):
    return models.create(name, DataSpec(**dict(scenes.SPEC) | changes), **cases.options(name))


def tuned(source, **changes):
    model = inherit_network(source, TrainingConfig()).build(DataSpec(**dict(source.spec) | changes))
    classes = match_classes(source.spec, model.spec)
    reuse_weights(source, model, classes)
    report_reuse(source.spec, model.spec, classes)
    return model


def logits(model, scale=1, missing=()):
    columns = [FEATURES[name] * (np.nan if name in missing else 1) for name in model.spec.features]
    features = np.reshape(columns, (-1, 300)).T[None].astype(np.float32)
    return model({"xyz": scale * XYZ, "features": features, "mask": np.ones((1, 300), bool)}).numpy()[0]


@pytest.mark.parametrize("name", models.MODELS)
def test_shared_classes_keep_their_logits_with_other_classes_features_and_voxels(name, log):
    source = create(name)
    classes = {"building": (1,), "wire": (9,), "pole": (10,), "ground": (2,)}
    model = tuned(source, classes=classes, ignore=(), features=tuple(FEATURES)[::-1], voxel_size=1.0)
    np.testing.assert_allclose(logits(model, scale=2)[:, [0, 3]], logits(source)[:, [2, 0]], atol=1e-5)
    assert "Classes reused: building, ground; new: wire, pole; dropped: vegetation." in log.messages
    assert "Features reused: intensity; new: number_of_returns, return_number, red." in log.messages
    assert "Voxels were 0.5 m and are now 1 m" in log.text


def test_a_synonym_stands_in_only_for_a_name_that_is_absent():
    street = ["ground", "car", "natural"]
    assert match_names(street, ["vegetation", "vehicle", "ground"]) == {0: 2, 1: 1, 2: 0}
    assert match_names(street, ["vehicle", "car"]) == {1: 1}
    assert match_names(["vehicle"], street) == {1: 0}


def test_a_drafted_dataset_reuses_other_as_unclassified(log):
    source = create(classes={"ground": (2,), "other": (9,)})
    model = tuned(source, classes={"unclassified": (9,), "ground": (2,)})
    np.testing.assert_allclose(logits(model), logits(source)[:, ::-1], atol=1e-5)
    assert "Classes reused: other as unclassified, ground." in log.messages


@pytest.mark.parametrize("kept", [(), ("red",), ("number_of_returns", "return_number")])
def test_a_dropped_feature_counts_as_missing(kept):
    source = create(features=tuple(FEATURES))
    expected = logits(source, missing=FEATURES.keys() - kept)
    np.testing.assert_allclose(logits(tuned(source, features=kept)), expected, atol=1e-5)


@pytest.mark.parametrize(
    "asked",
    [
        {"model": "pointnet2"},
        {"preset": "small"},
        {"options": {"widths": [8, 16]}},
        {"options": {"depths": [1, 3]}},
    ],
)
def test_another_network_is_refused(town_records, tmp_path, asked):
    create().save(tmp_path / "source.keras")
    with pytest.raises(UserError, match="--from brings its own"):
        train(town_records, tmp_path / "run", TrainingConfig(**asked), start_from=tmp_path / "source.keras")
    assert not (tmp_path / "run").exists()


def test_training_starts_from_the_source_and_leaves_it_alone(town_records, town_run, tmp_path, log):
    before, source = cases.contents(town_run), load_model(town_run)
    config = TrainingConfig(options={"window": cases.WINDOW}, recipe={"learning_rate": 1e-6})
    model = train(town_records, tmp_path, config, minutes=0.001, start_from=town_run)
    assert model.window.points == cases.WINDOW["points"]
    for ours, theirs in zip(model.trainable_weights, source.trainable_weights, strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-3)
    assert load_run_info(tmp_path).start_from == str(town_run)
    assert "Classes reused: ground, vegetation, building." in log.messages
    assert cases.contents(town_run) == before


def test_the_default_rate_falls_only_for_a_start_that_suits_the_records(town_records, town_run):
    def rate(source, **recipe):
        fit = FineTuning(source, town_records, Recipe(**recipe), keep=False).fit
        return suited_recipe(Recipe(**recipe), fit).learning_rate

    default, trained = Recipe().learning_rate, load_model(town_run)
    assert rate(trained) <= default / 2
    assert rate(trained, learning_rate=default) == default
    assert rate(create()) == default
    trained.spec = DataSpec(
        **dict(trained.spec) | {"classes": {"ground": [2], "vegetation": [5], "boat": [70]}}
    )
    assert rate(trained) == default


def test_a_start_that_fits_gets_gentle_defaults_and_what_the_user_set_holds():
    gentle = suited_recipe(Recipe(batch_size=2), 0.72)
    assert gentle == Recipe(batch_size=2, learning_rate=0.002, frozen_norms=1, augmentation={"roofs": 0})
    assert suited_recipe(Recipe(), 0.5) == Recipe()
    own = {"frozen_norms": 0, "augmentation": {"roofs": 0.25, "hills": 0}}
    assert suited_recipe(Recipe(**own), 0.9) == Recipe(**own, learning_rate=0.001)


def test_a_run_trains_at_the_lowered_rate_and_resumes_at_it(town_records, town_run, tmp_path):
    config, rates = TrainingConfig(options={"window": cases.WINDOW}, recipe={"warmup": 0}), []
    with cases.seconds_per_step(1):
        with cases.interrupted_after(3):
            train(town_records, tmp_path, config, minutes=0.1, start_from=town_run)
        with cases.after_each_step(lambda _, model: rates.append(float(model.optimizer.learning_rate))):
            train(town_records, tmp_path, config, minutes=0.1, start_from=town_run)
    assert 0 < max(rates) <= load_run_info(tmp_path).config.recipe.learning_rate <= Recipe().learning_rate / 2
    source, tuned = (load_model(run).non_trainable_weights for run in (town_run, tmp_path))
    assert source and all(map(np.array_equal, source, tuned))
