"""What a build refuses, and what it tells the user."""

import queue
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest

from tests import scenes
from tests.datasets.scans import landscape
from tests.pipelines.cases import contents, write_part, write_yaml
from tfpointseg.cli.main import main
from tfpointseg.errors import FileError, UserError
from tfpointseg.pipelines import job, spilling
from tfpointseg.pipelines.build import build_records


@pytest.fixture
def site(tmp_path):
    scenes.write_dataset(tmp_path)
    return tmp_path


def build(site, **changes):
    return build_records(write_yaml(site, **changes), site / "records")


def add_undeclared_code(site):
    xyz, features, codes = scenes.town(5)
    codes[::10] = 17
    scenes.write_las(site / "train/bridge.laz", xyz - 500, features, codes)
    return len(codes[::10])


@pytest.mark.parametrize("voxel_size", [0.5, None])
def test_an_undeclared_code_is_counted_over_its_whole_file(site, voxel_size, monkeypatch):
    monkeypatch.setattr(spilling, "CHUNK_SIZE", 2000)
    count = add_undeclared_code(site)
    with pytest.raises(UserError, match=rf"bridge\.laz: .* 17 \({count:,} points\)"):
        build(site, voxel_size=voxel_size)
    assert not contents(site / "records")


def test_all_unusable_files_are_named_at_once(site):
    (site / "train/zero.laz").touch()
    (site / "train/bare.csv").write_text("x,y,z,class\n1,2,3,2\n")
    (site / "val/raw.csv").write_text("x,y,z,intensity\n1,2,3,4\n")
    with pytest.raises(UserError) as error:
        build(site)
    for part in ("3 files", "zero.laz: is damaged", "bare.csv: lacks intensity", "raw.csv: has no labels"):
        assert part in str(error.value)


def test_a_feature_constant_in_all_training_files_is_refused(site):
    with pytest.raises(UserError, match="one value throughout for user_data"):
        build(site, features=["intensity", "user_data"])


def test_a_feature_constant_in_one_file_is_named(site, messages):
    xyz, features, codes = scenes.town(5)
    scenes.write_las(site / "train/dark.laz", xyz - 500, features * 0, codes)
    build(site)
    assert "dark.laz: intensity" in messages.text
    assert "a.laz: intensity" not in messages.text


def test_absent_classes_and_points_without_a_position_are_named(site, messages):
    (site / "val/odd.csv").write_text("x,y,z,intensity,class\n1,2,3,4,9\nnan,2,3,4,2\n1,inf,3,4,2\n")
    build(site, classes={"ground": [2], "tree": [5], "house": [6], "water": [9]})
    assert (
        "The train split has no point of these classes, so a model cannot learn them: water." in messages.text
    )
    assert "odd.csv: left out 2 points" in messages.text


@pytest.mark.parametrize(("voxel_size", "fault"), [(0.0003, "small"), (50, "large")])
def test_a_voxel_size_far_from_the_spacing_is_refused_before_tiling(site, voxel_size, fault, monkeypatch):
    monkeypatch.setattr("tfpointseg.pipelines.build._write_shards", None)
    with pytest.raises(UserError, match=rf"{voxel_size} is far too {fault} for points about 0\.\d+ m apart"):
        build(site, voxel_size=voxel_size)


@pytest.mark.parametrize("voxel_size", [0.5, None])
def test_feet_without_a_crs_are_refused_until_a_unit_is_named(tmp_path, voxel_size):
    xyz = landscape("wood")[::3] / 0.3048
    scenes.write_las(tmp_path / "train/feet.las", xyz, xyz[:, 2:] % 100, np.full(len(xyz), 2))
    with pytest.raises(UserError, match=r"feet\.las: names no unit.*`units:`"):
        build(tmp_path, voxel_size=voxel_size)
    assert build(tmp_path, voxel_size=voxel_size, units="ft").spec.spacing[1] < 3


def test_a_split_of_ignored_points_is_refused(site):
    xyz, features, codes = scenes.town(5)
    write_part(site / "val/c.laz", (xyz - 500, features, np.ones_like(codes)))
    with pytest.raises(UserError, match="val split has no point of any class"):
        build(site)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--ouput", "there"], "Did you mean --output?"),
        (["--direct_num_worker=2"], "Did you mean --direct_num_workers?"),
        (["--direct_num_workers=two"], "invalid int value"),
        (["--runner=Dusk"], "Cannot use --runner Dusk"),
        (["stray"], "stray is an option neither"),
    ],
)
def test_an_option_that_beam_would_drop_is_refused(site, options, message, monkeypatch):
    monkeypatch.chdir(site)
    with pytest.raises(SystemExit) as stop:
        main(["build", "--dataset", "dataset.yaml", *options])
    assert message in str(stop.value.code)
    assert not (site / "records").exists()


WATCHED_BUILD = """
import sys, threading, time, psutil
from tfpointseg.cli.main import main

def watch():
    while not any(it.status == "LISTEN" for it in psutil.Process().net_connections()):
        assert not psutil.Process().children()
        time.sleep(0.02)
    print("listening", file=sys.stderr)

threading.Thread(target=watch, daemon=True).start()
try:
    main(["build", "--dataset", "dataset.yaml"])
finally:
    assert "tensorflow" not in sys.modules
"""


def test_a_build_says_one_thing_and_opens_no_port(site):
    result = subprocess.run([sys.executable, "-c", WATCHED_BUILD], cwd=site, capture_output=True, text=True)
    [line] = result.stderr.splitlines()
    assert "assuming metres" in line
    assert result.returncode == 0
    assert result.stdout.endswith("to records/town\n")


def test_a_workers_error_arrives_as_one_line(site, request):
    add_undeclared_code(site)
    script = request.config.rootpath / "pipelines/build_tfrecords.py"
    result = subprocess.run(
        [sys.executable, script, "--dataset", "."], cwd=site, capture_output=True, text=True
    )
    _, line = result.stderr.splitlines()
    assert line.startswith(f"error: {site}/train/bridge.laz: holds class codes")
    assert result.returncode == 1


def test_progress_counts_each_task_once_however_often_it_reports(tmp_path, monkeypatch):
    shown = queue.Queue()
    monkeypatch.setattr(job, "progress_bar", lambda *_: nullcontext(lambda completed: shown.put(completed)))
    with job.start_job(tmp_path, []) as running:
        for task, fraction in [("a", 0.4), ("a", 0.5), ("a", 0.5), ("b", 0.5), ("earlier", 1)]:
            running.advance(task, fraction)
        running.report("b", None)
        for task in ("a", "on-a-cluster", "on-a-cluster"):
            running.new_file(task).touch()
        with running._watched("Building", {"a": 1, "b": 10, "c": 9, "on-a-cluster": 100}):
            assert shown.get(timeout=60) == 110.5


def test_items_that_share_a_task_keep_their_own_results_and_failures(tmp_path):
    def work(task, number):
        if number == 5:
            raise FileError("five", "is bad")
        return task, number

    with job.start_job(tmp_path, ["--runner=FnApiRunner"]) as running:
        results = running.map("Counting", work, range(50), most_per_task=3)
    assert str(results.pop(5)) == "five: is bad"
    assert [number for _, number in results] == [number for number in range(50) if number != 5]
    assert len({task for task, _ in results}) == 17


IN_IPYTHON = """
import sys
from IPython.core.interactiveshell import InteractiveShell

cell = "from tfpointseg.pipelines.build import build_records; build_records('dataset.yaml')"
InteractiveShell.instance().run_cell(cell).raise_error()
assert "apache_beam.runners.interactive.interactive_environment" not in sys.modules
"""


@pytest.mark.slow
def test_a_build_under_ipython_does_not_start_interactive_beam(site, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(site / "ipython"))
    subprocess.run([sys.executable, "-c", IN_IPYTHON], cwd=site, check=True)
