"""Both scripts on a scheduler and two workers, each a process of its own on 127.0.0.1."""

import subprocess
import sys
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

from tests import scenes, stores
from tests.pipelines.cases import contents, labelled, shards, write_quarters, write_yaml
from tfpointseg.errors import UserError
from tfpointseg.inference.prediction import predict_files
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.pipelines.build import build_records
from tfpointseg.pipelines.predict import predict_with_beam

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        LocalCluster(
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            n_workers=2,
            threads_per_worker=1,
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_dask(client):
    return ["--runner=DaskRunner", f"--dask_client_address={client.scheduler.address}"]


def run_script(request, name, *arguments):
    script = request.config.rootpath / "pipelines" / name
    result = subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert len(result.stderr.splitlines()) == 1, result.stderr


def workers_that_imported(client, module):
    return sum(client.run(lambda: module in sys.modules).values())


def test_the_cluster_builds_the_local_records(request, client, on_dask, town_dataset, town_records, tmp_path):
    run_script(request, "build_tfrecords.py", "--dataset", town_dataset, "--output", tmp_path, *on_dask)
    assert contents(tmp_path) == contents(town_records.folder)
    assert workers_that_imported(client, "tfpointseg.pipelines.shards") == 2


def test_the_cluster_builds_from_and_to_a_bucket(on_dask, bucket, tmp_path):
    scenes.write_dataset(tmp_path)
    build_records(write_yaml(tmp_path, voxel_size=None), tmp_path / "local")
    build_records(stores.put(tmp_path, bucket), f"{bucket}/records", on_dask)
    assert shards(stores.contents(f"{bucket}/records")) == shards(contents(tmp_path / "local"))


def test_a_cluster_workers_error_reaches_the_user(on_dask, tmp_path):
    scenes.write_dataset(tmp_path)
    with pytest.raises(UserError, match=r"\.laz: holds class codes"):
        build_records(write_yaml(tmp_path, classes={"ground": [2]}), tmp_path / "records", on_dask)


def test_the_cluster_writes_the_local_labels(
    request, client, on_dask, bucket, town_run, town_segmenter, tmp_path
):
    tiles = write_quarters(tmp_path / "tiles")
    predict_files(LocalLabeller(town_segmenter.model), [tiles], tmp_path / "local")
    expected = labelled(contents(tmp_path / "local"))
    assert len(expected) == 4

    run_script(
        request,
        "predict.py",
        town_run,
        tiles,
        "--output",
        tmp_path / "cluster",
        "--files-per-task=1",
        *on_dask,
    )
    assert labelled(contents(tmp_path / "cluster")) == expected
    loaded = client.run(lambda: "libtensorflow_cc" in Path("/proc/self/maps").read_text())
    assert list(loaded.values()) == [True, True]
    predict_with_beam(
        town_run, [stores.put(tiles, f"{bucket}/tiles")], f"{bucket}/out", on_dask, files_per_task=1
    )
    assert labelled(stores.contents(f"{bucket}/out")) == expected
