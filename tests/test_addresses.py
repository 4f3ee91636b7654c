"""The storage layer and the commands, against servers that others wrote."""

import itertools
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tfpointseg
from tests import scenes, stores
from tests.cli.running import run_command
from tests.pipelines.cases import contents, labelled, shards, write_quarters
from tfpointseg import buckets, paths
from tfpointseg.datasets import find_files
from tfpointseg.datasets.finding import scans_matching
from tfpointseg.errors import UserError
from tfpointseg.io import Labels, ReadOptions, open_file
from tfpointseg.io.damage import opened
from tfpointseg.paths import as_path
from tfpointseg.training.config import TrainingConfig
from tfpointseg.training.run_writer import RunWriter

TINY = TrainingConfig(options=scenes.TINY_GRIDNET)


@pytest.fixture(params=["bucket", pytest.param("gcs_bucket", marks=pytest.mark.slow)])
def any_bucket(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("name", ["a.laz", "tile [1] é+%20.laz", "what? #1*.laz"])
def test_an_object_acts_as_a_file(any_bucket, name):
    folder, content = as_path(any_bucket), np.random.default_rng(0).bytes(300_000)
    path = folder / "deep" / name
    assert (folder.exists(), list(folder.iterdir()), paths.names_below(folder)) == (False, [], [])
    with pytest.raises(FileNotFoundError):
        path.read_bytes()
    path.write_bytes(b"")
    empty = path.stat()
    assert (path.read_bytes(), empty.st_size) == (b"", 0)
    path.write_bytes(content)
    assert stores.contents(any_bucket) == {f"deep/{name}": content}
    assert path.stat().st_mtime_ns != empty.st_mtime_ns
    assert (path.is_file(), path.is_dir(), path.parent.is_dir()) == (True, False, True)
    assert list(path.parent.iterdir()) == [path] == [pickle.loads(pickle.dumps(path))]
    assert as_path(Path(f"{any_bucket}/x/../deep/{name}")) == path
    with path.open("rb") as file:
        assert b"".join(iter(lambda: file.read(7000), b"")) == content
        file.seek(-5, 2)
        assert file.read() == content[-5:]
    stores.write(str(path), content[::-1])
    with path.open("rb") as file:
        assert file.read(9) == content[::-1][:9]
    paths.remove_folder(folder)
    assert stores.contents(any_bucket) == {}


@pytest.mark.parametrize("size", [9, pytest.param(51 * 2**20, marks=pytest.mark.slow)])
def test_a_last_carriage_return_survives_an_upload(any_bucket, tmp_path, size):
    (tmp_path / "a").write_bytes(content := bytes(size) + b"\r")
    paths.move(tmp_path / "a", path := as_path(any_bucket) / "a")
    with path.open("rb") as file:
        assert file.read(len(content) + 1) == content
    path.unlink()


@pytest.mark.parametrize("pattern", ["*.laz", "**/*.laz", "*/b.laz", "one/../t[w]o", "**", "one", "no/*.laz"])
def test_a_pattern_finds_in_a_bucket_what_it_finds_on_disk(bucket, tmp_path, pattern):
    for name in (
        "a.laz",
        "B.LAZ",
        ".c.laz",
        "one/b.laz",
        "one/deep/d.laz",
        "one2/e.laz",
        "two/b.laz",
        ".h/b.laz",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"x")
    stores.put(tmp_path, bucket)
    expected = {f"{bucket}/{it.relative_to(tmp_path)}" for it in scans_matching(pattern, tmp_path, set())}
    assert bool(expected) != pattern.startswith("no")
    assert set(map(str, scans_matching(pattern, as_path(bucket), set()))) == expected
    assert set(map(str, scans_matching(f"{bucket}/{pattern}", tmp_path, set()))) == expected


def test_a_listing_of_many_pages_is_whole_and_answers_for_every_file(s3, bucket, monkeypatch):
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "10")
    names = [f"{number:02}.laz" for number in range(45)]
    for name in names:
        stores.write(f"{bucket}/{name}", b"x")
    s3.traffic.clear()
    assert [file.path.name for file in find_files([bucket])] == names
    assert 5 <= s3.traffic["requests"] < 20


def test_a_header_is_read_by_range(s3, bucket, tmp_path):
    local = scenes.write_las(tmp_path / "a.laz", *scenes.town(0, side=150.0))
    stores.put(tmp_path, bucket)
    s3.traffic.clear()
    assert open_file(f"{bucket}/a.laz").info.points == open_file(local).info.points
    assert s3.traffic["read"] < 70_000 < local.stat().st_size / 10


def test_a_reader_asks_for_a_size_once_and_sees_what_its_path_then_writes(s3, bucket):
    path = as_path(f"{bucket}/a")
    for content in (b"first", b"the second"):
        path.write_bytes(content)
        s3.traffic.clear()
        for _ in range(3):
            with opened(path) as file:
                assert file.read() == content
        assert s3.traffic["requests"] == 2


@pytest.mark.parametrize("suffix", [".las", ".laz", ".ply", ".pcd", ".h5", ".csv", ".e57", ".npy", ".npz"])
def test_every_format_is_read_and_copied_as_on_disk(bucket, tmp_path, suffix):
    import h5py
    from pypcd4 import PointCloud

    from tests.datasets.scans import write_ply
    from tests.io.e57_files import station, write_e57

    xyz, _, codes = town = scenes.town(0, side=20.0)
    path = tmp_path / f"a{suffix}"
    if suffix == ".ply":
        write_ply(path, xyz)
    elif suffix == ".pcd":
        PointCloud.from_xyz_points(xyz - scenes.ORIGIN).save(path)
    elif suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["xyz"] = xyz
    elif suffix == ".e57":
        write_e57(path, station(xyz))
    elif suffix in (".npy", ".npz"):
        (np.save if suffix == ".npy" else np.savez)(path, xyz)
    elif suffix == ".csv":
        np.savetxt(path, xyz, "%.3f", ",", header="x,y,z", comments="")
    else:
        scenes.write_las(path, *town)
    files = open_file(path), open_file(f"{stores.put(tmp_path, bucket)}/{path.name}")
    np.testing.assert_array_equal(*(next(file.chunks()).xyz for file in files))
    reading = ReadOptions(columns=("x", "y", "z", "label"))
    copies = [file.output_name(file.path.with_name(f"b{suffix}")) for file in files]
    for file, copy in zip(files, copies, strict=True):
        file.write_labelled(copy, iter([Labels(codes[::-1])]))
        np.testing.assert_array_equal(next(open_file(copy, reading).chunks()).codes, codes[::-1])
    assert suffix == ".h5" or copies[0].read_bytes() == copies[1].read_bytes()  # HDF5 notes the time.


@pytest.mark.slow
def test_a_missing_bucket_is_named_and_not_made(any_bucket, town_dataset):
    absent = f"{any_bucket[:5]}absent/out"
    with pytest.raises(UserError, match=f"{absent}: does not exist"):
        run_command("inspect", absent)
    with pytest.raises(UserError, match=f"{absent}.*its bucket does not exist"):
        run_command("build", "--dataset", town_dataset, "--output", absent)


def test_refused_credentials_are_not_taken_for_a_missing_file(bucket):
    from moto.core import enable_iam_authentication

    stores.write(f"{bucket}/a.laz", b"x")
    with enable_iam_authentication(), pytest.raises(UserError, match=f"{bucket}.*Check the credentials"):
        run_command("inspect", f"{bucket}/a.laz")


@pytest.mark.parametrize(("scheme", "client", "extra"), [("s3", "s3fs", "s3"), ("gs", "gcsfs", "gcs")])
@pytest.mark.slow
def test_a_missing_client_names_its_extra(scheme, client, extra):
    code = f"import sys; sys.modules['{client}'] = None; from tfpointseg.cli.main import main; main()"
    result = subprocess.run([sys.executable, "-c", code, "inspect", f"{scheme}://a/b"], capture_output=True)
    assert result.stderr.decode().splitlines() == [
        f'error: {scheme}:// needs a client. Run `pip install "tfpointseg[{extra}]"`.'
    ]


def test_a_local_path_imports_no_cloud_library(town_dataset):
    code = (
        "import sys, tfpointseg.cli.main, tfpointseg.inference.prediction;"
        "tfpointseg.datasets.load_dataset(sys.argv[1]).files('val')[0].info;"
        "assert not {'fsspec', 'upath', 'apache_beam'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, town_dataset], check=True)


def test_inspect_drafts_the_same_dataset_file(any_bucket, town_dataset, tmp_path):
    for name, content in contents(town_dataset.parent).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "drafts").mkdir()
    for folder in (stores.put(tmp_path, any_bucket), tmp_path):
        run_command("inspect", f"{folder}/train", "--write-config", f"{folder}/drafts/new.yaml")
    assert (
        stores.contents(any_bucket)["drafts/new.yaml"].decode() == (tmp_path / "drafts/new.yaml").read_text()
    )
    run_command("inspect", f"{any_bucket}/train", "--write-config", tmp_path / "remote.yaml")
    assert f"{any_bucket}/train/" in (tmp_path / "remote.yaml").read_text()


@pytest.mark.slow
def test_dropped_requests_change_no_label(s3, bucket, town_segmenter, tmp_path, monkeypatch):
    tiles = write_quarters(tmp_path / "tiles")
    town_segmenter.predict_files(tiles, tmp_path / "out")
    stores.put(tiles, f"{bucket}/tiles")
    requests = itertools.count(1)
    monkeypatch.setattr(s3, "drops", lambda _: next(requests) % 9 == 0)
    town_segmenter.predict_files(f"{bucket}/tiles", f"{bucket}/out")
    assert next(requests) > 50
    assert labelled(stores.contents(f"{bucket}/out")) == labelled(contents(tmp_path / "out"))


def test_a_store_that_fails_while_points_are_decoded_is_not_called_damage(bucket, tmp_path, monkeypatch):
    from moto.core import enable_iam_authentication

    scenes.write_las(tmp_path / "a.laz", *scenes.town(0, side=150.0))
    chunks = open_file(f"{stores.put(tmp_path, bucket)}/a.laz").chunks(size=1000)
    next(chunks)
    with enable_iam_authentication(), pytest.raises(buckets.BucketError):
        list(chunks)


@pytest.mark.slow
def test_remote_records_give_the_local_batches_and_name_their_damage(bucket, town_records, town_segmenter):
    remote, model = tfpointseg.Records(stores.put(town_records.folder, bucket)), town_segmenter.model
    assert remote.digest() == town_records.digest()
    for split in ("train", "val"):
        ours, theirs = (list(it.dataset(split, model).as_numpy_iterator()) for it in (remote, town_records))
        np.testing.assert_equal(ours, theirs)

    name = remote.manifest.splits["val"].shards[0]
    content = bytearray(Path(town_records.folder, name).read_bytes())
    content[100] ^= 1
    stores.write(f"{bucket}/{name}", bytes(content))
    with pytest.raises(UserError, match=f"{bucket}/{name}: is damaged"), remote.naming_damage():
        list(remote.dataset("val", model))


@pytest.mark.slow
def test_every_command_works_in_a_bucket(
    any_bucket, town_dataset, town_records, tmp_path, monkeypatch, capsys
):
    import tensorflow as tf

    site, records, run = (f"{any_bucket}/{name}" for name in ("site", "records", "run"))
    run_command("build", "--dataset", stores.put(town_dataset.parent, site), "--output", records)
    assert shards(stores.contents(records)) == shards(contents(town_records.folder))

    (config := tmp_path / "tiny.yaml").write_text(TINY.model_dump_json())
    train = ("train", "--records", records, "--output", run, "--config", config, "--epochs", 2)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(RunWriter, "save_model", lambda *_: 1 / 0)
        run_command(*train)
    assert "checkpoint.npz" in stores.contents(run)
    run_command(*train)
    assert f"Resuming {run} after step" in capsys.readouterr().err
    files = stores.contents(run)
    assert {name.partition("/")[0] for name in files} == {"logs", "model.keras", "run.json"}

    (tmp_path / "model.keras").write_bytes(files["model.keras"])
    run_command(
        "evaluate", run, "--json", f"{any_bucket}/scores.json", "--report", f"{any_bucket}/scores.html"
    )
    run_command(
        "evaluate", tmp_path / "model.keras", town_dataset.parent / "val", "--json", tmp_path / "it.json"
    )
    scores = json.loads(stores.contents(any_bucket)["scores.json"])
    assert scores["iou"] == json.loads((tmp_path / "it.json").read_bytes())["iou"]
    run_command("combine", f"{any_bucket}/scores.json")

    run_command(
        "predict", tmp_path / "model.keras", town_dataset.parent / "train", "--output", tmp_path / "out"
    )
    for _ in range(2):
        run_command("predict", run, f"{site}/train", "--output", f"{any_bucket}/out")
    assert f"Wrote 0 files to {any_bucket}/out; skipped 2" in capsys.readouterr().out
    assert labelled(stores.contents(f"{any_bucket}/out")) == labelled(contents(tmp_path / "out"))
    run_command("view", f"{any_bucket}/out/a.laz", "--output", f"{any_bucket}/a.png")
    assert stores.contents(any_bucket)["a.png"].startswith(b"\x89PNG")

    stores.write(f"{any_bucket}/served/4/saved_model.pb", b"")
    run_command("export", run, "--output", f"{any_bucket}/served")
    for name, content in stores.contents(f"{any_bucket}/served/5").items():
        (path := tmp_path / "served" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    assert tf.saved_model.load(tmp_path / "served").signatures
