"""Both pipelines on workers that share only a bucket with the launcher."""

import pytest

from tests import scenes, stores
from tests.pipelines import clusters
from tests.pipelines.cases import contents, labelled, shards, write_quarters, write_yaml
from tfpointseg.errors import UserError
from tfpointseg.inference.prediction import predict_files
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.pipelines.build import build_records
from tfpointseg.pipelines.predict import predict_with_beam

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def portable(tmp_path_factory):
    with clusters.portable(tmp_path_factory.mktemp("portable")) as options:
        yield options


@pytest.fixture
def site(bucket, tmp_path):
    """Without a voxel size, so that decoded chunks pass from one job's workers to the next's."""
    scenes.write_dataset(tmp_path / "site")
    build_records(write_yaml(tmp_path / "site", voxel_size=None), tmp_path / "records")
    return stores.put(tmp_path / "site", f"{bucket}/site"), shards(contents(tmp_path / "records"))


@pytest.fixture
def tiles(bucket, town_segmenter, tmp_path):
    folder = write_quarters(tmp_path / "tiles")
    predict_files(LocalLabeller(town_segmenter.model), [folder], tmp_path / "labelled")
    return stores.put(folder, f"{bucket}/tiles"), labelled(contents(tmp_path / "labelled"))


def test_a_portable_runner_builds_the_local_records(portable, site, bucket):
    address, expected = site
    build_records(address, f"{bucket}/out", portable)
    assert shards(stores.contents(f"{bucket}/out")) == expected


def test_a_portable_workers_error_reaches_the_user(portable, bucket, tmp_path):
    write_yaml(scenes.write_dataset(tmp_path).parent, classes={"ground": [2]})
    with pytest.raises(UserError, match=r"^s3://.*\.laz: holds class codes"):
        build_records(stores.put(tmp_path, bucket), f"{bucket}/out", portable)
    assert not stores.contents(f"{bucket}/out")


def test_a_portable_runner_writes_the_local_labels(portable, tiles, town_run, bucket):
    address, expected = tiles
    stores.write(f"{address}/empty.laz", b"")
    summary, _ = predict_with_beam(town_run, [address], f"{bucket}/out", portable, files_per_task=2)
    assert labelled(stores.contents(f"{bucket}/out")) == expected
    assert [str(error.path) for error in summary.failures] == [f"{address}/empty.laz"]


def test_a_killed_worker_changes_no_record_and_no_label(
    site, tiles, town_run, s3, bucket, tmp_path, monkeypatch
):
    with clusters.dask(tmp_path, workers=3) as (options, workers):
        monkeypatch.setattr(s3, "drops", clusters.killing(workers, "/source-", after=1))
        build_records(site[0], f"{bucket}/records", options)
        assert sum(worker.poll() is not None for worker in workers) == 1
        monkeypatch.setattr(s3, "drops", clusters.killing(workers, ".laz.json", after=2))
        summary, _ = predict_with_beam(town_run, [tiles[0]], f"{bucket}/out", options)
        assert sum(worker.poll() is not None for worker in workers) == 2
    assert shards(stores.contents(f"{bucket}/records")) == site[1]
    assert labelled(stores.contents(f"{bucket}/out")) == tiles[1]
    assert len(summary.written) == 4
