"""What a build puts into its records."""

import json
import os
import shutil
from itertools import product

import apache_beam as beam
import numpy as np
import pyproj
import pytest

from tests import scenes
from tests.cli.running import run_command
from tests.pipelines.cases import (
    INDEX_OF_CODE,
    contents,
    numbered_town,
    numbers_in,
    read_tiles,
    shards,
    write_part,
    write_yaml,
)
from tfpointseg.cli.main import main
from tfpointseg.errors import UserError
from tfpointseg.pipelines import sources, spilling
from tfpointseg.pipelines.build import build_records


def build(folder, **changes):
    build_records(write_yaml(folder, **changes), folder / "records")
    return folder / "records"


def test_each_half_voxel_keeps_one_real_point_and_margins_repeat_the_neighbours(tmp_path):
    xyz, numbers, codes = numbered_town(0, side=96.0)
    codes[::50] = 1
    withheld = np.arange(len(xyz)) % 77 == 0
    scenes.write_las(tmp_path / "train/a.laz", xyz, numbers, codes, withheld=withheld)
    manifest = build_records(write_yaml(tmp_path), tmp_path / "records")
    tiles = read_tiles(tmp_path / "records", "train")

    millimetres = np.rint(xyz * 1000).astype(np.int64)
    kept = numbers_in(tiles, margins=False) - 1
    assert not withheld[kept].any()
    assert sorted(map(tuple, millimetres[kept] // 250)) == sorted(
        set(map(tuple, millimetres[~withheld] // 250))
    )
    assert len(tiles) == len(np.unique(millimetres[:, :2] // 64_000, axis=0)) > 3

    for tile in tiles:
        rows = tile["features"][:, 0].astype(int) - 1
        assert tile["labels"].tolist() == [INDEX_OF_CODE[code] for code in codes[rows]]
        corner = millimetres[rows[0], :2] // 64_000 * 64
        np.testing.assert_allclose(tile["xyz"][:, :2] + corner, xyz[rows, :2], atol=1e-4, rtol=0)
        assert np.ptp(xyz[rows, 2] - tile["xyz"][:, 2]) < 1e-4
        local = xyz[:, :2] - corner
        assert (abs(local[rows[: tile["core"]]] - 32) <= 32).all()
        within_reach = ((local >= -8) & (local < 72)).all(axis=1) & ~withheld
        assert sorted(map(tuple, millimetres[rows] // 250)) == sorted(
            set(map(tuple, millimetres[within_reach] // 250))
        )

    split = manifest.splits["train"]
    assert split.class_counts == [np.count_nonzero(codes[kept] == code) for code in (2, 5, 6)]
    assert (split.points, split.records) == (len(kept), len(tiles))
    assert split.voxels == pytest.approx(len(np.unique(millimetres[kept] // 500, axis=0)), rel=1e-3)


@pytest.mark.parametrize("arrangement", ["shuffled", "sorted by class", "cut in four", "in small chunks"])
def test_records_do_not_depend_on_how_points_are_stored(tmp_path, arrangement, monkeypatch):
    town = scenes.town(1, side=80.0)
    write_part(tmp_path / "whole/train/a.laz", town)
    expected = shards(contents(build(tmp_path / "whole", voxel_size=0.7)))

    xyz, _, codes = town
    if arrangement == "cut in four":  # Each part also gets LAS offsets of its own.
        quarter = (xyz[:, 0] > np.quantile(xyz[:, 0], 0.3)) + 2 * (xyz[:, 1] > np.median(xyz[:, 1]))
        parts = [quarter == number for number in range(4)]
    elif arrangement == "sorted by class":
        parts = [np.argsort(codes)]
    else:
        parts = [np.random.default_rng(0).permutation(len(xyz))]
    if arrangement == "in small chunks":
        monkeypatch.setattr(spilling, "CHUNK_SIZE", 3000)
        monkeypatch.setattr(spilling, "_THIN_BEFORE_SPILL", 100)
    for number, rows in enumerate(parts):
        write_part(tmp_path / f"other/train/{number}.laz", town, rows)
    assert shards(contents(build(tmp_path / "other", voxel_size=0.7))) == expected


def test_a_derived_voxel_size_gives_the_records_of_the_same_size_given(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_SIZE", 5000)
    write_part(tmp_path / "train/a.laz", scenes.town(0))
    spec = build_records(write_yaml(tmp_path, voxel_size=None), tmp_path / "derived").spec
    assert spec.spacing[0] == pytest.approx(6**-0.5, rel=0.2)
    assert shards(contents(build(tmp_path, voxel_size=spec.voxel_size))) == shards(
        contents(tmp_path / "derived")
    )


@pytest.mark.parametrize("division", ["adjoining files", "buffered files", "val_areas"])
def test_splits_share_no_point_even_in_margins(tmp_path, division):
    town = numbered_town(2, side=80.0)
    x = town[0][:, 0] - scenes.ORIGIN[0]
    if division == "val_areas":
        write_part(tmp_path / "train/a.laz", town)
        left, bottom = scenes.ORIGIN[:2].tolist()
        records = build(tmp_path, val_areas=[[left + 45, bottom - 1, left + 99, bottom + 99]])
    else:
        write_part(tmp_path / "train/a.laz", town, x < (50 if division == "buffered files" else 45))
        write_part(tmp_path / "val/b.laz", town, x >= 45)
        records = build(tmp_path)
    train, val = (x[numbers_in(read_tiles(records, split)) - 1] for split in ("train", "val"))
    assert 44.7 < train.max() < 45 <= val.min() < 45.1
    for tile in read_tiles(records, "train"):
        west = x[int(tile["features"][0, 0]) - 1] - tile["xyz"][0, 0]
        assert west + tile["context"][:, 0].max() < 45 + 2  # The middle of a column 4 m wide.


def test_points_outside_the_labelled_areas_are_kept_without_a_label(tmp_path):
    xyz, numbers, codes = numbered_town(2, side=24.0)
    inside = xyz[:, 0] < scenes.ORIGIN[0] + 12.0005
    scenes.write_las(tmp_path / "train/a.laz", xyz, numbers, np.where(inside, codes, 99))
    left, bottom = scenes.ORIGIN[:2].tolist()
    records = build(tmp_path, labelled_areas=[[left - 1, bottom - 1, left + 12.0005, bottom + 99]])
    tiles = read_tiles(records, "train")
    rows, labels = (np.concatenate([tile[key] for tile in tiles]) for key in ("features", "labels"))
    rows = rows[:, 0].astype(int) - 1
    np.testing.assert_array_equal(labels >= 0, inside[rows])
    assert 0.4 < inside[np.unique(rows)].mean() < 0.6


def test_context_is_the_lowest_height_of_each_column_in_reach(tmp_path):
    xyz, numbers, codes = numbered_town(0, side=40.0)
    xyz[::2, 0] += 210
    scenes.write_las(tmp_path / "train/a.laz", xyz, numbers, codes)
    for tile in read_tiles(build(tmp_path), "train"):
        origin = xyz[int(tile["features"][0, 0]) - 1] - tile["xyz"][0]
        lows = {}
        for x, y, z in (xyz - origin.round(3)).round(6).tolist():
            column = (x // 4 * 4 + 2, y // 4 * 4 + 2)
            if max(abs(column[0] - 32), abs(column[1] - 32)) < 32 + 192:
                lows[column] = min(z, lows.get(column, z))
        found = {(x, y): z for x, y, z in tile["context"].round(3).tolist()}
        assert found.keys() == lows.keys()
        # The tile's own columns come from its thinned points, which lie within half a voxel.
        assert all(-0.002 < found[column] - z < 0.25 for column, z in lows.items())


def test_wide_buffers_count_once_and_stay_out_of_train_beside_val(tmp_path):
    town = numbered_town(2, side=90.0)
    xy = town[0][:, :2] - scenes.ORIGIN[:2]
    for column, row in product(range(3), repeat=2):
        inside = (abs(xy - (30 * column + 15, 30 * row + 15)) < 21).all(axis=1)
        write_part(tmp_path / f"tiles/{'val' if column == 2 else 'train'}/{column}{row}.laz", town, inside)
    write_part(tmp_path / "whole/train/a.laz", town)

    whole = build(tmp_path / "whole")
    tiled = build(tmp_path / "tiles", splits={"train": "*/*.laz"})
    expected, found = (numbers_in(read_tiles(it, "train"), margins=False) for it in (whole, tiled))
    assert sorted(found) == sorted(expected)

    records = build(tmp_path / "tiles", splits={"train": "train", "val": "val"})
    train, val = (xy[numbers_in(read_tiles(records, split)) - 1, 0] for split in ("train", "val"))
    assert 53.7 < train.max() < 54 <= val.min() < 54.1


@pytest.mark.parametrize("voxel_size", [0.5, None])
def test_coded_noise_changes_nothing_and_needs_no_entry_unless_it_is_a_class(tmp_path, voxel_size):
    xyz, features, codes = town = scenes.town(3)
    write_part(tmp_path / "clean/train/a.laz", town)
    noise = (xyz - np.array([0, 0, 0.3]), features, np.resize([7, 18], len(codes)).astype(codes.dtype))
    write_part(tmp_path / "noisy/train/a.laz", list(map(np.concatenate, zip(town, noise, strict=True))))
    clean, noisy = (
        build_records(write_yaml(folder, ignore=None, voxel_size=voxel_size), folder / "records")
        for folder in (tmp_path / "clean", tmp_path / "noisy")
    )
    assert noisy.spec.spacing == pytest.approx(clean.spec.spacing, rel=0.02)
    assert shards(contents(tmp_path / "noisy/records")) == shards(contents(tmp_path / "clean/records"))

    classes = {"all": [2, 5, 6], "noise": [7]}
    tiles = read_tiles(
        build(tmp_path / "noisy", classes=classes, ignore=None, voxel_size=voxel_size), "train"
    )
    labels = np.concatenate([tile["labels"] for tile in tiles])
    assert set(labels) == {0, 1}
    assert labels.mean() == pytest.approx(1 / 3, abs=0.05)


def test_the_inputs_of_flatten_have_one_coder_as_flink_and_spark_demand(tmp_path, monkeypatch):
    run, coders = beam.Pipeline.run, []

    def note_coders(pipeline):
        parts = pipeline.to_runner_api().components
        for step in parts.transforms.values():
            if step.spec.urn == "beam:transform:flatten:v1":
                names = [*step.inputs.values(), *step.outputs.values()]
                coders.append([parts.pcollections[name].coder_id for name in names])
        return run(pipeline)

    monkeypatch.setattr(beam.Pipeline, "run", lambda it, *rest: run(it, *rest) if rest else note_coders(it))
    write_part(tmp_path / "train/a.laz", scenes.town(0))
    build(tmp_path)
    [(first, second, output)] = coders
    assert first == second == output


@pytest.mark.parametrize(("second_epsg", "together"), [(2154, True), (32631, False), (None, False)])
def test_only_files_of_one_crs_are_tiled_together(tmp_path, second_epsg, together):
    town = numbered_town(3)
    west = town[0][:, 0] < np.median(town[0][:, 0])
    write_part(tmp_path / "train/a.laz", town, west, crs=pyproj.CRS(2154))
    write_part(tmp_path / "train/b.laz", town, ~west, crs=second_epsg and pyproj.CRS(second_epsg))
    tiles = read_tiles(build(tmp_path, scenes="survey"), "train")
    assert any(len(set(west[numbers_in([tile]) - 1])) == 2 for tile in tiles) == together


def test_a_pile_of_copies_an_empty_file_and_strays_cost_nothing(tmp_path):
    xyz, features, codes = scenes.town(0)
    rows = np.r_[np.arange(len(xyz)), np.zeros(150_000, int), 1]
    piled = xyz[rows]
    piled[-1] += (90_000, 0, 3000)
    scenes.write_las(tmp_path / "train/a.las", piled, features[rows], codes[rows])
    scenes.write_las(tmp_path / "train/empty.las", xyz[:0], features[:0], codes[:0])
    cores = sorted(tile["core"] for tile in read_tiles(build(tmp_path), "train"))
    assert cores[0] == 1
    assert 0.8 * len(xyz) < sum(cores) <= len(xyz) + 1


def test_the_file_that_inspect_writes_builds_unedited(tmp_path):
    write_part(tmp_path / "tiles/only.laz", numbered_town(4, side=96.0))
    config, records = tmp_path / "site.yaml", tmp_path / "records"
    for command in (
        ["inspect", tmp_path / "tiles", "--write-config", config],
        ["build", "--dataset", config, "--output", records],
    ):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, command)))
        assert not stop.value.code
    train, val = (read_tiles(records, split) for split in ("train", "val"))
    assert not set(numbers_in(train)) & set(numbers_in(val))
    for tiles in (train, val):
        assert set(np.concatenate([tile["labels"] for tile in tiles])) == {0, 1, 2}


def test_latin_1_names_last_from_inspect_to_evaluate(tmp_path, town_run):
    from tfpointseg.training.runs import load_run_info

    name = os.fsdecode("for\xeat".encode("latin-1"))
    tile = write_part(tmp_path / name / f"{name}.laz", scenes.town(4))
    config, run = tmp_path / name / f"{name}.yaml", shutil.copytree(town_run, tmp_path / "run")
    run_command("inspect", tile.parent, "--write-config", config)
    run_command("build", "--dataset", config, "--output", tmp_path / name / "records")
    dataset = json.loads((tmp_path / name / "records/manifest.json").read_bytes())["dataset"]
    info = load_run_info(run).model_copy(update={"dataset": dataset})
    (run / "run.json").write_text(info.model_dump_json())
    run_command("evaluate", run, "--json", tmp_path / "scores.json")
    assert json.loads((tmp_path / "scores.json").read_bytes())["points"] > 1_000

    config.write_text(config.read_text().replace("[6]", "[66]"))
    with pytest.raises(UserError, match=rf"{name}\.laz: holds class codes"):
        build_records(config, tmp_path / "records")


def test_wider_tiles_hold_the_same_points_in_fewer_records(tmp_path):
    xyz, numbers, codes = numbered_town(0, side=96.0)
    scenes.write_las(tmp_path / "train/a.laz", xyz, numbers, codes)
    manifest = build_records(write_yaml(tmp_path), tmp_path / "records", tile_extent=384)
    tiles, millimetres = read_tiles(tmp_path / "records", "train"), np.rint(xyz * 1000).astype(np.int64)
    assert manifest.tile_extent == 384
    assert len(tiles) == len(np.unique(millimetres[:, :2] // 192_000, axis=0))
    assert len(numbers_in(tiles, margins=False)) == len(np.unique(millimetres // 250, axis=0))
    with pytest.raises(UserError, match="multiple of 128"):
        build_records(write_yaml(tmp_path), tmp_path / "records", tile_extent=100)
