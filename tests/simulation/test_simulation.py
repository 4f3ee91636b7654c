import numpy as np
import pytest
from plyfile import PlyData

from tests.datasets.scans import ground, read_all, write_ply
from tfpointseg.datasets import load_dataset, simulate_npm3d
from tfpointseg.errors import FileError
from tfpointseg.simulation import scanner
from tfpointseg.simulation.scanner import ELLIPSOID, Solid, scan
from tfpointseg.simulation.street import make_street


def test_the_simulation_loads_as_npm3d_with_every_class_in_both_splits(tmp_path):
    simulate_npm3d(tmp_path, length=40)
    dataset = load_dataset("npm3d", tmp_path)
    for split in ("train", "val"):
        codes = np.concatenate([read_all(file, dataset.schema.features)[2] for file in dataset.files(split)])
        assert set(codes) - {0} == set(range(1, 10))
    fields = [PlyData.read(dataset.splits[split][-1])["vertex"].data.dtype.names for split in ("val", "test")]
    assert " ".join(fields[0]) == "x y z reflectance class"
    assert " ".join(fields[1]) == "x y z x_origin y_origin z_origin GPS_time reflectance"


def test_the_seed_settles_the_files(tmp_path):
    def paris(seed):
        simulate_npm3d(tmp_path, seed, length=2)
        return (tmp_path / "training_10_classes/Paris.ply").read_bytes()

    assert paris(1) == paris(1) != paris(2)


def test_real_scans_are_never_replaced(tmp_path):
    real = write_ply(tmp_path / "training_10_classes/Paris.ply", ground(5))
    with pytest.raises(FileError, match="is not simulated"):
        simulate_npm3d(tmp_path)
    assert list(tmp_path.rglob("*.ply")) == [real]


def test_a_ball_is_hit_on_its_surface_and_casts_a_shadow():
    centre = np.array([10, 4, 2.5])
    ball, wall = Solid(tuple(centre), (2, 2, 2), 1, 0.5, ELLIPSOID), Solid((10, 8, 3), (40, 1, 6), 2, 0.5)
    result = scan([ball, wall], 20, np.random.default_rng(0))
    errors = np.linalg.norm(result.xyz[result.codes == 1] - centre, axis=1) - 1
    assert abs(errors.mean()) < 0.002 < errors.std() < 0.015

    starts, ends = result.origins[result.codes == 2], result.xyz[result.codes == 2]
    nearest_pass = np.linalg.norm(np.cross(centre - starts, ends - starts), axis=1) / np.linalg.norm(
        ends - starts, axis=1
    )
    assert 0.999 < nearest_pass.min() < 1.02


def test_casting_only_nearby_rays_at_a_solid_misses_nothing(monkeypatch):
    solids = [solid for solid in make_street(8, np.random.default_rng(3)) if not solid.free_path]
    quick = scan(solids, 8, np.random.default_rng(0))
    monkeypatch.setattr(scanner, "_rays_towards", lambda solid, yaw: (slice(None), slice(None)))
    np.testing.assert_array_equal(quick.xyz, scan(solids, 8, np.random.default_rng(0)).xyz)
