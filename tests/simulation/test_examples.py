import numpy as np
import pytest
from plyfile import PlyData

from tests.datasets.scans import ground, read_all, write_ply
from tfpointseg.datasets import draft_dataset, load_dataset, simulate_npm3d, simulate_survey
from tfpointseg.errors import FileError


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


@pytest.fixture
def tiles(tmp_path):
    simulate_survey(tmp_path / "tiles", side=60)
    return tmp_path / "tiles"


def test_the_tiles_draft_into_a_dataset_which_is_never_replaced(tiles, tmp_path):
    draft_dataset(str(tiles), tmp_path / "village.yaml")
    dataset = load_dataset(tmp_path / "village.yaml")
    assert dataset.schema.class_codes == {1, 2, 3, 4, 5, 6, 14}
    assert dataset.schema.features == ("intensity", "return_number", "number_of_returns")
    assert len(dataset.splits["train"]) == 4
    with pytest.raises(FileError, match="may hold your edits"):
        draft_dataset(tiles, tmp_path / "village.yaml")


def test_a_draft_leaves_no_damaged_tile_out_unnoticed(tiles, tmp_path):
    (tiles / "torn.laz").write_bytes(b"no points here")
    with pytest.raises(FileError, match=r"torn\.laz"):
        draft_dataset(tiles, tmp_path / "village.yaml")
    assert not (tmp_path / "village.yaml").exists()
