"""Trains every model under one strategy, by plain `fit` and by the command, and stores what came of it.

Usage: python -m tests.training.every_model auto|mirrored|multi-worker RECORDS FOLDER [MODEL...]
"""

import functools
import pickle
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import yaml
from scipy.spatial import KDTree

import tfpointseg
from tests import scenes
from tests.training import cases
from tfpointseg.cli.main import app
from tfpointseg.training import trainer
from tfpointseg.training.optimizers import create_optimizer


def global_batches():
    """The same in every process. Their halves hold unequal numbers of points and labels, once none."""
    rng = np.random.default_rng(0)
    xyz, features, codes = scenes.town(0)
    centres = xyz[rng.choice(len(xyz), 12), :2]
    rows = KDTree(xyz[:, :2]).query(centres, 900)[1][:, ::3].reshape(3, 4, 300)
    mask = np.arange(300) < rng.integers(150, 300, (3, 4, 1))
    shares = np.array([[1, 1, 0.2, 0.5], [1, 0.5, 0, 0], [0.1, 1, 1, 1]])
    labelled = mask & (rng.random(mask.shape) < shares[..., None])
    inputs = {"xyz": np.float32(xyz - scenes.ORIGIN)[rows], "features": features[rows], "mask": mask}
    labels = np.where(labelled, scenes.SPEC.class_indices(codes, "town")[rows], -1)
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    return tf.data.Dataset.from_tensor_slices((inputs, labels)).with_options(options)


def fit(name, records, strategy, folder):
    keras.utils.set_random_seed(0)
    with strategy.scope():
        model = tfpointseg.models.create(name, records.spec, **cases.options(name))
        miou = tfpointseg.metrics.MeanIoU(len(records.spec.classes))
        loss = tfpointseg.losses.PointCrossentropy(records.class_weights(0.5))
        model.compile(optimizer=keras.optimizers.SGD(0.01), loss=loss, metrics=[miou])
    start = model.get_weights()
    validation = records.dataset("val", model, 2)
    # A last batch of one window, which is not scored, leaves a replica with none at all.
    single = validation.take(1).map(lambda x, y: ({key: x[key][:1] for key in x}, 0 * y[:1] - 1))
    validation = validation.concatenate(single)
    history = model.fit(global_batches(), validation_data=validation, shuffle=False, verbose=0)
    model.save(folder / f"{name}.keras")
    return {
        "start": start,
        "weights": model.get_weights(),
        "history": history.history,
        "confusion": miou.confusion.numpy(),
    }


def crops_of_two_epochs(records, strategy):
    """For each epoch, a fingerprint of each crop that this process's replicas get."""
    with strategy.scope():
        model = tfpointseg.models.create("gridnet", records.spec, **cases.options())
    batches = strategy.experimental_distribute_dataset(records.dataset("train", model, 3))
    return [
        [
            crop.tobytes()
            for _, (inputs, _) in zip(range(3), batches, strict=False)
            for xyz in strategy.experimental_local_results(inputs["xyz"])
            for crop in xyz[:, :10].numpy()
        ]
        for _ in range(2)
    ]


def weight_after_overflow_on_the_last_replica(strategy):
    """The weight after that step, and after a sound one."""
    with strategy.scope():
        model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1, None, False, "ones")])
        optimizer = create_optimizer(cases.config(precision="mixed_float16", weight_decay=0).recipe, model)

    def step(last_gradient):
        replicas = tf.distribute.get_replica_context()
        is_last = tf.equal(replicas.replica_id_in_sync_group, replicas.num_replicas_in_sync - 1)
        optimizer.apply([tf.where(is_last, [[last_gradient]], 1.0)], model.trainable_weights)

    run = tf.function(lambda gradient: strategy.run(step, [gradient]))
    weights = []
    for gradient in (float("inf"), 1.0):
        run(tf.constant(gradient))
        weights.append(model.get_weights()[0].item())
    return weights


def command(name, records, strategy_name, folder):
    """Returns each step's learning rate, and the last weights."""
    config = folder / f"{name}.yaml"
    config.write_text(yaml.safe_dump({"options": cases.options(name)}))
    seen = {"rates": []}

    def watch(step, model):
        seen["rates"].append(model.optimizer.learning_rate.numpy())
        seen["weights"] = model.get_weights()

    arguments = f"train --model {name} --strategy {strategy_name} --minutes 0.02".split()
    paths = ["--records", records.folder, "--config", str(config), "--output", str(folder / name)]
    with cases.after_each_step(watch):
        app(arguments + paths, standalone_mode=False)
    return seen


def main(strategy_name, records_folder, folder, *names):
    if strategy_name == "mirrored":
        devices = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], devices)
    strategy = trainer.choose_strategy(strategy_name)
    records, folder = tfpointseg.Records(records_folder), Path(folder)
    folder.mkdir()
    results = {
        "replicas": strategy.num_replicas_in_sync,
        "crops": crops_of_two_epochs(records, strategy),
        "overflow": weight_after_overflow_on_the_last_replica(strategy),
    }
    for name in names or tfpointseg.models.MODELS:
        results[name] = fit(name, records, strategy, folder)
        if strategy.num_replicas_in_sync > 1:
            results[name]["command"] = command(name, records, strategy_name, folder)
    (folder / "results.pickle").write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    trainer.choose_strategy = functools.cache(trainer.choose_strategy)  # A process joins a cluster once.
    main(*sys.argv[1:])
