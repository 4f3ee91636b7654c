"""Fine-tuning a model of ground (2), vegetation (5) and buildings (6) on data that labels fewer."""

import numpy as np
import pytest

from tests import scenes
from tests.cli.running import run_command
from tfpointseg import Records, Segmenter, load_model, train
from tfpointseg.datasets import DataSpec, Schema
from tfpointseg.training.kept_classes import with_kept_classes
from tfpointseg.training.matching import has_las_codes, match_classes

UNSEEN = scenes.town_cloud(9)


def recoded(**codes):
    """A town whose classes have these codes. One with None has no points."""
    cloud = scenes.town_cloud(3)
    old = cloud["labels"].copy()
    keep = np.ones(len(old), bool)
    for name, code in codes.items():
        own = old == scenes.CLASSES[name][0]
        if code is None:
            keep &= ~own
        else:
            cloud["labels"][own] = code
    return [{name: values[keep] for name, values in cloud.items()}]


def iou(model, code, written=None):
    found, true = (
        Segmenter(model).predict(UNSEEN["xyz"], UNSEEN) == (written or code),
        UNSEEN["labels"] == code,
    )
    return (found & true).sum() / (found | true).sum()


@pytest.fixture(scope="module")
def start(town_run, tmp_path_factory):
    """With names that the simulator's tables do not know, so that only the new data can keep a class."""
    model, path = load_model(town_run), tmp_path_factory.mktemp("start") / "start.keras"
    classes = {"soil": (2,), "vegetation": (5, 3, 4), "building": (6,)}
    model.spec = model.spec.model_copy(update={"classes": classes, "optional_features": ("intensity",)})
    model.save(path)
    return path


@pytest.mark.slow
def test_a_lumped_class_and_an_unlabelled_one_are_still_predicted(start, tmp_path, log):
    clouds = recoded(building=2, vegetation=0)
    records = Records.from_arrays(clouds, clouds, classes={"soil": [2]}, ignore=[0], voxel_size=0.5)
    run_command(
        "train",
        "--records",
        records.folder,
        "--output",
        tmp_path,
        "--from",
        start,
        "--keep-classes",
        "--epochs",
        4,
    )
    model = load_model(tmp_path)
    assert min(iou(model, code) for code in (2, 5, 6)) > 0.9
    assert model.spec.optional_features == ("intensity",)


@pytest.mark.slow
def test_a_new_class_wins_over_the_kept_one_that_it_looks_like(start, tmp_path, log):
    classes = {"soil": [2], "tent": [40], "clutter": [41]}
    records = Records.from_arrays(
        recoded(building=40, vegetation=1), classes=classes, any_of={1: ["soil", "clutter"]}, voxel_size=0.5
    )
    model = train(records, tmp_path, start_from=start, keep_classes=True, epochs=4)
    assert min(iou(model, 6, written=40), iou(model, 5), iou(model, 2)) > 0.9
    assert "Keeping vegetation, by its points in: soil or clutter." in log.messages
    assert "building will fade" in log.text


@pytest.mark.slow
def test_a_class_without_any_point_is_kept_by_simulated_scans(town_run, tmp_path, log):
    records = Records.from_arrays(recoded(vegetation=None), classes=scenes.CLASSES, voxel_size=0.5)
    model = train(records, tmp_path, start_from=town_run, keep_classes=True, epochs=8)
    assert iou(model, 5) > 0.9
    assert "Keeping vegetation, by its points in: simulated scans." in log.messages


def test_kept_classes_take_their_codes_from_nothing_that_is_labelled(log):
    old = DataSpec(name="old", classes={"a": [2], "b": [0, 4], "c": [7], "d": [9]}, voxel_size=1)
    new = DataSpec(name="new", classes={"a": [1], "e": [9, 4]}, ignore=[7, 8], voxel_size=1)
    spec = with_kept_classes(old, new, {0: 0})
    assert spec.classes == {"a": (1,), "e": (9, 4), "b": (0,), "c": (7,)}
    assert spec.ignore == (8,) and spec.unlabelled_code == 2
    assert "d is not kept, because the new data gives its code to e." in log.messages


@pytest.mark.parametrize(
    ("classes", "las_codes", "expected"),
    [
        ({"roof": [6], "ground": [2], "trees": [4, 5], "wire": [14]}, False, {0: 2, 1: 0, 2: 1}),
        ({"ground": [1], "facade": [2], "car": [6]}, True, {0: 0}),
        ({"bâti": [6], "sol": [2]}, True, {0: 2, 1: 0}),
        ({"chair": [6], "table": [2]}, False, {}),
    ],
)
def test_classes_match_by_code_only_within_one_code_table(classes, las_codes, expected):
    assert match_classes(scenes.SPEC, Schema(name="new", classes=classes), las_codes) == expected


def test_records_of_las_files_have_las_codes(town_records):
    other = town_records.manifest.model_copy(update={"dataset": {"splits": {"train": ["a.laz", "b.ply"]}}})
    assert has_las_codes(town_records.manifest) and not has_las_codes(other)
