import shutil

import numpy as np
import pytest
import tensorflow as tf

from tests.training import cases
from tfpointseg import Records, load_model, models, train
from tfpointseg.errors import FileError, UserError
from tfpointseg.training import strategies
from tfpointseg.training.config import TrainingConfig
from tfpointseg.training.run_writer import RunWriter
from tfpointseg.training.runs import load_run_info


def test_a_timed_run_spends_what_is_left_of_its_budget_on_training(town_records, tmp_path, monkeypatch, log):
    rates, weights, checkpoints, save = {}, {}, [], RunWriter.save_checkpoint

    def watch(step, model):
        rates[step], weights[step] = float(model.optimizer.learning_rate), model.get_weights()

    def count(writer, checkpoint):
        checkpoints.append(checkpoint.position.seconds)
        save(writer, checkpoint)

    monkeypatch.setattr(RunWriter, "save_checkpoint", count)
    monkeypatch.setattr("tfpointseg.progress._LOG_SECONDS", 0)  # The bar would double the lines.
    config = cases.config(learning_rate=0.01, warmup=0.1, schedule="cosine")
    with cases.after_each_step(watch), cases.seconds_per_step(1):
        with cases.interrupted_after(30):
            train(town_records, tmp_path, config, minutes=1)
        returned = train(town_records, tmp_path, config, minutes=1)

    info = load_run_info(tmp_path)
    # The step that traces the graph is free, once in each of the two sittings.
    assert (info.steps, info.seconds, info.best_miou) == (62, 60, None)
    assert checkpoints == [12, 24, 36, 48]
    np.testing.assert_allclose([rates[8], rates[36], rates[62]], [0.01, 0.005, 0], atol=2e-5)
    for model in (returned, load_model(tmp_path)):
        np.testing.assert_equal(model.get_weights(), weights[62])
    progress = [line for line in log.messages if "left" in line]
    assert len(progress) == 10 and "val_" not in log.text and "epoch" not in log.text


def test_a_run_can_end_on_fixed_statistics_while_it_still_learns(town_records, tmp_path):
    seen = {}

    def watch(step, model):
        norm = model.stages[0].norms[0]
        seen[step] = (norm.moving_mean.numpy(), norm.gamma.numpy())

    with cases.after_each_step(watch), cases.seconds_per_step(6):
        train(town_records, tmp_path, cases.config(frozen_norms=0.45), minutes=1)
    moved = [
        [(new != old).any() for new, old in zip(seen[n], seen[n - 1], strict=True)] for n in range(2, 12)
    ]
    assert moved == [[True, True]] * 6 + [[False, True]] * 4


def test_the_recorded_best_score_is_the_saved_models(town_run, town_records):
    model, confusion = load_model(town_run), np.zeros((3, 3))
    for inputs, labels in town_records.dataset("val", model, batch_size=64).as_numpy_iterator():
        np.add.at(confusion, (labels[labels >= 0], model(inputs).numpy().argmax(axis=-1)[labels >= 0]), 1)
    hits = np.diag(confusion)
    miou = np.mean(hits / (confusion.sum(axis=0) + confusion.sum(axis=1) - hits))
    assert load_run_info(town_run).best_miou == pytest.approx(miou, abs=1e-3)
    assert miou > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["mixed_bfloat16", "mixed_float16"])
@pytest.mark.parametrize("name", models.MODELS)
def test_mixed_precision_learns_and_saves_a_float32_model(town_records, tmp_path, name, precision, log):
    records, policies = Records(town_records.folder), set()
    del records.manifest.splits["val"]
    config = TrainingConfig(model=name, options=cases.options(name), recipe={"precision": precision})
    with cases.after_each_step(lambda step, model: policies.add(model.encoder.dtype_policy.name)):
        train(records, tmp_path, config, epochs=2)
    first, second = (float(line.split("loss ")[1].split(",")[0]) for line in log.messages if "epoch" in line)
    assert policies == {precision} and second < 0.9 * first
    assert {layer.compute_dtype for layer in load_model(tmp_path)._flatten_layers()} == {"float32"}


@pytest.mark.parametrize("damage", ["missing", "empty", "changed"])
def test_a_damaged_shard_is_named(town_records, tmp_path, damage):
    folder = shutil.copytree(town_records.folder, tmp_path / "records")
    shard = folder / town_records.manifest.splits["train"].shards[-1]
    content = shard.read_bytes()
    shard.unlink()
    if damage != "missing":
        shard.write_bytes(content[:100] + b"damage" + content[106:] if damage == "changed" else b"")
    with pytest.raises(FileError, match=f"{shard.name}: is .*{damage.replace('changed', 'damaged')}"):
        train(Records(folder), tmp_path / "run", cases.config(), epochs=1)


@pytest.mark.parametrize(
    "budget", [{"epochs": 1, "minutes": 1}, {"epochs": 0}, {"minutes": -1}, {"minutes": float("nan")}]
)
def test_a_budget_that_makes_no_sense_is_refused(town_records, tmp_path, budget):
    with pytest.raises(UserError, match="--minutes"):
        train(town_records, tmp_path / "run", **budget)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "tf_config",
    [
        "",
        "{not json",
        '{"cluster": {"worker": ["127.0.0.1:1"]}}',
        '{"cluster": {"worker": ["127.0.0.1:1"]}, "task": {"type": "worker", "index": 1}}',
        '{"cluster": {"worker": ["127.0.0.1:1"], "ps": ["127.0.0.1:2"]}, "task": {"type": "ps", "index": 0}}',
    ],
)
def test_a_missing_or_wrong_cluster_is_refused_with_an_example(monkeypatch, tf_config):
    monkeypatch.setenv("TF_CONFIG", tf_config)
    with pytest.raises(UserError, match=r"TF_CONFIG.*host1"):
        strategies.choose_strategy("multi-worker")


@pytest.mark.parametrize("gpus", [0, 1, 3])
def test_auto_mirrors_over_all_gpus_if_there_are_several(monkeypatch, gpus):
    devices = [f"GPU:{number}" for number in range(gpus)]
    monkeypatch.delenv("TF_CONFIG", raising=False)
    monkeypatch.setattr(tf.config, "list_logical_devices", {"GPU": devices}.get)
    monkeypatch.setattr(tf.distribute, "MirroredStrategy", list)
    assert strategies.choose_strategy("auto") == (devices if gpus > 1 else tf.distribute.get_strategy())
