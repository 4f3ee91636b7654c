import logging

import pytest

from tests.pipelines.bucket import ROOT


@pytest.fixture
def bucket(tmp_path_factory, monkeypatch):
    """The address of an empty folder in a bucket."""
    monkeypatch.setenv("TEST_BUCKET", str(tmp_path_factory.mktemp("bucket")))
    return ROOT + "survey"


@pytest.fixture(autouse=True)
def messages(caplog, monkeypatch):
    """`caplog`, whatever handler a command has given, or will give, the package's logger."""
    logger = logging.getLogger("tfpointseg")
    monkeypatch.setattr(logger, "propagate", True)
    monkeypatch.setattr(logger, "handlers", [])
    caplog.set_level(logging.INFO, logger.name)
    return caplog
