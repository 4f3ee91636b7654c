import logging

import pytest


@pytest.fixture(autouse=True)
def messages(caplog, monkeypatch):
    """`caplog`, whatever handler a command has given, or will give, the package's logger."""
    logger = logging.getLogger("tfpointseg")
    monkeypatch.setattr(logger, "propagate", True)
    monkeypatch.setattr(logger, "handlers", [])
    caplog.set_level(logging.INFO, logger.name)
    return caplog
