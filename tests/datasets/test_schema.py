import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfpointseg.datasets import DataSpec, Schema, choose_voxel_size, load_schema
from tfpointseg.errors import FileError, UserError


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.integers(0, 70) | st.integers(-5, 2**32 - 1), min_size=4, max_size=4, unique=True), st.data()
)
def test_codes_with_gaps_merges_and_any_size_map_as_a_dictionary_does(known, data):
    first, second, third, ignored = known
    schema = Schema(name="d", classes={"z": (first, second), "a": (third,)}, ignore=(ignored,))
    codes = data.draw(st.lists(st.sampled_from(known)))
    expected = {first: 0, second: 0, third: 1, ignored: -1}
    assert schema.class_indices(np.array(codes), "f").tolist() == [expected[code] for code in codes]
    assert schema.output_codes.tolist() == [first, third]
    assert schema.unlabelled_code not in (first, second, third)


def test_an_undeclared_code_is_named_with_its_file_and_count():
    schema = Schema(name="d", classes={"ground": (2,)})
    with pytest.raises(FileError, match=r"tile.laz: .* 9 \(2 points\), 64 \(1 point\)"):
        schema.class_indices(np.array([2, 9, 64, 9]), "tile.laz")
    lenient = Schema(name="d", classes={"ground": (2,)}, ignore_others=True)
    assert lenient.class_indices(np.array([2, 9]), "tile.laz").tolist() == [0, -1]


def test_a_spec_survives_json_with_its_class_order():
    spec = DataSpec(name="d", classes={"z": (0,), "a": (1,)}, voxel_size=0.1, reading={"units": "ft"})
    copy = DataSpec.model_validate_json(spec.model_dump_json())
    assert copy == spec
    assert copy.class_names == ["z", "a"]


def test_the_voxel_size_follows_the_typical_spacing_down_to_a_floor():
    assert 0.3 < choose_voxel_size([0.001, 0.3, 0.3, 0.3, 50]) < 0.45
    assert choose_voxel_size([0.04]) == 0.06
    assert choose_voxel_size([0.001]) == 0.04
    assert choose_voxel_size([0.001], load_schema("npm3d")) == 0.08
    with pytest.raises(UserError, match="voxel_size"):
        choose_voxel_size([])


def test_classes_load_from_a_file_without_splits(tmp_path):
    (tmp_path / "a.yaml").write_text("classes: {ground: [2], rest: [1, 6]}")
    assert load_schema(tmp_path / "a.yaml").classes == {"ground": (2,), "rest": (1, 6)}
