"""Each benchmark, on small scenes in its exact layout."""

import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest

from tests.datasets.scans import ground, read_all, write_ply, write_text
from tfpointseg.datasets import (
    Dataset,
    find_files,
    group_into_scenes,
    load_dataset,
    load_schema,
    write_submission,
)
from tfpointseg.datasets.layouts import LAYOUTS
from tfpointseg.errors import FileError, UserError
from tfpointseg.io import Labels

RGB = ("red", "green", "blue")
XYZ = ground(4, 5).astype("f4")


def labels(*codes):
    return iter([Labels(np.array(codes), np.full(len(codes), 0.5, "f4"))])


def names(dataset, split):
    return [path.stem for path in dataset.splits[split]]


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_missing_benchmark_shows_its_tree_and_source(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError) as error:
        load_dataset(name)
    for part in (str(tmp_path / "data" / name), LAYOUTS[name].tree.splitlines()[0], "http", "--input"):
        assert part in str(error.value)


def test_npm3d_validates_on_lille2_and_submits_one_class_a_line(tmp_path):
    fields = {"reflectance": np.array([0, 9, 99, 255], "u1"), "label": np.arange(700, 704, dtype="u4")}
    for name in ("Lille1_1", "Lille1_2", "Lille2", "Paris"):
        write_ply(
            tmp_path / f"training_10_classes/{name}.ply",
            XYZ,
            **fields,
            **{"class": np.array([0, 1, 4, 9], "i4")},
        )
    assert "test" not in load_dataset("npm3d", tmp_path).splits
    write_ply(tmp_path / "test_10_classes/dijon_9.ply", XYZ, reflectance=fields["reflectance"])

    dataset = load_dataset("npm3d", tmp_path)
    assert (names(dataset, "train"), names(dataset, "val")) == (["Lille1_1", "Lille1_2", "Paris"], ["Lille2"])
    _, features, codes = read_all(dataset.files("val")[0], dataset.schema.features)
    assert features[:, 0].tolist() == [0, 9, 99, 255]
    assert dataset.schema.class_indices(codes, "").tolist() == [-1, 0, 3, 8]
    written = write_submission(dataset.schema, dataset.files("test")[0], labels(9, 0, 2, 8), tmp_path / "out")
    assert (written, written.read_text()) == (tmp_path / "out/dijon_9.txt", "9\n1\n2\n8\n")


@pytest.fixture
def s3dis(tmp_path):
    for area in range(1, 7):
        room = tmp_path / f"s3dis/Area_{area}/office_1"
        write_text(room / "Annotations/wall_1.txt", "1.5 2.25 3 255 0 51\n1 2 3 10 20 30\n")
        write_text(room / "Annotations/ceiling_1.txt", "0 0 2.5 1 0 1\n7 7.\x1025 7 7 7 7\n0 1 2.5 0 1 1\n")
        write_text(room / "Annotations/stairs_1.txt", "4 4 0 9 9 9\n")
        write_text(room / "office_1.txt", "1 2 3 10 20 30\n")
        write_text(room.parent / f"Area_{area}_alignmentAngle.txt", "office_1 90\n")
        write_text(room.parent / ".DS_Store", "")
    return tmp_path / "s3dis"


def test_s3dis_holds_out_area_5_or_any_fold(s3dis):
    for name, area in {"s3dis": 5, **{f"s3dis-area{area}": area for area in range(1, 7)}}.items():
        splits = load_dataset(name, s3dis).splits
        assert splits["val"] == [s3dis / f"Area_{area}/office_1"]
        assert len(set(splits["train"]) - set(splits["val"])) == 5
    (s3dis / "Area_3").rename(s3dis / "lost")
    with pytest.raises(UserError, match="lacks Area_3"):
        load_dataset("s3dis", s3dis)


def test_a_room_keeps_all_but_its_damaged_line_and_dark_objects_stay_dark(s3dis, caplog):
    [room] = load_dataset("s3dis", s3dis).files("val")
    xyz, colours, codes = read_all(pickle.loads(pickle.dumps(room)), RGB, size=2)
    assert codes.tolist() == [0, 0, 12, 2, 2]
    assert xyz[3].tolist() == [1.5, 2.25, 3]
    np.testing.assert_allclose(colours[[0, 3]], [[1 / 255, 0, 1 / 255], [1, 0, 0.2]], rtol=1e-6)
    assert room.info.points == 5
    assert "ceiling_1.txt: skipped line 2" in caplog.text


@pytest.mark.parametrize("confidence", [False, True])
def test_a_labelled_room_reads_back_with_the_same_schema(s3dis, tmp_path, confidence):
    schema = load_schema("s3dis")
    [room] = find_files([s3dis / "Area_5"], schema)
    output = tmp_path / "out" / room.output_name(Path("office_1"))
    room.write_labelled(output, labels(1, 2, 3, 4, 12), confidence=confidence)
    assert output.read_text().splitlines()[-2] == "1.5 2.25 3 255 0 51 4" + " 0.5" * confidence

    [copy] = find_files([tmp_path / "out"], schema)
    xyz, colours, codes = read_all(copy, RGB)
    assert (copy.path.name, codes.tolist()) == ("office_1.txt", [1, 2, 3, 4, 12])
    np.testing.assert_array_equal(np.c_[xyz, colours], np.hstack(read_all(room, RGB)[:2]))


def test_rooms_are_scenes_of_their_own_under_any_schema(s3dis):
    groups = group_into_scenes(find_files([s3dis], None))
    assert [[file.path.name for file in group] for group in groups] == [["office_1"]] * 6


def test_an_object_of_no_class_is_refused(s3dis):
    write_text(s3dis / "Area_5/office_1/Annotations/piano_1.txt", "0 0 0 0 0 0\n")
    with pytest.raises(FileError, match=r"piano_1\.txt: is named after none of"):
        read_all(load_dataset("s3dis", s3dis).files("val")[0])


def test_pointnet_blocks_go_to_their_rooms_split_even_within_a_file(tmp_path):
    # Eleven files, since the tenth sorts before the second as text. A block's label is its area.
    areas = np.array([1] * 5 + [5] * 4 + [6] * 13).reshape(11, 2)
    for index, own in enumerate(areas):
        with h5py.File(tmp_path / f"ply_data_all_{index}.h5", "w") as file:
            file["data"] = np.random.default_rng(index).random((2, 4096, 9), "f4")
            file["label"] = own.repeat(4096).reshape(2, 4096).astype("u1")
    write_text(tmp_path / "room_filelist.txt", "".join(f"Area_{area}_office_1\n" for area in areas.flat))

    dataset = Dataset.from_dict(load_dataset("s3dis-h5", tmp_path).to_dict())
    for split, blocks in {"val": [5] * 4, "train": [1] * 5 + [6] * 13}.items():
        files = dataset.files(split)
        codes = np.concatenate([read_all(file, RGB, size=3000)[2] for file in files])
        np.testing.assert_array_equal(codes, np.repeat(blocks, 4096))
        assert sum(file.info.points for file in files) == len(codes)
    assert len(set(next(dataset.files("train")[0].chunks()).scene)) == 2
    assert len(find_files([tmp_path], dataset.schema)) == 11

    (tmp_path / "ply_data_all_3.h5").unlink()
    with pytest.raises(FileError, match="names 22 blocks"):
        load_dataset("s3dis-h5", tmp_path)


def test_scannet_takes_colours_from_the_mesh_and_classes_from_its_twin(tmp_path):
    def colours(value):
        return {name: np.full(4, value, "u1") for name in (*RGB, "alpha")}

    for split, scene in {"train": "scene0000_00", "val": "scene0011_00", "test": "scene0707_00"}.items():
        write_text(tmp_path / f"scannetv2_{split}.txt", f"{scene}\r\n")
        folder = tmp_path / ("scans_test" if split == "test" else "scans") / scene
        write_ply(folder / f"{scene}_vh_clean_2.ply", XYZ, faces=True, **colours(51))
        write_ply(folder / f"{scene}_vh_clean.ply", XYZ, faces=True)
        write_text(folder / f"{scene}.txt", "axisAlignment = 1")
        if split != "test":
            label = np.array([1, 13, 39, 0], "u2")
            write_ply(folder / f"{scene}_vh_clean_2.labels.ply", XYZ, faces=True, **colours(255), label=label)

    dataset = load_dataset("scannet", tmp_path)
    schema, [scene], [test] = dataset.schema, dataset.files("val"), dataset.files("test")
    _, features, codes = read_all(scene, schema.features, size=3)
    np.testing.assert_allclose(features, 0.2)
    assert schema.class_indices(codes, "").tolist() == [0, -1, 19, -1]
    assert (len(scene.members), test.info.has_labels, len(find_files([tmp_path], schema))) == (2, False, 3)
    written = write_submission(schema, test, labels(39, 1, 14, 2), tmp_path / "out")
    assert (written.name, written.read_text()) == ("scene0707_00.txt", "39\n1\n14\n2\n")

    scene.write_labelled(tmp_path / "labelled" / scene.path.name, labels(2, 2, 5, 7))
    assert read_all(find_files([tmp_path / "labelled"], schema)[0])[2].tolist() == [2, 2, 5, 7]


@pytest.fixture
def kitti(tmp_path):
    for sequence in range(12):
        folder = write_text(tmp_path / f"sequences/{sequence:02}/calib.txt", "P0: 1").parent
        (folder / "velodyne").mkdir()
        np.c_[XYZ, [0, 0.25, 0.5, 1]].astype("<f4").tofile(folder / "velodyne/000000.bin")
        if sequence < 11:
            (folder / "labels").mkdir()
            np.array([7 << 16 | 252, 60, 99, 81], "<u4").tofile(folder / "labels/000000.label")
    return load_dataset("semantickitti", tmp_path)


def test_semantickitti_drops_instance_ids_and_submits_label_files(kitti, tmp_path):
    sequences = {split: [int(path.parts[-3]) for path in paths] for split, paths in kitti.splits.items()}
    assert sequences == {"train": [0, 1, 2, 3, 4, 5, 6, 7, 9, 10], "val": [8], "test": [11]}
    xyz, features, codes = read_all(kitti.files("val")[0], kitti.schema.features, size=3)
    np.testing.assert_array_equal(np.c_[xyz, features], np.c_[XYZ, [0, 0.25, 0.5, 1]])
    assert kitti.schema.class_indices(codes, "").tolist() == [0, 8, -1, 18]
    assert len(find_files([tmp_path], kitti.schema)) == 12

    written = write_submission(kitti.schema, kitti.files("test")[0], labels(10, 40, 40, 81), tmp_path / "out")
    assert written == tmp_path / "out/sequences/11/predictions/000000.label"
    assert np.fromfile(written, "<u4").tolist() == [10, 40, 40, 81]


@pytest.mark.parametrize(("member", "message"), [(0, "cut short"), (1, "3 labels for a sweep of 4")])
def test_a_truncated_sweep_is_refused(kitti, member, message):
    [sweep] = kitti.files("val")
    sweep.members[member].write_bytes(sweep.members[member].read_bytes()[:-4])
    with pytest.raises(FileError, match=message):
        read_all(sweep)


def test_toronto3d_keeps_its_northings_exact(tmp_path):
    northings = ground(4, 1, origin=(627_285, 4_841_948, 140))
    fields = {name: np.full(4, 255, "u1") for name in RGB}
    fields |= {"scalar_Intensity": np.full(4, 12, "f4"), "scalar_Label": np.array([0, 1, 5, 8], "f4")}
    for part in range(1, 5):
        write_ply(tmp_path / f"L00{part}.ply", northings, **fields)
    dataset = load_dataset("toronto3d", tmp_path)
    assert (names(dataset, "train"), names(dataset, "val")) == (["L001", "L003", "L004"], ["L002"])
    xyz, features, codes = read_all(dataset.files("val")[0], dataset.schema.features)
    np.testing.assert_array_equal(xyz, northings)
    assert features[0].tolist() == [12, 1, 1, 1]
    assert dataset.schema.class_indices(codes, "").tolist() == [-1, 0, 4, 7]
    with pytest.raises(UserError, match="no submission format"):
        write_submission(dataset.schema, dataset.files("val")[0], labels(1), tmp_path)
