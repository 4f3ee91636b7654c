import json
import os
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest

from tests.cli.running import run_command
from tests.datasets.scans import ground, landscape, read_all, write_las, write_text
from tfpointseg.datasets import load_dataset
from tfpointseg.datasets.inspection import inspect_files
from tfpointseg.errors import UserError
from tfpointseg.io import ReadOptions, open_file
from tfpointseg.viz.cloud import read_parts

ORIGIN = np.array([651_000, 6_860_000, 30])


def write_tile(path, shift=0, size=50, **options):
    """Ground and trees everywhere, one house in a corner, and a little noise."""
    xyz = ground(10_000, size, seed=shift)
    codes = np.where(np.arange(len(xyz)) % 4, 2, 5)
    codes[(xyz[:, :2] < size / 6).all(axis=1)] = 6
    codes[:100], codes[100:103] = 7, 64
    options = {"codes": codes, "intensity": np.arange(len(xyz)), "return_number": 1, **options}
    return write_las(path, xyz + ORIGIN + (shift, 0, 0), **options)


def codes_of(dataset, split):
    parts = [read_all(file, dataset.schema.features) for file in dataset.files(split)]
    return np.concatenate([codes[dataset.areas.selects(split, xyz)] for xyz, _, codes in parts])


def test_the_report_gives_each_file_and_the_total(tmp_path, capsys):
    write_tile(tmp_path / "[red]a.laz")
    write_tile(tmp_path / "b.las", shift=100, size=164, epsg=2263)
    run_command("inspect", tmp_path)
    report = capsys.readouterr().out
    for fact in (
        "[red]a.laz",
        "Lambert-93",
        "us-ft",
        "7: 100",
        "20,000 points in 2 files",
        "high vegetation",
    ):
        assert fact in report
    assert report.count("10,000 points, 50.0 x 50.0 x 0.0 m, spacing 0.5") == 2
    assert "return_number is constant in [red]a.laz" in report


@pytest.mark.parametrize("shifts", [[0], [0, 50, 100], [0, 0, 90_000]])
def test_the_config_splits_by_area_with_every_class_on_both_sides(tmp_path, shifts):
    for index, shift in enumerate(shifts):
        write_tile(tmp_path / f"my #tiles: [é]/{index}.laz", shift)
    run_command("inspect", tmp_path / "my #tiles: [é]", "--write-config", tmp_path / "configs/town.yaml")
    dataset = load_dataset(tmp_path / "configs/town.yaml")

    assert dataset.schema.classes == {"ground": (2,), "high vegetation": (5,), "building": (6,)}
    assert {7, 18, 64} <= set(dataset.schema.ignore)
    assert dataset.schema.features == ("intensity",)
    train, val = codes_of(dataset, "train"), codes_of(dataset, "val")
    assert len(train) + len(val) == 10_000 * len(shifts)
    assert 0.1 < len(val) / (10_000 * len(shifts)) < 0.35
    assert {2, 5, 6} <= set(train) & set(val)


def test_damaged_and_unlabelled_tiles_are_named_and_left_out(tmp_path, capsys):
    good = write_tile(tmp_path / "good.laz")
    write_tile(tmp_path / "raw.laz", shift=50, codes=1, intensity=0)
    (tmp_path / "cut.laz").write_bytes(good.read_bytes()[:-5000])
    with pytest.raises(UserError, match="1 of 3 files cannot be read"):
        run_command("inspect", tmp_path, "--write-config", tmp_path / "town.yaml")
    assert "cut.laz" in capsys.readouterr().err
    dataset = load_dataset(tmp_path / "town.yaml")
    assert (dataset.splits["train"], dataset.schema.features) == ([good], ("intensity",))


def test_predictions_written_below_the_tiles_never_become_training_data(tmp_path):
    tiles = [write_tile(tmp_path / f"{shift}.laz", shift) for shift in (0, 50)]
    run_command("inspect", tmp_path, "--write-config", tmp_path / "town.yaml")
    write_tile(tmp_path / "labelled/0.laz")
    assert "'*.laz'" in (tmp_path / "town.yaml").read_text()
    assert load_dataset(tmp_path / "town.yaml").splits["train"] == tiles


@pytest.mark.slow
def test_the_config_of_one_file_builds_and_trains_unedited(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_command("inspect", write_tile(tmp_path / "a.laz"), "--write-config", tmp_path / "town.yaml")
    for command in (
        "build --dataset town.yaml --output records",
        "train --records records --output run --minutes 0.1",
        "evaluate run --json scores.json",
    ):
        subprocess.run([sys.executable, "-m", "tfpointseg", *command.split()], check=True)
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["points"] == np.isin(codes_of(load_dataset("town.yaml"), "val"), (2, 5, 6)).sum()


def test_noise_counts_for_no_spacing_and_makes_no_class_of_another_field(tmp_path, capsys):
    xyz = ground(40_000, 50, ORIGIN)
    noise = np.arange(len(xyz)) >= 10_000
    kinds = np.where(noise, 9, np.arange(len(xyz)) % 2)
    tile = write_las(tmp_path / "a.laz", xyz, codes=np.where(noise, 18, 1), user_data=kinds)
    run_command("inspect", tile, "--label=user_data", "--write-config", tmp_path / "town.yaml")
    assert "spacing 0.5" in capsys.readouterr().out
    assert load_dataset(tmp_path / "town.yaml").schema.class_codes == {0, 1}


def test_feet_without_a_crs_are_named_with_the_remedy(tmp_path, capsys):
    tile = write_las(tmp_path / "feet.las", landscape("wood")[::3] / 0.3048, epsg=None)
    with pytest.raises(UserError):
        run_command("inspect", tile)
    assert "--units ft" in capsys.readouterr().err
    run_command("inspect", tile, "--units=ft")


def test_odd_bytes_in_a_name_are_printed_as_text(tmp_path, capsys):
    run_command("inspect", write_tile(tmp_path / os.fsdecode(b"for\xeat\x1b[2J.laz")))
    assert r"for\xeat\x1b[2J.laz" in capsys.readouterr().out


def test_reading_options_reach_the_config(tmp_path):
    xyz = ground(4_000)
    np.savetxt(tmp_path / "scan.dat", np.c_[xyz, np.arange(4_000) % 2], fmt="%.3f")
    options = ["--units=ft", "--columns=x,y,z,kind", "--label=kind"]
    run_command("inspect", tmp_path / "scan.dat", "--write-config", tmp_path / "scan.yaml", *options)
    dataset = load_dataset(tmp_path / "scan.yaml")
    assert dataset.schema.classes == {"class 0": (0,), "class 1": (1,)}
    assert 400 < len(codes_of(dataset, "val")) < 1_200


def test_rooms_are_held_out_whole(tmp_path):
    for room in range(5):
        folder = tmp_path / f"Area_1/office_{room}/Annotations"
        folder.mkdir(parents=True)
        for name in ["floor", "wall"] + ["sofa"] * (room >= 3):
            np.savetxt(
                folder / f"{name}_1.txt", np.c_[ground(600, 3, seed=len(name)), np.ones((600, 3))], "%.3f"
            )
    run_command("inspect", tmp_path, "--write-config", tmp_path / "rooms.yaml")
    dataset = load_dataset(tmp_path / "rooms.yaml")
    assert (dataset.schema.layout, dataset.areas, len(dataset.splits["train"])) == ("s3dis", None, 4)
    assert dataset.splits["val"][0].name in ("office_3", "office_4")


@pytest.mark.parametrize(
    ("codes", "message"), [(1, "No readable file is labelled"), (2, "needs two classes")]
)
def test_no_config_is_written_that_could_not_train(tmp_path, codes, message):
    with pytest.raises(UserError, match=message):
        run_command(
            "inspect", write_tile(tmp_path / "a.laz", codes=codes), "--write-config", tmp_path / "town.yaml"
        )
    assert not (tmp_path / "town.yaml").exists()


def test_an_existing_config_is_kept(tmp_path):
    config = write_text(tmp_path / "town.yaml", "my edits")
    with pytest.raises(UserError, match="may hold your edits"):
        run_command("inspect", write_tile(tmp_path / "a.laz"), "--write-config", config)
    assert config.read_text() == "my edits"


def test_the_command_imports_neither_tensorflow_nor_beam(tmp_path):
    arguments = ["inspect", write_tile(tmp_path / "a.laz"), "--write-config", tmp_path / "town.yaml"]
    command = [sys.executable, "-X", "importtime", "-m", "tfpointseg", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    packages = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "laspy" in packages
    assert not packages & {"tensorflow", "keras", "apache_beam"}


def test_las_classification_is_no_label_where_another_field_is_named(tmp_path):
    file = open_file(write_tile(tmp_path / "a.las"), ReadOptions(label="truth"))
    (summary,) = inspect_files([file], lambda _: None).summaries
    assert not summary.code_counts
    assert not next(read_parts([file], []))[1].codes()
    assert next(read_parts([open_file(file.path)], []))[1].codes()


def test_a_disk_error_leaves_a_file_without_a_footprint(tmp_path, monkeypatch):
    file = open_file(write_tile(tmp_path / "a.las"))
    monkeypatch.setattr(file, "chunks", Mock(side_effect=OSError(5, "Input/output error")))
    assert file.footprint is None
