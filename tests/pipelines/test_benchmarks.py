"""Each benchmark's layout builds, from a disk and from a bucket.

Every scene is a lattice too coarse to be thinned, with one class for `train` and another for `val`.
"""

import h5py
import numpy as np
import pytest

from tests import stores
from tests.datasets.scans import write_ply, write_text
from tests.pipelines.cases import contents, read_tiles, shards
from tfpointseg.datasets import Dataset
from tfpointseg.pipelines.build import build_records

XYZ = np.array([(x, y, (x + y) % 2 * 0.01) for x in range(32) for y in range(32)]) * 0.25
POINTS = len(XYZ)
RAMP = (np.arange(POINTS) % 256).astype("u1")
COLOURS = dict.fromkeys(("red", "green", "blue"), RAMP)


def npm3d(root):
    for name, code in {"Lille1_1": 2, "Lille1_2": 2, "Paris": 2, "Lille2": 8}.items():
        labels = {"class": np.full(POINTS, code, "i4")}
        write_ply(root / f"training_10_classes/{name}.ply", XYZ, reflectance=RAMP, **labels)
    write_ply(root / "test_10_classes/dijon_9.ply", XYZ, reflectance=RAMP)
    return {"train": ("building", 3), "val": ("car", 1)}


def s3dis(root):
    lines = "".join(f"{x} {y} {z} {c} {c} {c}\n" for (x, y, z), c in zip(XYZ, RAMP, strict=True))
    for area in range(1, 7):
        write_text(root / f"Area_{area}/office_1/Annotations/{'door' if area == 5 else 'wall'}_1.txt", lines)
    return {"train": ("wall", 5), "val": ("door", 1)}


def s3dis_h5(root):
    root.mkdir()
    for index, labels in enumerate([(2, 6, 2), (2, 2)]):
        with h5py.File(root / f"ply_data_all_{index}.h5", "w") as file:
            block = np.c_[XYZ, *[RAMP / 255] * 3, XYZ / 8].astype("f4")
            file["data"] = np.stack([block] * len(labels))
            file["label"] = np.repeat(labels, POINTS).reshape(-1, POINTS).astype("u1")
    write_text(root / "room_filelist.txt", "".join(f"Area_{area}_office_1\n" for area in (1, 5, 2, 3, 4)))
    return {"train": ("wall", 4), "val": ("door", 1)}


def scannet(root):
    for split, scene, code in (("train", "scene0000_00", 5), ("val", "scene0001_00", 39)):
        write_text(root / f"scannetv2_{split}.txt", scene + "\n")
        mesh = write_ply(root / f"scans/{scene}/{scene}_vh_clean_2.ply", XYZ, faces=True, **COLOURS)
        write_ply(mesh.with_suffix(".labels.ply"), XYZ, faces=True, label=np.full(POINTS, code, "u2"))
    return {"train": ("chair", 1), "val": ("otherfurniture", 1)}


def semantickitti(root):
    for sequence in range(11):
        folder = root / f"sequences/{sequence:02}"
        for name in ("velodyne", "labels"):
            (folder / name).mkdir(parents=True)
        np.c_[XYZ, RAMP / 255].astype("<f4").tofile(folder / "velodyne/000000.bin")
        np.full(POINTS, (7 << 16) + (252 if sequence == 8 else 40), "<u4").tofile(
            folder / "labels/000000.label"
        )
    return {"train": ("road", 10), "val": ("car", 1)}


def toronto3d(root):
    for part in range(1, 5):
        fields = {
            "scalar_Intensity": RAMP.astype("f4"),
            "scalar_Label": np.full(POINTS, 1 + (part == 2), "f4"),
        }
        write_ply(
            root / f"L00{part}.ply", XYZ + np.array([627_000, 4_841_000 + 8 * part, 0]), **COLOURS, **fields
        )
    return {"train": ("road", 3), "val": ("marking", 1)}


@pytest.mark.parametrize("place", ["disk", pytest.param("bucket", marks=pytest.mark.slow)])
@pytest.mark.parametrize("write", [npm3d, s3dis, s3dis_h5, scannet, semantickitti, toronto3d])
def test_a_benchmark_builds_its_official_splits(write, place, tmp_path, request, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = write.__name__.replace("_", "-")
    (tmp_path / "data").mkdir()
    expected = write(tmp_path / "data" / name)
    manifest = build_records(name)

    assert list(manifest.splits) == ["train", "val"]
    for split, (class_name, scenes) in expected.items():
        tiles = read_tiles(tmp_path / "records" / name, split)
        labels = np.concatenate([tile["labels"][: tile["core"]] for tile in tiles])
        assert labels.tolist() == [manifest.spec.class_names.index(class_name)] * scenes * POINTS
        first_feature = np.concatenate([tile["features"][: tile["core"], 0] for tile in tiles])
        scale = 255 / first_feature.max()
        np.testing.assert_allclose(np.sort(first_feature) * scale, np.sort(np.tile(RAMP, scenes)), atol=1e-3)

    if place == "disk":
        return
    bucket = request.getfixturevalue("bucket")
    remote = build_records(
        name, f"{bucket}/records", input_folder=stores.put(tmp_path / "data" / name, f"{bucket}/data")
    )
    assert shards(stores.contents(f"{bucket}/records")) == shards(contents(tmp_path / "records" / name))

    fetched = Dataset.from_dict(remote.dataset).files("val")
    codes = np.concatenate([chunk.codes for file in fetched for chunk in file.chunks()])
    class_name, scenes = expected["val"]
    assert [manifest.spec.class_names[index] for index in manifest.spec.class_indices(codes, name)] == [
        class_name
    ] * scenes * POINTS
