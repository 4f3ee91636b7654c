"""The shipped weights, on small scenes that they never saw."""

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
    assert {1, 2, 3, 4, 5, 6, 14} <= set(codes) <= {1, 2, 3, 4, 5, 6, 7, 9, 14, 15, 17, 18}
    assert least_iou(truth, codes) > 0.8


@pytest.mark.parametrize("share", [1, 0.1])
def test_positions_alone_will_do_down_to_one_point_a_square_metre(village, segmenter, share):
    tile = laspy.read(village)
    kept = np.random.default_rng(0).random(len(tile)) < share
    assert least_iou(np.array(tile.classification)[kept], segmenter.predict(tile.xyz[kept])) > 0.7


def test_a_hall_is_a_building_and_noise_is_noise(segmenter):
    rng = np.random.default_rng(0)
    xy = rng.uniform(0, 220, (60_000, 2))
    ground = 0.04 * xy[:, 0] + np.sin(xy[:, 1] / 20) + rng.normal(0, 0.03, len(xy))
    codes = np.where((abs(xy - 110) < 60).all(axis=1), BUILDING, GROUND)
    codes[:200], codes[200:240] = np.where(codes[:200] == GROUND, 7, BUILDING), 18
    offsets = np.select(
        [codes == 7, codes == 18], [-rng.uniform(1, 4, len(xy)), rng.uniform(80, 250, len(xy))]
    )
    found = segmenter.predict(np.c_[xy, np.where(codes == BUILDING, 15, ground + offsets)])
    assert min(np.mean(found[codes == code] == code) for code in (GROUND, BUILDING, 7, 18)) > 0.9


def test_street_labels_a_mobile_scan_in_npm3ds_codes():
    scene = tfpointseg.simulation.simulate("mobile", 9001, size=40, density=60)
    codes, labelled = tfpointseg.Segmenter("street").predict(scene.xyz), scene.npm3d > 0
    assert len(set(codes)) > 5 and np.mean(codes[labelled] == scene.npm3d[labelled]) > 0.95


@pytest.mark.parametrize("name", ["airborne", "street"])
def test_they_are_small_and_join_adjoining_tiles(name):
    assert bundled.locate(name).stat().st_size <= 5_000_000
    spec = tfpointseg.inspect_model(name)["spec"]
    assert (spec.scenes, spec.any_of, spec.ignore_others) == ("auto", {}, True)
