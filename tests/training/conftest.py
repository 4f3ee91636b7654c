import logging

import pytest


@pytest.fixture
def log(caplog, monkeypatch):
    """What the package tells the user, even after a command has routed it elsewhere."""
    logger = logging.getLogger("tfpointseg")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    caplog.set_level(logging.INFO, "tfpointseg")
    return caplog
