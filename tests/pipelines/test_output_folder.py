"""A build's effect on its output folder, also when it is killed."""

import itertools
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests import scenes
from tests.pipelines.cases import contents, write_yaml
from tfpointseg.errors import UserError
from tfpointseg.paths import remove_folder
from tfpointseg.pipelines.build import build_records
from tfpointseg.pipelines.records_folder import RecordsFolder
from tfpointseg.records.manifest import Manifest


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """Two dataset files, and the folder that each gives. The second has no val shards."""
    site = tmp_path_factory.mktemp("site")
    first = scenes.write_dataset(site).rename(site / "first.yaml")
    second = write_yaml(site, splits={"train": "train"}, voxel_size=0.3)
    for dataset in (first, second):
        build_records(dataset, dataset.with_suffix(""))
    return [(dataset, dataset.with_suffix("")) for dataset in (first, second)]


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json", "deep/train-00000-of-00004.tfrecord"])
def test_a_folder_of_other_files_is_refused(builds, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"name": "mine"}')
    with pytest.raises(UserError, match="new or empty folder"):
        build_records(builds[0][0], tmp_path)
    assert list(contents(tmp_path)) == [name]


def test_a_rebuild_replaces_our_files_and_no_others(builds, tmp_path):
    (_, first), (dataset, second) = builds
    output = shutil.copytree(first, tmp_path / "records [1]")
    theirs = {"notes.txt": b"a", "extra.tfrecord": b"b", "../outside.tfrecord": b"c"}
    for name, content in theirs.items():
        (output / name).write_bytes(content)
    manifest = json.loads((output / "manifest.json").read_text())
    manifest["splits"]["val"]["shards"] += ["notes.txt", "../outside.tfrecord"]
    (output / "manifest.json").write_text(json.dumps(manifest))

    build_records(dataset, output)
    assert (output / "../outside.tfrecord").read_bytes() == theirs.pop("../outside.tfrecord")
    assert contents(output) == contents(second) | theirs
    assert all(path.is_file() for path in output.iterdir())


def test_a_foreign_file_under_a_shards_name_is_not_replaced(builds, tmp_path):
    (dataset, first), (_, second) = builds
    output = shutil.copytree(second, tmp_path / "records")
    (output / next(first.glob("val-*")).name).write_text("mine")
    before = contents(output)
    with pytest.raises(UserError, match="holds val-"):
        build_records(dataset, output)
    assert contents(output) == before


def test_a_failed_rebuild_leaves_the_earlier_records(builds, tmp_path):
    output = shutil.copytree(builds[0][1], tmp_path / "records")
    scenes.write_dataset(tmp_path)
    with pytest.raises(UserError, match="does not declare"):
        build_records(write_yaml(tmp_path, classes={"ground": [2]}), output)
    assert contents(output) == contents(builds[0][1])


@pytest.mark.parametrize("fault", ["manifest", "shard"])
def test_nothing_is_deleted_before_all_that_replaces_it_is_ready(builds, tmp_path, fault):
    output = shutil.copytree(builds[0][1], tmp_path / "records")
    manifest = Manifest.parse((output / "manifest.json").read_bytes(), output)
    if fault == "manifest":
        manifest.dataset["name"] = object()
    drafts = {"train-0.tfrecord": tmp_path / "lost"} if fault == "shard" else {}
    with pytest.raises((ValueError, UserError), match=r"serialize|was removed"):
        RecordsFolder(output).publish(manifest, drafts)
    assert contents(output) == contents(builds[0][1])


class Killed(BaseException):
    pass


def test_publishing_can_stop_at_any_file_operation(builds, tmp_path, monkeypatch):
    (_, first), (_, second) = builds
    manifest = Manifest.parse((second / "manifest.json").read_bytes(), second)

    def publish(output):
        folder = RecordsFolder(output)
        remove_folder(folder.jobs)
        drafts = shutil.copytree(second, folder.jobs / "drafts")
        folder.publish(manifest, {name: drafts / name for name in manifest.splits["train"].shards})
        remove_folder(folder.jobs)

    def one_by_one(operation, budget):
        def limited(*arguments, **options):
            if next(budget, None) is None:
                raise Killed
            return operation(*arguments, **options)

        return limited

    for allowed in itertools.count():
        output, budget = shutil.copytree(first, tmp_path / str(allowed)), iter(range(allowed))
        with monkeypatch.context() as patch:
            for name in ("replace", "unlink"):
                patch.setattr(Path, name, one_by_one(getattr(Path, name), budget))
            try:
                publish(output)
                break
            except Killed:
                pass
        visible = {name: it for name, it in contents(output).items() if not name.startswith(".")}
        assert "manifest.json" not in visible or visible in (contents(first), contents(second))
        publish(output)
        assert contents(output) == contents(second)
    assert allowed > 8


KILLED_BUILD = """
import os, signal, sys
from tfpointseg.pipelines.build import build_records
from tfpointseg.pipelines.job import Job

step = getattr(Job, sys.argv[1])

def step_and_die(job, task, result):
    step(job, task, result)
    if task.startswith(("source", "shard")):
        os.kill(os.getpid(), signal.SIGKILL)

setattr(Job, sys.argv[1], step_and_die)
build_records(*sys.argv[2:])
"""


@pytest.mark.parametrize("after", [pytest.param("advance", marks=pytest.mark.slow), "report"])
def test_a_killed_build_looks_unfinished_and_a_rerun_is_clean(builds, tmp_path, after):
    dataset, expected = builds[0]
    killed = subprocess.run([sys.executable, "-c", KILLED_BUILD, after, dataset, tmp_path])
    assert killed.returncode == -signal.SIGKILL
    left = contents(tmp_path)
    assert left
    assert not any(name.endswith((".tfrecord", "manifest.json")) for name in left)
    build_records(dataset, tmp_path)
    assert contents(tmp_path) == contents(expected)
