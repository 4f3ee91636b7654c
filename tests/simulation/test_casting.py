import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial.transform import Rotation

from tfpointseg.simulation import terrain
from tfpointseg.simulation import world as shapes
from tfpointseg.simulation.casting import crossings, terrain_ranges
from tfpointseg.simulation.kinds import Kind
from tfpointseg.simulation.platforms import drive, flight, scan, stations
from tfpointseg.simulation.sensor import Sensor
from tfpointseg.simulation.street import make_street
from tfpointseg.simulation.sweeps import plumb
from tfpointseg.simulation.world import Dice, World

SWEEPS = {
    "flight": lambda world: flight(world, 20, 6),
    "drive": lambda world: drive(world, 12, 1),
    "tripod": lambda world: stations(world, 12, 6),
    "plumb": lambda world: [plumb(world.dice.uniform(-10, 10, (3000, 2)), 50)[0]],
}
INSIDE = {
    shapes.BOX: lambda x, y, z: True,
    shapes.GABLE: lambda x, y, z: (z + 1) / 2 < 1 - abs(y),
    shapes.HIP: lambda x, y, z: (z + 1) / 2 < np.minimum(1 - abs(y), 1.5 * (1 - abs(x))),
    shapes.CYLINDER: lambda x, y, z: np.hypot(x, y) < 1,
    shapes.ELLIPSOID: lambda x, y, z: x**2 + y**2 + z**2 < 1,
    shapes.SPIRE: lambda x, y, z: x**2 + y**2 < (1 - z) / 2,
}


@pytest.mark.parametrize("shape", INSIDE)
@pytest.mark.parametrize("scanner", SWEEPS)
def test_a_turned_solid_is_hit_on_its_surface_and_never_seen_through(scanner, shape):
    world, size, centre = World(Dice(shape), 40, 1), np.array([6, 4, 3]), (1, 6, 3.5)
    world.place(1, 6, heading=0.7, z=2).put(Kind.BUILDING, (0, 0, 0), size, shape, pitch=0.2)
    scene = scan(
        world, Sensor(noise=0, footprint=0, dead_zone=0, reach=1e4), SWEEPS[scanner](world), (40, 40)
    )

    ranges = np.linalg.norm(scene.xyz - scene.origins, axis=1)

    def inside(beyond):

        points = scene.xyz + beyond * (scene.xyz - scene.origins) / ranges[:, None]
        local = Rotation.from_euler("ZY", [0.7, -0.2]).inv().apply(points - centre) / (size / 2)
        return (abs(local) < 1).all(axis=1) & INSIDE[shape](*local.T)

    hit = scene.kinds == Kind.BUILDING
    assert hit.sum() > 10 and inside(0.003)[hit].mean() > 0.97
    assert not any((inside(-back) & (back < ranges)).any() for back in np.arange(0.01, 10, 0.25))


@pytest.mark.parametrize("scanner", SWEEPS)
def test_casting_only_nearby_rays_at_a_solid_misses_nothing(scanner):
    world = World(Dice(3), 30, 0.3)
    make_street(world, 12, busy=True)
    solids = world.solids()[:, ::5]

    def pairs(sweep):
        return {pair for ray, solid, *_ in crossings(solids, sweep) for pair in zip(ray, solid, strict=True)}

    for sweep in SWEEPS[scanner](world):
        quick = pairs(sweep)
        sweep.span = lambda corners: [np.outer([-1e6, 1e6], np.ones(corners.shape[2]))] * 2
        assert quick and quick == pairs(sweep)


def test_rays_stop_where_they_first_meet_rugged_terrain():
    world = World(Dice(1), 120, 0.5)
    for landform in (terrain.ridges, terrain.cliff, terrain.crags):
        landform(world)
    surface = RegularGridInterpolator([world.axis] * 2, world.z.astype(float), bounds_error=False)
    sweep = next(flight(world, 50, 1))
    ranges = terrain_ranges(world, sweep, np.inf)
    points = sweep.origins.T + (ranges - np.arange(0, 30, 0.5)[:, None])[..., None] * sweep.directions.T
    gaps = points[..., 2] - surface(points[..., :2])
    assert np.isfinite(ranges).all() and np.nanmax(abs(gaps[0])) < 0.01
    assert (gaps < -0.05).any(axis=0).mean() < 0.005
