import json
import pickle
import shutil

import numpy as np
import pytest

from tests.datasets.scans import write_text
from tfpointseg.datasets import Dataset, find_files, load_dataset
from tfpointseg.errors import UserError

SPLITS = "splits:\n  train: train/*.xyz\n  val: val\n"
CLASSES = "classes:\n  ground: [2]\n  plants: [5, 3]\n"


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "survey [2024]"
    for index, name in enumerate(["train/a.xyz", "train/B.XYZ", "val/c.xyz", "odd/d.scan"]):
        write_text(root / name, f"{index} 0 0 2\n{index} 1 0 5\n")
    write_text(root / "train/.hidden.xyz", "")
    return root


def load(folder, text):
    return load_dataset(write_text(folder / "streets.yaml", text))


def test_paths_start_from_the_file_and_extensions_match_in_any_case(folder):
    dataset = load(folder, SPLITS + CLASSES)
    assert dataset.splits == {
        "train": [folder / "train/B.XYZ", folder / "train/a.xyz"],
        "val": [folder / "val/c.xyz"],
    }
    assert dataset.schema.name == "streets"
    assert dataset.schema.classes == {"ground": (2,), "plants": (5, 3)}


def test_a_dataset_survives_json_and_pickling(folder):
    dataset = load(folder, SPLITS + CLASSES + "val_areas: [[0, 0, 1, 1]]\nvoxel_size: 1e-1\nunits: ft\n")
    assert Dataset.from_dict(json.loads(json.dumps(dataset.to_dict()))) == dataset
    assert pickle.loads(pickle.dumps(dataset)) == dataset
    assert (dataset.voxel_size, dataset.schema.reading.units) == (0.1, "ft")


def test_values_mean_what_they_look_like(folder):
    text = (
        SPLITS + "classes:\n  no: 010\n  1: 5, 3\n  végétation: ['4']\nignore:\nfeatures: intensity\nlabel:\n"
    )
    path = folder / "streets.yaml"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    schema = load_dataset(path).schema
    assert schema.classes == {"no": (10,), "1": (5, 3), "végétation": (4,)}
    assert (schema.ignore, schema.features, schema.reading.label) == ((), ("intensity",), None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SPLITS + CLASSES + "  ground: [1]\n", "line 7: 'ground' appears twice"),
        (SPLITS + CLASSES + "  roof: [3]\n", "code 3 is in both class 'plants' and class 'roof'"),
        (SPLITS + CLASSES + "ignore: [2]\n", "code 2 is in both `ignore` and class 'ground'"),
        (SPLITS + CLASSES + "  roof:\n", "class 'roof' has no code"),
        (SPLITS + CLASSES + "  roof: [6.5]\n", "`classes.roof` should be a valid integer, not '6.5'"),
        (SPLITS + CLASSES + "unlabelled_code: 2\n", "`unlabelled_code` 2 is a code of class 'ground'"),
        (SPLITS + CLASSES + "voxelsize: 1\n", "did you mean `voxel_size`"),
        (SPLITS + CLASSES + "voxel_size: 0,15\n", "`voxel_size` should be a valid number, not '0,15'"),
        (SPLITS + CLASSES + "voxel_size: 0\n", "greater than 0"),
        (SPLITS + CLASSES + "layout: kitti\n", "`layout` should be one of npm3d"),
        (SPLITS + CLASSES + "val_areas: [[5, 0, 1, 1]]\n", "is empty"),
        (SPLITS, "`classes` is missing"),
        (CLASSES, "`splits` is missing"),
        (CLASSES + "splits:\n  val: val\n", "no `train`"),
        (CLASSES + "splits:\n  training: train\n", "'train', 'val' or 'test', not 'training'"),
        (CLASSES + "splits:\n  train: [train, lost/*.laz]\n", "'lost/*.laz' in `splits.train` matches no"),
        (CLASSES + "splits:\n  train: *.xyz\n", "in quotes"),
        (CLASSES + "splits:\n\ttrain: train\n", "not tabs"),
        (CLASSES + "splits:\n  train: '*/*.xyz'\n  val: val\n", "is in both `train` and `val`"),
        ("name:\xa0town\n" + SPLITS, "no-break spaces"),
        ("", "holds no keys"),
        ("\x00LASF", "is not a YAML text"),
        ("[" * 5000, "is not a YAML text"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_faulty_file_gets_a_message_with_the_cause(folder, text, message):
    with pytest.raises(UserError, match=r"streets\.yaml") as error:
        load(folder, text)
    assert message in str(error.value)


def test_tags_never_run_code(folder):
    marker = folder / "ran"
    with pytest.raises(UserError, match="`name`"):
        load(folder, SPLITS + CLASSES + f"name: !!python/object/apply:os.mkdir ['{marker}']\n")
    assert not marker.exists()


def test_a_copy_of_a_training_file_is_refused_in_val(folder):
    shutil.copy(folder / "train/a.xyz", folder / "val/renamed.xyz")
    with pytest.raises(UserError, match=r"renamed.xyz is the same as .*a.xyz"):
        load(folder, SPLITS + CLASSES)


def test_val_areas_give_each_point_to_exactly_one_split(folder):
    text = "splits:\n  train: train\ncolumns: [x, y, z, label]\nval_areas: [[0, 0, 1, 1]]\n"
    dataset = load(folder, CLASSES + text)
    xyz = np.array([[0, 0, 9], [0.5, 1, 0], [1, 0.5, 0], [-1, 0, 0]])
    assert dataset.areas.selects("val", xyz).tolist() == [True, False, False, False]
    assert dataset.areas.selects("train", xyz).tolist() == [False, True, True, True]
    assert [file.path.name for file in dataset.files("val")] == ["a.xyz"]
    with pytest.raises(UserError, match="reaches into `val_areas`"):
        load(folder, CLASSES + text.replace("0, 0, 1, 1", "8, 8, 9, 9")).files("val")


def test_an_unusual_extension_of_the_dataset_counts_in_folders(folder):
    schema = load(folder, CLASSES + "splits:\n  train: odd/*.scan\n").schema
    assert [file.path.name for file in find_files([folder / "odd"], schema)] == ["d.scan"]
    with pytest.raises(UserError, match="holds no point cloud file"):
        find_files([folder / "odd"], None)


def test_a_layout_lends_what_the_file_does_not_say(folder):
    schema = load(folder, SPLITS + "layout: npm3d\nfeatures: []\n").schema
    assert (schema.classes["bollard"], schema.ignore, schema.features) == ((4,), (0,), ())
    merged = load(folder, SPLITS + "layout: npm3d\nclasses:\n  ground: [1]\n  rest: [0, 2]\n").schema
    assert (merged.class_names, merged.ignore, merged.unlabelled_code) == (["ground", "rest"], (), 3)
