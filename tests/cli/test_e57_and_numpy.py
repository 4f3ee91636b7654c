"""One town as LAZ, E57 and NumPy files gives the same result in every command."""

import json
import shutil

import laspy
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests import scenes, stores
from tests.cli.running import run_command
from tests.io.e57_files import station, write_e57
from tests.pipelines.cases import contents, labelled, shards, write_yaml
from tfpointseg.errors import UserError

COLUMNS = ["x", "y", "z", "intensity", "label"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder for each format."""
    site = tmp_path_factory.mktemp("formats")
    for name in ("e57", "npy", "npz"):
        (site / name).mkdir()
    las = laspy.read(scenes.write_las(site / "laz/a.laz", *scenes.town(5, side=24.0)))
    xyz, intensity, codes = las.xyz, np.array(las.intensity), np.array(las.classification)
    halves = (slice(None, 999), slice(999, None))
    stations = (station(xyz[it], intensity=intensity[it], classification=codes[it]) for it in halves)
    write_e57(site / "e57/a.E57", *stations)
    np.save(site / "npy/a.npy", np.vstack([*xyz.T, intensity, codes]).T)
    np.savez_compressed(site / "npz/a.npz", points=xyz, intensity=intensity, labels=codes)
    return site


@pytest.mark.slow
def test_records_and_scores_are_those_of_laz(site, town_run, tmp_path):
    results = []
    for name in ("laz", "e57", "npy", "npz"):
        dataset = write_yaml(tmp_path, splits={"train": str(site / name)}, columns=COLUMNS)
        run_command("build", "--dataset", dataset, "--output", tmp_path / name)
        scores = tmp_path / f"{name}.json"
        run_command("evaluate", town_run, site / name, "--json", scores, "--columns", ",".join(COLUMNS))
        results.append((shards(contents(tmp_path / name)), json.loads(scores.read_bytes())["confusion"]))
    assert results[1:] == results[:1] * 3


def test_labels_are_those_of_laz_and_the_copies_need_no_options(site, town_run, tmp_path, capsys):
    options = ["--columns", ",".join(COLUMNS), "--scenes", "separate", "--confidence"]
    run_command("predict", town_run, site, "--output", tmp_path, *options)
    expected = laspy.read(tmp_path / "laz/a.laz").classification
    assert len(set(expected)) > 1
    assert_array_equal(laspy.read(tmp_path / "e57/a.laz").classification, expected)
    assert_array_equal(np.load(tmp_path / "npy/a.npy")[:, 4], expected)
    assert_array_equal(np.load(tmp_path / "npz/a.npz")["labels"], expected)
    capsys.readouterr()
    run_command("inspect", tmp_path)
    assert f"{4 * len(expected):,}" in capsys.readouterr().out


@pytest.mark.slow
def test_beam_writes_the_same_copies_into_a_bucket_and_view_shows_them(site, town_run, bucket, tmp_path):
    options = ["--columns", ",".join(COLUMNS), "--scenes", "separate"]
    run_command("predict", town_run, site, "--output", tmp_path, *options)
    run_command(
        "predict-beam", town_run, stores.put(site, f"{bucket}/in"), "--output", f"{bucket}/out", *options
    )
    assert labelled(stores.contents(f"{bucket}/out")) == labelled(contents(tmp_path))
    for copy, truth in (("e57/a.laz", "e57/a.E57"), ("npy/a.npy", "npz/a.npz")):
        picture = (tmp_path / copy).with_suffix(".png")
        run_command("view", f"{bucket}/out/{copy}", "--truth", f"{bucket}/in/{truth}", "--output", picture)
        assert picture.read_bytes().startswith(b"\x89PNG")


def test_an_e57_file_and_a_laz_file_of_one_name_are_refused(site, town_run, tmp_path):
    tiles = shutil.copytree(site / "laz", tmp_path / "tiles")
    shutil.copy(site / "e57/a.E57", tiles)
    with pytest.raises(UserError, match=r"a\.E57 and .*a\.laz would both be written"):
        run_command("predict", town_run, tiles, "--output", tmp_path / "out")
    assert not (tmp_path / "out").exists()
