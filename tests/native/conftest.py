import shutil

import pytest

from tests.native.processes import ROOT
from tfpointseg.ops import library
from tfpointseg.ops.dispatch import stock_requested


@pytest.fixture
def raw_ops():
    if stock_requested():
        pytest.skip("TFPOINTSEG_OPS=stock")
    return library.load().raw_ops


@pytest.fixture
def checkout(tmp_path):
    """A copy of the sources with nothing built."""
    folder = tmp_path / "a checkout"
    for name in ("custom_ops", "tfpointseg", "tests/ops"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder / name)
    return folder
