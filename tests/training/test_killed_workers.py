"""The command on two workers that share no run folder, killed and started again."""

import re

import numpy as np
import pytest
import yaml

import tfpointseg
from tests.training import cases
from tests.training.processes import PATIENCE, cluster
from tfpointseg.training.checkpoint import Checkpoint
from tfpointseg.training.runs import load_run_info

pytestmark = pytest.mark.slow
EPOCHS = 4


def test_the_same_command_resumes_after_one_worker_or_all_are_killed(town_records, tmp_path):
    config, run = tmp_path / "config.yaml", tmp_path / "run"
    config.write_text(yaml.safe_dump({"options": cases.options()}))
    command = ["tfpointseg", "train", "--records", town_records.folder, "--config", config]
    command += ["--strategy", "multi-worker", "--epochs", EPOCHS, "--output"]
    commands = [[*command, run], [*command, tmp_path / "unused"]]

    def saved():
        path = run / "checkpoint.npz"
        return Checkpoint.parse(path.read_bytes(), path).position.steps if path.exists() else 0

    with cluster(commands, tmp_path) as (chief, worker):
        chief.wait_until(saved)
        worker.kill()
        assert chief.wait(PATIENCE) != 0
        assert "Run the same command again" in chief.output and "Traceback" not in chief.output
    first = saved()

    with cluster(commands, tmp_path) as (chief, worker):
        chief.wait_until(lambda: saved() > first)
    assert f"after step {first}." in chief.output and f"after step {first}." in worker.output
    second = saved()

    with cluster(commands, tmp_path) as (chief, worker):
        chief.succeed()
        worker.succeed()
    assert f"after step {second}." in chief.output and f"after step {second}." in worker.output
    # Equal scores show that the worker, which has no checkpoint, got the chief's.
    scores = [re.findall(r"^epoch .*: (.*)", process.output, re.MULTILINE) for process in (chief, worker)]
    assert scores[0] == scores[1] != []
    info = load_run_info(run)
    assert info.finished and info.steps % EPOCHS == 0 and first < second < info.steps
    assert info.best_miou > 0.6
    assert all(np.isfinite(weight).all() for weight in tfpointseg.load_model(run).get_weights())
    assert not (tmp_path / "unused").exists()

    before = cases.contents(run)
    with cluster(commands, tmp_path) as workers:
        for process in workers:
            assert process.wait(PATIENCE) == 1 and "holds a finished run" in process.output
    assert cases.contents(run) == before
