import laspy
import numpy as np
import pytest
from scipy.spatial import KDTree

from tfpointseg.simulation import (
    LANDSCAPES,
    PLATFORMS,
    Kind,
    buildings,
    drape,
    furniture,
    paste,
    simulate,
    terrain,
)
from tfpointseg.simulation.platforms import flight, scan
from tfpointseg.simulation.sensor import Sensor
from tfpointseg.simulation.world import Dice, World


@pytest.fixture(scope="module")
def scenes():
    return [simulate("airborne", seed, 120, 2, name) for seed, name in enumerate(LANDSCAPES * 2)]


@pytest.fixture(scope="module")
def suburb():
    scene = simulate("airborne", 6, 100, 3, "suburb")
    return scene[~np.isin(scene.asprs, (7, 18))]


def above_nearest_ground(xyz, codes):
    """Each point's height over the nearest ground point, and how far aside that is."""
    ground = xyz[codes == 2]
    aside, nearest = KDTree(ground[:, :2]).query(xyz[:, :2])
    return xyz[:, 2] - ground[nearest, 2], aside


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_seed_settles_the_scene(platform):
    first, again, other = (simulate(platform, seed, size=20, density=10) for seed in (1, 1, 2))
    np.testing.assert_equal(vars(first), vars(again))
    assert np.isfinite(first.xyz).all() and first.xyz.shape != other.xyz.shape


@pytest.mark.parametrize("density", [0.1, 3, 500])
def test_a_flight_covers_its_square_at_the_density_asked(density):
    size = np.sqrt(20_000 / density)
    for seed in range(4):
        world = World(Dice(seed), size + 30, density**-0.5)
        xyz = scan(world, Sensor(), flight(world, size, density), (size, size)).xyz
        assert len(xyz) == pytest.approx(20_000, rel=0.06)
        assert np.histogram2d(*xyz[:, :2].T, 10, [(-size / 2, size / 2)] * 2)[0].min() > 40


def test_every_class_comes(scenes):
    assert set(np.concatenate([scene.asprs for scene in scenes])) == {1, 2, 3, 4, 5, 6, 7, 9, 14, 15, 17, 18}
    streets = [simulate("mobile", seed, 60, 20).npm3d for seed in range(2)]
    assert set(np.concatenate(streets)) == set(range(10))


def test_classes_lie_at_their_heights_over_the_ground_points(scenes):
    codes = np.concatenate([scene.asprs for scene in scenes])
    height, aside = np.concatenate([above_nearest_ground(scene.xyz, scene.asprs) for scene in scenes], axis=1)
    # The noisiest scanners draw the ground as a band that grass can lie within.
    bounds = {3: (-0.1, 0.7), 4: (0.3, 1.7), 5: (1.3, 60), 7: (-50, -0.3), 14: (2, 150), 18: (5, 1000)}
    for code, (least, most) in bounds.items():
        heights = height[(codes == code) & (aside < 0.3)]
        assert ((heights > least) & (heights < most)).mean() > 0.95, code
    assert np.median(aside[codes == 6]) > 1.5


def test_each_pulse_numbers_its_echoes_outwards_and_ends_on_the_ground(scenes):
    scenes = [scene for scene in scenes if (scene.features.get("return_number", np.ones(1)) > 1).any()]
    assert len(scenes) > 8
    for scene in scenes:
        numbers, counts = scene.features["return_number"], scene.features["number_of_returns"]
        later = np.flatnonzero((numbers > 1) & (abs(scene.xyz[:, :2]) < 35).all(axis=1))  # No echo cut off.
        assert (numbers[later] == numbers[later - 1] + 1).all()
        assert (scene.xyz[later, 2] < scene.xyz[later - 1, 2]).all()
        assert (numbers == counts)[scene.kinds == Kind.SOIL].all()


@pytest.mark.slow
def test_canopies_run_from_open_to_nearly_closed():
    shares = [np.mean(simulate("airborne", seed, 30, 3, "forest").asprs == 2) for seed in range(60)]
    assert min(shares) < 0.01 and 0.05 < np.median(shares) < 0.3 and max(shares) > 0.4


def flown(build, seed):
    """A level plain of 80 m, after `build` has changed it."""
    world = World(Dice(seed), 110, 0.4)
    build(world)
    return scan(world, Sensor(), flight(world, 80, 6), (80, 80))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("build", "code", "lowest", "highest"), [(furniture.solar_farm, 1, 0.3, 5), (buildings.tanks, 6, 3, 45)]
)
def test_rows_of_things_stand_on_their_plot_with_ground_between(build, code, lowest, highest, seed):
    scene = flown(lambda world: build(world.place(0, 0), 60, 40), seed)
    on_plot, things = (abs(scene.xyz[:, :2]) < (30, 20)).all(axis=1), scene.asprs == code
    assert on_plot[things].mean() > 0.95 and 0.1 < things[on_plot].mean() < 0.8
    assert lowest < np.median(scene.xyz[things, 2]) < highest


def test_a_breakwater_is_ground_over_the_sea_and_needs_one():
    def sea(world):
        world.pave(np.s_[:], Kind.WATER, 0.1)
        terrain.breakwater(world)

    scene = flown(sea, 0)
    assert np.median(scene.xyz[scene.asprs == 2, 2]) > 0.5 > abs(np.median(scene.xyz[scene.asprs == 9, 2]))
    assert np.ptp(flown(terrain.breakwater, 0).xyz[:, 2]) < 0.3


@pytest.mark.parametrize("seed", range(3))
def test_a_boat_floats_and_is_no_building(seed):
    def sea(world):
        world.pave(np.s_[:], Kind.WATER, 0.1)
        furniture.boat(world.place(0, 0))

    scene = flown(sea, seed)
    x, y, z = scene.xyz[scene.asprs == 1].T
    assert np.ptp(x) > max(np.ptp(y), 3) and 0 < np.median(z) < 7 and not np.isin(scene.asprs, (2, 6)).any()


def test_earthworks_are_raised_ground():
    for seed in range(3):
        scene = flown(terrain.earthworks, seed)
        assert np.mean(scene.asprs == 2) > 0.95 and np.quantile(scene.xyz[scene.asprs == 2, 2], 0.99) > 1.5


def test_water_is_mostly_dark_but_may_be_as_bright_as_land():
    ratios = []
    for seed in range(20):
        scene = flown(terrain.river, seed)
        water, land = (scene.features["intensity"][scene.asprs == code] for code in (9, 2))
        if min(len(water), len(land)) > 100:
            ratios.append(np.median(water) / np.median(land))
    assert np.median(ratios) < 0.5 and max(ratios) > 0.9


def test_service_drops_leave_the_line_sideways():
    def widest(drops):
        scene = flown(lambda world: furniture.power_line(world.place(0, 0), False, 40, drops), 1)
        return abs(scene.xyz[scene.asprs == 14, 1]).max()

    assert widest(0) < 2.5 and widest(2) > 8


def test_a_written_scene_reads_back(suburb, tmp_path):
    suburb.write(tmp_path / "scene.laz")
    read = laspy.read(tmp_path / "scene.laz")
    assert np.ptp(read.xyz - suburb.xyz, axis=0).max() < 0.0011
    for name, values in {
        "classification": suburb.asprs,
        "user_data": suburb.kinds,
        **suburb.features,
    }.items():
        np.testing.assert_array_equal(read[name], values)


@pytest.mark.parametrize("wrong", [{"platform": "boat"}, {"landscape": "moon"}, {"size": 0}, {"density": -1}])
def test_a_wrong_argument_is_named(wrong):
    with pytest.raises(ValueError, match=f"got .*{next(iter(wrong.values()))}"):
        simulate(**{"platform": "airborne", "seed": 0} | wrong)


def test_draping_adds_relief_and_bends_no_roof(suburb):
    xyz = suburb.xyz + np.array([6e5, 5e6, 300])
    moves = drape(xyz, suburb.asprs, seed=0) - xyz
    assert not moves[:, :2].any() and np.ptp(moves[:, 2]) > 5
    roofs = suburb.asprs == 6
    first, second = KDTree(xyz[roofs, :2]).query_pairs(1, output_type="ndarray").T
    assert len(first) > 1000 and abs(moves[roofs][first] - moves[roofs][second]).max() < 1e-3


def test_pasted_buildings_hide_the_ground_and_keep_the_tiles_own_pattern():
    xy = np.random.default_rng(0).uniform(0, 120, (40_000, 2))
    tile, features = np.c_[xy + 1e6, 200 + 0.05 * xy[:, 0]], {"intensity": np.arange(len(xy), dtype="u2")}
    for seed in range(3):
        xyz, codes, mixed = paste(tile, np.full(len(xy), 2), features, seed)
        np.testing.assert_array_equal(xyz[codes == 2], tile[mixed["intensity"][codes == 2]])
        roofs, (height, aside) = codes == 6, above_nearest_ground(xyz, codes)
        assert roofs.mean() > 0.03 and np.median(aside[roofs]) > 2 and np.quantile(height[roofs], 0.01) > 1
        assert KDTree(tile[:, :2]).query(xyz[roofs, :2])[0].max() < 1e-6
        assert np.isin(codes, (1, 2, 6)).sum() == pytest.approx(len(xy), rel=0.02)


def test_a_building_pasted_into_a_wood_clears_its_plot():
    xy = np.random.default_rng(0).uniform(0, 80, (10_000, 2))
    layers = np.concatenate([np.c_[xy, np.full(len(xy), z)] for z in (60, 50, 0)])
    numbers = {"return_number": np.repeat([1, 2, 3], len(xy))}
    xyz, codes, _ = paste(layers, np.repeat([5, 5, 2], len(xy)), numbers, seed=1)
    roofs = xyz[codes == 6, :2]
    assert len(roofs) > 300 and KDTree(xyz[codes == 5, :2]).query(roofs)[0].min() > 1e-6
