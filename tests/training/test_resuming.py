"""One run that is stopped in its second epoch, and what may and may not follow."""

import json
import shutil
from contextlib import closing, contextmanager

import numpy as np
import pytest

from tests.training import cases
from tfpointseg import Records, load_model, train
from tfpointseg.errors import FileError, UserError
from tfpointseg.training.checkpoint import Checkpoint
from tfpointseg.training.checkpointer import Checkpointer
from tfpointseg.training.run_writer import RunWriter
from tfpointseg.training.runs import load_run_info

SETTINGS = {"config": cases.config(), "epochs": 3, "seed": 5}
SCORES = [0.9, 0.2, 0.3]


@contextmanager
def scripted():
    """Each step has a batch of its own whatever came before, and the first epoch scores best."""
    dataset, end_epoch, seen = (
        Records.dataset,
        Checkpointer.on_epoch_end,
        {"steps": {}, "seeds": [], "epochs": {}},
    )

    def by_step(self, split, *arguments, seed=0, **options):
        batches = dataset(self, split, *arguments, **options)
        if split != "train":
            return batches
        seen["seeds"].append(seed)
        return batches.skip(seed[1])

    def score(self, epoch, logs):
        seen["epochs"][epoch] = self.model.get_weights()
        end_epoch(self, epoch, logs | {"val_miou": SCORES[epoch]})

    def watch(step, model):
        seen["steps"][step] = [variable.numpy() for variable in (*model.weights, *model.optimizer.variables)]

    with pytest.MonkeyPatch.context() as patch, cases.after_each_step(watch):
        patch.setattr(Records, "dataset", by_step)
        patch.setattr(Checkpointer, "on_epoch_end", score)
        yield seen


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("resuming")


@pytest.fixture(scope="module")
def straight(town_records, folder):
    """Never stopped, but copied after step 23, which is what a kill at that moment would leave."""

    def copy(step, model):
        if step == 23:
            shutil.copytree(folder / "straight", folder / "stopped")

    # At 20 seconds a step, a checkpoint is due three steps into each epoch.
    with scripted() as seen, cases.after_each_step(copy), cases.seconds_per_step(20):
        train(town_records, folder / "straight", **SETTINGS)
    return seen


@pytest.fixture(scope="module")
def resumed(town_records, folder, straight):
    """Goes on from the copy, beside a half-written checkpoint and on records that have moved."""
    run = shutil.copytree(folder / "stopped", folder / "resumed")
    (run / ".partial-checkpoint.npz").write_bytes(b"PK half written")
    with scripted() as seen:
        train(Records(shutil.copytree(town_records.folder, folder / "records")), run, **SETTINGS)
    return seen


@pytest.fixture
def run(folder, straight, tmp_path):
    return shutil.copytree(folder / "stopped", tmp_path / "run")


def test_a_resumed_run_has_the_weights_optimiser_and_rate_of_one_never_stopped(resumed, straight):
    assert list(resumed["steps"]) == list(range(24, 61)) and list(resumed["epochs"]) == [1, 2]
    for step in (24, 60):
        for found, expected in zip(resumed["steps"][step], straight["steps"][step], strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", ["resumed", "straight"])
def test_the_best_epoch_is_kept_even_from_before_the_stop(folder, resumed, straight, name):
    info = load_run_info(folder / name)
    assert (info.finished, info.steps, info.best_epoch, info.best_miou) == (True, 60, 1, 0.9)
    for found, expected in zip(load_model(folder / name).get_weights(), straight["epochs"][0], strict=True):
        np.testing.assert_array_equal(found, expected)
    assert {path.name for path in (folder / name).iterdir()} == {"model.keras", "run.json", "logs"}


def test_a_resumed_run_draws_other_crops(town_records, run, resumed, straight):
    model, seeds = load_model(run), straight["seeds"] + resumed["seeds"]
    crops = [
        crop.tobytes()
        for seed in seeds
        for inputs, _ in town_records.dataset("train", model, 4, seed=seed, endless=True).take(2)
        for crop in inputs["xyz"][:, :10].numpy()
    ]
    assert len(set(crops)) == 8 * len(seeds) > 8


@contextmanager
def refused(folder, message):
    before = cases.contents(folder)
    with pytest.raises(FileError, match=message):
        yield
    assert cases.contents(folder) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 6}, "seed was 5, not 6"),
        ({"epochs": None, "minutes": 1}, "epochs was 3, not None"),
        ({"config": cases.config(batch_size=2)}, "batch_size was 4, not 2"),
    ],
)
def test_other_settings_are_refused_by_name(run, town_records, change, message):
    with refused(run, message):
        train(town_records, run, **SETTINGS | change)


def test_records_built_from_other_data_are_refused(run, town_records, tmp_path):
    folder = shutil.copytree(town_records.folder, tmp_path / "records")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["splits"]["train"]["class_counts"][0] += 1
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with refused(run, "other records"):
        train(Records(folder), run, **SETTINGS)


@pytest.mark.parametrize("damage", ["empty", "truncated", "one weight"])
def test_a_damaged_checkpoint_is_never_loaded(run, town_records, damage):
    path = run / "checkpoint.npz"
    content = path.read_bytes()
    weight = max(Checkpoint.parse(content, path).state, key=np.size)
    flipped = content.replace(weight.tobytes(), (-weight).tobytes())
    path.write_bytes({"empty": b"", "truncated": content[:-100], "one weight": flipped}[damage])
    with refused(run, "checkpoint.npz: is damaged"):
        train(town_records, run, **SETTINGS)


def test_a_run_that_is_being_trained_is_refused(run, town_records):
    with closing(RunWriter(run, load_run_info(run))) as other:
        other.claim()
        with refused(run, "another process"):
            train(town_records, run, **SETTINGS)


def test_a_finished_run_is_not_overwritten(town_records, folder, straight):
    with refused(folder / "straight", "finished run"):
        train(town_records, folder / "straight", **SETTINGS)


def test_a_refusal_does_not_wait_for_the_start_models_score(town_records, folder, straight, monkeypatch):
    monkeypatch.setattr("tfpointseg.training.trainer.FineTuning", lambda *_: 1 / 0)
    with refused(folder / "straight", "finished run"):
        train(town_records, folder / "straight", minutes=1, start_from=folder / "straight")


@pytest.mark.parametrize(("output", "message"), [(".", "not empty"), ("model.keras", "is a file")])
def test_other_files_are_not_overwritten(town_records, tmp_path, output, message):
    (tmp_path / "model.keras").write_text("mine")
    with refused(tmp_path, message):
        train(town_records, tmp_path / output, **SETTINGS)


def test_a_run_that_saved_nothing_may_start_again_with_other_settings(run):
    for name in ("checkpoint.npz", "model.keras"):
        (run / name).unlink()
    with closing(RunWriter(run, load_run_info(run).model_copy(update={"seed": 6}))) as writer:
        assert writer.claim() == b""
    assert load_run_info(run).seed == 6


def test_divergence_stops_the_run_and_keeps_the_last_good_model(run, town_records):
    def poison(step, model):
        model.classifier.bias.assign(model.classifier.bias * np.nan)

    before = {name: (run / name).read_bytes() for name in ("checkpoint.npz", "model.keras")}
    with (
        cases.after_each_step(poison),
        pytest.raises(UserError, match=r"diverged at step 25.*last good model"),
    ):
        train(town_records, run, **SETTINGS)
    assert {name: (run / name).read_bytes() for name in before} == before
    assert all(np.isfinite(weight).all() for weight in load_model(run).get_weights())
