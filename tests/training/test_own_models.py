"""`train` with a user's network, subclass and callbacks."""

import subprocess
import sys

import keras
import laspy
import numpy as np
import pytest
import tensorflow as tf

from tests import scenes
from tests.training import cases
from tfpointseg import Segmenter, export, layers, load_model, models, train
from tfpointseg.errors import UserError
from tfpointseg.training.runs import load_run_info


class Pointwise(models.SegmentationModel):
    def __init__(self, spec, window=cases.WINDOW, gain=1.0, **kwargs):
        super().__init__(spec, window, **kwargs)
        self.gain = gain
        self.first, self.second = keras.layers.Dense(8, "relu"), keras.layers.Dense(8, "relu")

    def network(self, cloud, features, training):
        return self.second(self.first(self.gain * features))

    def get_config(self):
        return {**super().get_config(), "gain": self.gain}


class Forgetful(Pointwise):
    def __init__(self, spec, window=cases.WINDOW, gain=1.0, radius=2.0, **kwargs):
        super().__init__(spec, window, gain, **kwargs)


def command(*words):
    return subprocess.run([sys.executable, "-m", "tfpointseg", *words], capture_output=True, text=True)


def test_a_subclass_trains_from_its_own_weights_until_a_callback_stops_it(town_records, tmp_path):
    model = models.create(Pointwise, town_records.spec, gain=2.0)
    model.first.trainable = False
    frozen, free = model.first.kernel.numpy(), model.second.kernel.numpy()
    stop = keras.callbacks.EarlyStopping("val_miou", min_delta=2, mode="max", patience=1)
    history = keras.callbacks.History()
    train(town_records.folder, tmp_path, model=model, callbacks=[stop, history], epochs=9)

    info, loaded = load_run_info(tmp_path), load_model(tmp_path)
    assert (info.finished, info.config.model, history.epoch) == (True, "Pointwise", [0, 1])
    assert (type(loaded), loaded.gain) == (Pointwise, 2.0)
    np.testing.assert_array_equal(loaded.first.kernel, frozen)
    np.testing.assert_array_equal(loaded.second.kernel, model.second.kernel)
    assert not np.allclose(loaded.second.kernel, free)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: {"model": Forgetful}, "get_config does not return radius"),
        (lambda: {"model": keras.Sequential()}, "from_network"),
        (lambda: {"model": Pointwise(scenes.SPEC.model_copy(update={"voxel_size": 1}))}, "voxel_size"),
        (lambda: {"model": Pointwise(scenes.SPEC), "config": cases.config()}, "A model object is complete"),
        (lambda: {"callbacks": [keras.callbacks.ReduceLROnPlateau()]}, "recipe sets the learning rate"),
        (lambda: {"keep_classes": True}, "--from"),
    ],
)
def test_what_cannot_work_is_refused_before_training(town_records, tmp_path, arguments, message):
    with pytest.raises(UserError, match=message):
        train(town_records, tmp_path / "run", **arguments())
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_network_resumes_predicts_in_a_fresh_process_exports_and_is_fine_tuned(
    town_records, town_dataset, tmp_path
):
    def network(features, xyz):
        return layers.PointSIFT(3, 16, depth=1)(keras.layers.Dense(16, "relu")(features), xyz)

    def run(folder, **arguments):
        return train(town_records, tmp_path / folder, **arguments)

    with cases.interrupted_after(25):
        run("run", model=models.from_network(network, town_records.spec, scenes.TINY_WINDOW), epochs=4)
    model = run("run", model=models.from_network(network, town_records.spec, scenes.TINY_WINDOW), epochs=4)

    result = command("predict", tmp_path / "run", town_dataset.parent / "val", "--output", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    truth, written = (laspy.read(it / "c.laz") for it in (town_dataset.parent / "val", tmp_path / "out"))
    assert (truth.classification == written.classification).mean() > 0.9

    cloud = scenes.town_cloud(5, side=16)
    xyz, features = cloud["xyz"] - scenes.ORIGIN + 8, cloud["intensity"][:, None]
    served = tf.saved_model.load(str(export(model, tmp_path / "serving")))
    codes = served.signatures["serving_default"](xyz=xyz, features=features)["codes"].numpy()
    assert (codes == Segmenter(model).predict(xyz, features)).mean() > 0.99

    tuned = run("tuned", start_from=tmp_path / "run", minutes=0.001)
    assert (Segmenter(tuned).predict(xyz, features) == cloud["labels"]).mean() > 0.8


@pytest.mark.slow
def test_a_command_names_the_class_that_it_lacks(town_dataset, tmp_path):
    models.create(Pointwise, scenes.SPEC).save(tmp_path / "own.keras")
    result = command(
        "predict", tmp_path / "own.keras", town_dataset.parent / "val", "--output", tmp_path / "o"
    )
    assert "needs the code of Pointwise" in result.stderr and "Traceback" not in result.stderr
