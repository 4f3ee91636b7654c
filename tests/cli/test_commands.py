"""The commands as a user runs them, each in a fresh process."""

import json
import re
import shutil
import subprocess
import sys

import laspy
import pytest

from tests.cli.running import run_command


def python(*arguments, cwd=None):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, cwd=cwd)


def tfpointseg(*arguments):
    return python("-m", "tfpointseg", *arguments)


def test_help_and_inspect_import_neither_tensorflow_nor_beam(town_dataset):
    for arguments in (["--help"], ["inspect", town_dataset.parent / "val"]):
        result = python("-X", "importtime", "-m", "tfpointseg", *arguments)
        assert result.returncode == 0
        assert re.search(r"\| +typer$", result.stderr, re.MULTILINE)
        assert not re.search(r"\| +(tensorflow|keras|apache_beam)$", result.stderr, re.MULTILINE)


def test_evaluate_needs_only_the_run_folder_and_prints_no_noise(town_run, tmp_path):
    run = shutil.copytree(town_run, tmp_path / "moved")
    result = tfpointseg("evaluate", run, "--json", tmp_path / "s.json", "--report", tmp_path / "r.html")
    scores = json.loads((tmp_path / "s.json").read_bytes())
    assert scores["miou"] > 0.85
    assert f"mIoU {scores['miou']:.4f}" in result.stdout
    assert "vegetation" in (tmp_path / "r.html").read_text()
    assert [line for line in result.stderr.splitlines() if "assuming metres" not in line] == []


def test_predict_from_a_keras_file_names_a_bad_tile_and_labels_the_rest(town_run, town_dataset, tmp_path):
    tiles = shutil.copytree(town_dataset.parent / "val", tmp_path / "tiles")
    (tiles / "[red]empty.laz").touch()
    model = shutil.copy(town_run / "model.keras", tmp_path)
    result = tfpointseg("predict", model, tiles, "--output", tmp_path / "out")

    assert result.returncode == 1
    assert "[red]empty.laz" in result.stderr
    assert "Traceback" not in result.stderr
    assert [path.name for path in (tmp_path / "out").glob("*.laz")] == ["c.laz"]
    truth, written = (laspy.read(folder / "c.laz").classification for folder in (tiles, tmp_path / "out"))
    assert (truth == written).mean() > 0.95


@pytest.mark.slow
def test_the_demo_runs(tmp_path):
    result = python("-m", "tfpointseg", "demo", "--minutes", 0.2, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "simulated" in result.stdout
    assert json.loads((tmp_path / "demo/scores.json").read_bytes())["iou"]["ground"] > 0.8
    assert (tmp_path / "demo/labelled/Lille2.ply").stat().st_size > 1e6
    assert (tmp_path / "demo/street.png").read_bytes().startswith(b"\x89PNG")


def test_folds_are_scored_by_their_summed_matrix_and_not_their_mean_score(tmp_path):
    folds = {tmp_path / "1.json": [[90, 0], [0, 0]], tmp_path / "2.json": [[0, 10], [0, 10]]}
    for path, confusion in folds.items():
        path.write_text(json.dumps({"classes": ["a", "b"], "confusion": confusion}))
    assert "mIoU 0.7000" in tfpointseg("combine", *folds).stdout


def test_a_rerun_and_a_refusal_import_no_tensorflow(town_run, town_dataset, tmp_path):
    words = ["predict", town_run, town_dataset.parent / "train", "--output", tmp_path]
    run_command(*words)
    (tmp_path / "a.laz").write_text("days of work")
    (tmp_path / "bare.xyz").write_text("1 2 3\n")
    refused = ["predict", town_run, tmp_path / "bare.xyz", "--output", tmp_path / "more"]
    for arguments, status, message in [(words, 0, "a.laz has changed"), (refused, 1, "lacks intensity")]:
        result = python("-X", "importtime", "-m", "tfpointseg", *arguments)
        assert result.returncode == status
        assert message in result.stdout + result.stderr
        assert not re.search(r"\| +(tensorflow|keras|apache_beam)$", result.stderr, re.MULTILINE)
