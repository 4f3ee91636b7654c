"""One small dataset, its records and a trained run, made once for all tests. Treat them as read-only."""

import pytest

import tfpointseg
from tests import scenes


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
