import laspy
import numpy as np
import pytest

from tfpointseg.datasets import draft_dataset, load_dataset, simulate_survey
from tfpointseg.errors import FileError


@pytest.fixture
def tiles(tmp_path):
    simulate_survey(tmp_path / "tiles", side=60)
    return tmp_path / "tiles"


def test_each_pulse_numbers_its_echoes_from_the_top_and_ends_on_anything_solid(tiles):
    tile = laspy.read(tiles / "simulated_0_0.laz")
    numbers, counts, z = (np.asarray(tile[name]) for name in ("return_number", "number_of_returns", "z"))
    later = np.flatnonzero(numbers > 1)
    assert len(later) > 100
    assert (numbers[later] == numbers[later - 1] + 1).all() and (tile.X[later] == tile.X[later - 1]).all()
    assert (z[later] < z[later - 1] + 0.15).all()
    assert (numbers == counts)[np.isin(tile.classification, (1, 2, 6))].all()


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
