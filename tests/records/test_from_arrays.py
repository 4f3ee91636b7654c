import numpy as np
import pytest

from tests import scenes
from tfpointseg import Records
from tfpointseg.errors import UserError
from tfpointseg.models import SegmentationModel

CLOUD = scenes.town_cloud(0, side=24)


def test_arrays_give_the_records_of_their_files(town_records, tmp_path):
    clouds = [scenes.town_cloud(seed) for seed in range(3)]
    for seed, cloud in enumerate(clouds):
        cloud["xyz"] += [200.0 * seed, 0, 0]
    records = Records.from_arrays(
        clouds[:2], clouds[2:], classes=scenes.CLASSES, voxel_size=0.5, folder=tmp_path, ignore=[1, 7]
    )
    assert records.spec.features == ("intensity",)
    assert records.manifest.splits["train"].class_counts == town_records.manifest.splits["train"].class_counts
    model = SegmentationModel(records.spec, scenes.TINY_WINDOW)
    ours, theirs = (
        np.concatenate([labels.numpy().ravel() for _, labels in it.dataset("val", model)])
        for it in (Records(tmp_path), town_records)
    )
    np.testing.assert_array_equal(ours, theirs)


def test_clouds_at_one_place_stay_apart_and_the_voxel_follows_their_spacing():
    bare = {name: CLOUD[name].tolist() for name in ("xyz", "labels")}
    records = Records.from_arrays([bare, bare], [bare], classes=scenes.CLASSES)
    train, val = records.manifest.splits.values()
    assert train.points == 2 * val.points
    assert 0.4 < records.spec.voxel_size < 0.6  # Six points a square metre are 0.41 m apart.


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"train": CLOUD}, "`train` to be a list of dicts"),
        ({"train": []}, "`train` is empty"),
        ({"train": [CLOUD | {"labels": CLOUD["labels"][1:]}]}, "class code for each"),
        ({"train": [CLOUD | {"labels": -CLOUD["labels"]}]}, r"train\[0\]: .* -2 .* or to `ignore`\.$"),
        ({"train": [CLOUD | {"xyz": CLOUD["xyz"].astype(np.float32)}]}, "Read them as float64"),
        ({"train": [CLOUD | {"red": CLOUD["intensity"]}]}, "colours from 0 to 1"),
        ({"train": [CLOUD | {"normal": CLOUD["xyz"]}]}, "one value for each .*normal"),
        ({"val": [{"xyz": CLOUD["xyz"], "labels": CLOUD["labels"]}]}, r"val\[0\]: lacks intensity"),
        ({"classes": {"ground": [2], "road": [2]}}, "code 2 is in both"),
        ({"ignor": [1]}, "ignor"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(UserError, match=message):
        Records.from_arrays(**{"train": [CLOUD], "classes": scenes.CLASSES, **arguments})
