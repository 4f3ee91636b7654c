"""Runs a command in this process."""

import logging
from unittest.mock import patch

from tfpointseg.cli.main import app


def run_command(*words):
    """Errors are raised as they are, and the package's logger is left as it was."""
    with patch.multiple(logging.getLogger("tfpointseg"), handlers=[], propagate=True):
        app(list(map(str, words)), standalone_mode=False)
