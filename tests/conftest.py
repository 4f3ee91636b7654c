"""One small dataset, its records and a trained run, made once for all tests. Treat them as read-only."""

import uuid

import pytest

import tfpointseg
from tests import scenes, stores

stores.isolate_clients()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A worker can send its report only as UTF-8, and some tests log file names that are not."""
    report = yield
    report.sections = [(name, text.encode(errors="replace").decode()) for name, text in report.sections]
    return report


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFPOINTSEG_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def s3():
    with stores.s3_server("survey") as server:
        yield server


@pytest.fixture(scope="session")
def gcs():
    with stores.gcs_server("survey"):
        yield


@pytest.fixture
def bucket(s3):
    """The address of an empty folder."""
    return f"s3://survey/{uuid.uuid4().hex}/folder"


@pytest.fixture
def gcs_bucket(gcs):
    return f"gs://survey/{uuid.uuid4().hex}/folder"


@pytest.fixture(scope="session")
def town_dataset(tmp_path_factory):
    return scenes.write_dataset(tmp_path_factory.mktemp("town"))


@pytest.fixture(scope="session")
def town_records(town_dataset, tmp_path_factory):
    from tfpointseg.pipelines.build import build_records

    folder = str(tmp_path_factory.mktemp("records") / "town")
    build_records(tfpointseg.datasets.load_dataset(str(town_dataset)), folder)
    return tfpointseg.Records(folder)


@pytest.fixture(scope="session")
def town_run(town_records, tmp_path_factory):
    from tfpointseg.training.config import TrainingConfig

    folder = tmp_path_factory.mktemp("runs") / "town"
    tfpointseg.train(town_records, folder, TrainingConfig(options=scenes.TINY_GRIDNET), epochs=6)
    return folder


@pytest.fixture(scope="session")
def town_segmenter(town_run):
    return tfpointseg.Segmenter(town_run)
