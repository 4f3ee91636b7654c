"""Dataset files for surveys that are classified in part: one class only, or one area."""

import numpy as np
import pytest

from tests.datasets.scans import ground, write_las
from tfpointseg.datasets import Dataset, draft_dataset, load_dataset
from tfpointseg.errors import UserError

ORIGIN = np.array([651_000, 6_860_000, 30])


def hillside(shift=0):
    """A steep slope with trees (5) all over it, and a hall (6) on a quarter of it, cut by the tile's edge."""
    xyz = ground(30_000, 100, seed=shift)
    codes = np.where(np.arange(len(xyz)) % 5, 2, 5)
    xyz[:, 2] += 0.6 * xyz[:, 0] + 8 * (codes == 5)
    hall = (xyz[:, :2] < (30, 80)).all(axis=1)
    codes[hall], xyz[hall, 2] = 6, 25
    return xyz + ORIGIN + (shift, 0, 0), codes


def draft(folder):
    draft_dataset(folder, folder / "town.yaml")
    return load_dataset(folder / "town.yaml")


@pytest.mark.parametrize(("blanks", "written"), [((0, 0), 0), ((1, 1), 1), ((0, 1), 1)])
def test_where_only_ground_is_classified_the_rest_is_one_class_roofs_and_all(tmp_path, blanks, written):
    for shift, blank in zip((0, 100), blanks, strict=True):
        xyz, codes = hillside(shift)
        write_las(tmp_path / f"{shift}.las", xyz, np.where(codes == 2, 2, blank))
    dataset = draft(tmp_path)
    assert sorted(dataset.schema.output_codes) == sorted([2, written])
    assert {*blanks, 5, 6} <= set(dataset.schema.classes["unclassified"])
    assert dataset.labelled is None


@pytest.mark.parametrize("ground_only", [False, True])
def test_an_unclassified_half_is_no_class_and_holds_no_val(tmp_path, ground_only):
    xyz, codes = map(np.concatenate, zip(hillside(), hillside(100), strict=True))
    x, y, _ = (xyz - ORIGIN).T
    beyond = x + 0.3 * y - 160
    codes = np.where((beyond > 0) | ground_only & (codes != 2), 1, codes)
    for name, rows in {"whole": x < 100, "part": x >= 100}.items():
        write_las(tmp_path / f"{name}.las", xyz[rows], codes[rows])
    dataset = draft(tmp_path)

    assert set(dataset.schema.output_codes) == ({1, 2} if ground_only else {2, 5, 6})
    labelled = dataset.labelled.holds(xyz)
    assert not labelled[beyond > 1].any()
    assert labelled[beyond < -12].all()
    assert 0.1 < dataset.areas.selects("val", xyz)[labelled].mean() < 0.35
    assert Dataset.from_dict(dataset.to_dict()) == dataset


@pytest.mark.parametrize(
    ("areas", "message"),
    [
        ("[[0, 0, 1]]", "a list of rectangles"),
        ("[[[0, 0], [1, 1]]]", "three or more"),
        ("[[5, 0, 1, 1]]", "is empty"),
    ],
)
def test_faulty_labelled_areas_are_explained(tmp_path, areas, message):
    write_las(tmp_path / "a.las", ground(10))
    (tmp_path / "dataset.yaml").write_text(
        f"splits: {{train: a.las}}\nclasses: {{a: 2}}\nlabelled_areas: {areas}\n"
    )
    with pytest.raises(UserError, match=message):
        load_dataset(tmp_path)
