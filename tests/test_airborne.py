"""The shipped weights, on a simulated village."""

import laspy
import numpy as np
import pytest

import tfpointseg
from tests.cli.running import run_command
from tfpointseg import bundled

GROUND, HIGH_VEGETATION, BUILDING = 2, 5, 6


@pytest.fixture(scope="module")
def village(tmp_path_factory):
    folder = tmp_path_factory.mktemp("village")
    tfpointseg.simulation.simulate_survey(folder, side=160)
    return folder / "simulated_0_0.laz"


@pytest.fixture(scope="module")
def segmenter():
    return tfpointseg.Segmenter("airborne")


def least_iou(truth, codes):
    pairs = [(truth == code, codes == code) for code in (GROUND, HIGH_VEGETATION, BUILDING)]
    return min((actual & found).sum() / (actual | found).sum() for actual, found in pairs)


def test_one_command_labels_a_tile_in_asprs_codes(village, tmp_path):
    run_command("predict", "airborne", village, "--output", tmp_path)
    truth, codes = (np.array(laspy.read(path).classification) for path in (village, tmp_path / village.name))
    assert set(codes) == {1, 2, 3, 4, 5, 6}
    assert least_iou(truth, codes) > 0.8


@pytest.mark.parametrize("share", [1, 0.1])
def test_positions_alone_will_do_down_to_one_point_a_square_metre(village, segmenter, share):
    tile = laspy.read(village)
    kept = np.random.default_rng(0).random(len(tile)) < share
    assert least_iou(np.array(tile.classification)[kept], segmenter.predict(tile.xyz[kept])) > 0.7


def test_the_weights_stay_small():
    assert bundled.locate("airborne").stat().st_size <= 5_000_000
