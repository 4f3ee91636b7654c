"""One process, two logical devices and two workers, each running `every_model.py` once."""

import pickle

import numpy as np
import pytest

import tfpointseg
from tests.training.every_model import main as train_every_model
from tests.training.processes import Process, cluster
from tfpointseg.models import MODELS
from tfpointseg.training.runs import load_run_info

pytestmark = pytest.mark.slow
every_model = pytest.mark.parametrize("name", MODELS)
every_replica_holder = pytest.mark.parametrize("process", ["mirrored", "chief", "worker"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("strategies")


@pytest.fixture(scope="module")
def results(town_records, folder):
    def command(strategy, name):
        return ["tests.training.every_model", strategy, town_records.folder, folder / name]

    with (
        Process(command("mirrored", "mirrored"), folder / "mirrored.log") as mirrored,
        cluster([command("multi-worker", "chief"), command("multi-worker", "worker")], folder) as workers,
    ):
        train_every_model("auto", town_records.folder, folder / "alone")
        for process in (mirrored, *workers):
            process.succeed()
    return {path.parent.name: pickle.loads(path.read_bytes()) for path in folder.glob("*/results.pickle")}


def largest_difference(first, second):
    return max(np.abs(a - b).max() for a, b in zip(first, second, strict=True))


def test_each_strategy_has_the_replicas_it_should(results):
    replicas = {process: found["replicas"] for process, found in results.items()}
    assert replicas == {"alone": 1, "mirrored": 2, "chief": 2, "worker": 2}


@every_model
@every_replica_holder
def test_fit_gives_the_weights_and_loss_of_one_process(results, name, process):
    alone, shared = results["alone"][name], results[process][name]
    matrices = ([weight for weight in alone[when] if weight.ndim == 2] for when in ("start", "weights"))
    assert largest_difference(*matrices) > 3e-3
    assert largest_difference(alone["weights"], shared["weights"]) < 1e-4
    for score in ("loss", "val_loss"):
        assert shared["history"][score] == pytest.approx(alone["history"][score], rel=1e-3)


@every_model
@every_replica_holder
def test_validation_counts_each_voxel_once(results, town_records, name, process):
    alone, shared = results["alone"][name]["confusion"], results[process][name]["confusion"]
    assert shared.sum() == town_records.manifest.splits["val"].voxels
    np.testing.assert_array_equal(shared.sum(axis=1), alone.sum(axis=1))
    assert np.abs(shared - alone).sum() < 0.01 * alone.sum()


@every_model
def test_a_model_that_workers_fitted_loads_in_one_process(results, folder, name):
    loaded = tfpointseg.load_model(folder / "chief" / f"{name}.keras")
    assert largest_difference(loaded.get_weights(), results["chief"][name]["weights"]) == 0


@pytest.mark.parametrize("processes", [["mirrored"], ["chief", "worker"]])
def test_every_replica_and_epoch_gets_other_crops_in_equal_shares(results, processes):
    crops = [crop for process in processes for epoch in results[process]["crops"] for crop in epoch]
    # Two epochs of three steps, whose batch of three is rounded up to four.
    assert len(set(crops)) == len(crops) == 2 * 3 * 4


@pytest.mark.parametrize("process", ["alone", "mirrored", "chief", "worker"])
def test_float16_overflow_on_one_replica_skips_the_step_on_all(results, process):
    skipped, taken = results[process]["overflow"]
    assert skipped == 1
    assert 0.9 < taken < 1


@every_model
@pytest.mark.parametrize("process", ["mirrored", "chief"])
def test_the_command_saves_the_final_weights_of_a_timed_run(results, folder, name, process):
    seen, info = results[process][name]["command"], load_run_info(folder / process / name)
    assert info.finished and info.config.model == name and info.steps == len(seen["rates"]) > 1
    assert (
        largest_difference(tfpointseg.load_model(folder / process / name).get_weights(), seen["weights"]) == 0
    )


@every_model
def test_timed_workers_keep_step_and_only_the_chief_writes(results, folder, name):
    chief, worker = results["chief"][name]["command"], results["worker"][name]["command"]
    assert chief["rates"] == worker["rates"]
    assert largest_difference(chief["weights"], worker["weights"]) == 0
    assert not (folder / "worker" / name).exists()
