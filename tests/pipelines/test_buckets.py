"""Builds whose files lie in a bucket."""

import json
import shutil

import numpy as np
import pytest

from tests import scenes, stores
from tests.cli.running import run_command
from tests.pipelines.cases import contents, shards, write_part, write_yaml
from tests.pipelines.test_benchmarks import semantickitti
from tfpointseg.errors import UserError
from tfpointseg.pipelines.build import build_records

pytestmark = pytest.mark.slow


@pytest.fixture
def site(tmp_path):
    return write_yaml(scenes.write_dataset(tmp_path / "site").parent).parent


@pytest.mark.parametrize("way", ["remote file", "remote folder", "--input", "addresses", "parent folder"])
def test_a_bucket_gives_the_local_records(site, bucket, town_records, way):
    (site / "train/readme.txt").write_text("Two tiles.")
    stores.put(site, bucket)
    dataset, input_folder = {"remote folder": bucket}.get(way, f"{bucket}/dataset.yaml"), None
    if way == "--input":
        dataset, input_folder = site / "dataset.yaml", bucket
    elif way == "addresses":
        dataset = write_yaml(site, splits={"train": f"{bucket}/train/*.laz", "val": f"{bucket}/val/c.laz"})
    elif way == "parent folder":
        dataset = f"{bucket}/configs/town.yaml"
        stores.write(dataset, write_yaml(site, splits={"train": "../train", "val": "../val"}).read_bytes())
    for scan in site.rglob("*.laz"):
        scan.unlink()

    build_records(dataset, f"{bucket}/records", input_folder=input_folder)
    written = stores.contents(f"{bucket}/records")
    assert written.keys() == contents(town_records.folder).keys()
    assert shards(written) == shards(contents(town_records.folder))
    assert json.loads(written["manifest.json"])["dataset"]["splits"]["val"] == [f"{bucket}/val/c.laz"]


def test_a_pattern_brings_the_label_files_beside_its_scans(tmp_path, bucket):
    semantickitti(tmp_path)
    (tmp_path / "dataset.yaml").write_text(
        "layout: semantickitti\nsplits: {train: sequences/08/velodyne/*.bin}"
    )
    manifest = build_records(stores.put(tmp_path, bucket), tmp_path / "records")
    assert manifest.splits["train"].class_counts[manifest.spec.class_names.index("car")] == 1024


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("train/zero.laz", b"", "{}/train/zero.laz: is damaged"),
        ("train/odd.csv", b"x,y,z,intensity,class\n1,2,3,4,17\n", "{}/train/odd.csv: holds class codes"),
        ("dataset.yaml", b"split: 1", "{}/dataset.yaml: "),
        ("val/copy.laz", None, "{0}/val/copy.laz is the same as {0}/train/a.laz"),
        ("records/notes.txt", b"mine", "{}/records: holds notes.txt"),
    ],
)
def test_errors_name_the_address(site, bucket, name, content, message):
    stores.put(site, bucket)
    stores.write(f"{bucket}/{name}", (site / "train/a.laz").read_bytes() if content is None else content)
    before = stores.contents(bucket)
    with pytest.raises(UserError) as error:
        build_records(f"{bucket}/dataset.yaml", f"{bucket}/records")
    assert message.format(bucket) in str(error.value)
    assert stores.contents(bucket) == before


def test_an_unknown_scheme_is_refused(site):
    with pytest.raises(UserError, match="nowhere://records: cannot be reached"):
        build_records(site, "nowhere://records")


def test_beams_own_s3_options_are_refused_rather_than_ignored(site, bucket):
    with pytest.raises(UserError, match="Set AWS_ENDPOINT_URL"):
        build_records(site, bucket, ["--s3_region_name=eu-west-1"])


def test_a_far_stray_in_a_remote_tile_changes_no_record(tmp_path, bucket):
    xyz, features, _ = town = scenes.town(9, side=40.0)
    west = xyz[:, 0] < scenes.ORIGIN[0] + 20
    write_part(tmp_path / "site/train/west.laz", town, west)
    write_part(tmp_path / "site/train/east.laz", town, ~west)
    build_records(write_yaml(tmp_path / "site"), tmp_path / "clean")

    stray = (xyz[:1] + np.array([3000, 3000, 0]), features[:1], [1])
    scenes.write_las(
        tmp_path / "site/train/west.laz", *(np.r_[it[west], own] for it, own in zip(town, stray, strict=True))
    )
    build_records(stores.put(tmp_path / "site", bucket), tmp_path / "strayed")
    assert shards(contents(tmp_path / "strayed")) == shards(contents(tmp_path / "clean"))


@pytest.mark.parametrize("by_area", [False, True])
def test_evaluate_scores_a_val_split_in_a_bucket(site, bucket, town_run, tmp_path, by_area):
    if by_area:
        x, y = scenes.ORIGIN[:2].tolist()
        write_yaml(site, splits={"train": ["train", "val"]}, val_areas=[[x + 390, y - 10, x + 430, y + 60]])
    run, scores = shutil.copytree(town_run, tmp_path / "run"), {}
    for folder in (str(site), stores.put(site, bucket)):
        info = json.loads((run / "run.json").read_bytes())
        info["dataset"] = build_records(folder, tmp_path / "records").dataset
        (run / "run.json").write_text(json.dumps(info))
        run_command("evaluate", run, "--json", tmp_path / "scores.json")
        scores[folder] = (tmp_path / "scores.json").read_text()
    assert f"{bucket}/val/c.laz" in scores[bucket]
    assert scores[bucket] == scores[str(site)].replace(str(site), bucket)
