"""The default network averages shifted grids on close-range scans."""

import keras
import numpy as np
import pytest

from tests import scenes
from tests.models.tiny import TINY
from tfpointseg import models
from tfpointseg.errors import UserError
from tfpointseg.inference.window_graph import label_window


def network(**options):
    keras.utils.set_random_seed(0)
    return models.create("sitenet", scenes.SPEC, **TINY["sitenet"], **options)


@pytest.mark.parametrize(("voxel_size", "grids"), [(0.05, 3), (0.19, 3), (0.2, 1), (0.5, 1)])
def test_the_voxel_chooses_the_grids_and_a_saved_model_keeps_them(voxel_size, grids):
    spec = scenes.SPEC.model_copy(update={"voxel_size": voxel_size})
    config = models.create("sitenet", spec, **TINY["sitenet"]).get_config()
    assert config["grids"] == grids
    del config["grids"]
    assert models.SiteNet.from_config(config).grids == 1


def test_no_grid_is_refused():
    with pytest.raises(UserError, match="grids of at least 1"):
        network(grids=0)


def test_several_grids_give_the_mean_of_as_many_moved_scenes():
    xyz, features, _ = scenes.town(0, side=6)
    # Inside one column, also when moved. Sums are exact, so thinning keeps the same points.
    xyz = np.round((xyz - xyz.min(axis=0)) * 64) / 64
    single, shifts = network(grids=1), np.arange(4) * scenes.SPEC.voxel_size
    moved = [label_window(single, xyz + shift, features)[2] for shift in shifts]
    averaged = label_window(network(grids=4), xyz, features)[2]
    np.testing.assert_allclose(averaged, np.mean(moved, axis=0), atol=1e-5)
    assert np.median(abs(averaged - moved[0])) > 1e-3
