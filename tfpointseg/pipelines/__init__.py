"""Beam pipelines, importable by their workers."""

import importlib
import logging

# On import, Beam warns the root logger about cloud libraries that nothing here uses.
_disabled = logging.root.manager.disable
logging.disable(logging.WARNING)
try:
    importlib.import_module("apache_beam")
finally:
    logging.disable(_disabled)
