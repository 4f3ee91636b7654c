"""A bundled model's name stands wherever a run does. A small model takes the shipped one's place."""

import json
import shutil

import laspy
import pytest

from tests.cli.running import run_command
from tfpointseg import bundled
from tfpointseg.errors import UserError


@pytest.fixture
def tile(town_run, town_dataset, tmp_path_factory, tmp_path, monkeypatch):
    folder = tmp_path_factory.mktemp("bundled")
    shutil.copy(town_run / "model.keras", folder / "airborne.keras")
    monkeypatch.setattr(bundled, "__file__", str(folder / "__init__.py"))
    monkeypatch.chdir(tmp_path)
    return town_dataset.parent / "val/c.laz"


@pytest.mark.parametrize("command", ["predict", "predict-beam"])
def test_it_labels_a_tile(command, tile, tmp_path):
    run_command(command, "airborne", tile, "--output", "out")
    assert (
        laspy.read(tmp_path / "out/c.laz").classification == laspy.read(tile).classification
    ).mean() > 0.95


def test_it_is_scored_on_named_files_only(tile, tmp_path):
    run_command("evaluate", "airborne", tile, "--json", "scores.json")
    assert json.loads((tmp_path / "scores.json").read_bytes())["miou"] > 0.85
    with pytest.raises(UserError, match="Name the files to score"):
        run_command("evaluate", "airborne")
