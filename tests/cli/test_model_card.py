"""What `inspect` says of models, and which one it suggests."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tfpointseg
from tests.cli.running import run_command
from tests.datasets.scans import ground, write_las
from tfpointseg import bundled, simulation
from tfpointseg.errors import UserError

RELEASED = Path(__file__).parents[1] / "fixtures/format-1/run"


def printed(capsys, *words):
    run_command(*words)
    return " ".join(capsys.readouterr().out.split())


def test_the_version(capsys):
    assert printed(capsys, "--version") == f"tfpointseg {tfpointseg.__version__}"


def test_a_run_and_a_bundled_model_are_described_without_tensorflow(tmp_path):
    run = shutil.copytree(RELEASED, tmp_path / "run")
    (run / "scores.json").write_text(json.dumps({"classes": ["a", "b"], "confusion": [[3, 1], [0, 4]]}))
    command = [sys.executable, "-X", "importtime", "-m", "tfpointseg", "inspect", run, "airborne"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    text = " ".join(result.stdout.split())
    for fact in ("vegetation 5, 3, 4", "features intensity", "voxels of 0.5 m", "100 steps", "mIoU 0.7750"):
        assert fact in text
    assert "airborne network" in text
    assert not re.search(r"\| +(tensorflow|keras)$", result.stderr, re.MULTILINE)


def test_tiles_win_over_a_bundled_name_and_do_not_mix_with_models(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_las(tmp_path / "airborne/a.las", ground(100))
    assert "100 points in 1 file" in printed(capsys, "inspect", "airborne")
    with pytest.raises(UserError, match="is a model"):
        run_command("inspect", "airborne", RELEASED)


def room():
    """The six faces of a box."""
    xyz, rows = np.random.default_rng(0).random((12_000, 3)), np.arange(12_000)
    xyz[rows, rows % 3] = rows % 2
    return xyz * (12, 9, 6)


@pytest.mark.parametrize(
    ("scan", "shipped", "advice"),
    [
        ("airborne", ["airborne", "street"], "predict airborne"),
        ("mobile", ["airborne", "street"], "predict street"),
        ("mobile", ["airborne"], "outdoors. No bundled model fits"),
        ("room", ["airborne", "street"], "indoors. No bundled model fits"),
    ],
)
def test_the_bundled_model_that_fits_is_suggested(tmp_path, monkeypatch, capsys, scan, shipped, advice):
    monkeypatch.setattr(bundled, "names", lambda: dict.fromkeys(shipped))
    xyz = room() if scan == "room" else simulation.simulate(scan, seed=0, size=30, density=40).xyz
    assert advice in printed(capsys, "inspect", write_las(tmp_path / "a.las", xyz))


@pytest.mark.slow
def test_fine_tuning_ends_with_before_and_after_on_val(
    town_records, town_run, town_segmenter, tmp_path, capsys
):
    words = ["train", "--records", town_records.folder, "--from", town_run, "--minutes", 0.01, "--output"]
    text = printed(capsys, *words, tmp_path / "tuned")
    val = town_records.manifest.dataset["splits"]["val"]
    before, after = (
        it.evaluate(val)["miou"] for it in (town_segmenter, tfpointseg.Segmenter(tmp_path / "tuned"))
    )
    assert "before after change" in text
    assert f"mIoU {before:.3f} {after:.3f}" in text
    assert tfpointseg.inspect_model(tmp_path / "tuned")["scores"]["miou"] == after
