import numpy as np
import pytest

from tests import scenes
from tfpointseg.inference.window_labeller import LocalLabeller


@pytest.fixture(scope="session")
def labeller(town_segmenter):
    return LocalLabeller(town_segmenter.model)


@pytest.fixture(scope="session")
def scene():
    """A town that the model has not seen."""
    return scenes.town(seed=11)


@pytest.fixture
def tiles(tmp_path):
    """`a` and `b` adjoin; `far` is on its own."""
    xyz, features, codes = scenes.town(seed=3, side=24)
    for name, shift in {"a": 0, "b": 24, "far": 5000}.items():
        scenes.write_las(tmp_path / f"tiles/{name}.laz", xyz + np.array([shift, 0, 0]), features, codes)
    return tmp_path / "tiles"
