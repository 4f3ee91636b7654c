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
