import functools

import pytest

from tests.serving import server
from tests.serving.cases import small_model, varied_model
from tfpointseg.serving import export


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")


@pytest.fixture(scope="package")
def model():
    return small_model()


@pytest.fixture(scope="package")
def exported(model, tmp_path_factory):
    """The folder of `model`'s version 1."""
    return export(model, tmp_path_factory.mktemp("exported"))


@pytest.fixture(scope="package")
def export_named(tmp_path_factory):
    """Gives a model of the table, at its default size, and its version's folder."""

    @functools.cache
    def export_once(name):
        model = varied_model(name)
        return model, export(model, tmp_path_factory.mktemp(name))

    return export_once


@pytest.fixture
def serve():
    """Starts servers in this process, and stops them after the test."""
    running = []

    def start(base_path, port=0, credentials=None, **options):
        started, address = server.start(server.Service(base_path, **options), port, credentials)
        running.append(started)
        return started, address

    yield start
    for each in running:
        each.stop(0).wait()
