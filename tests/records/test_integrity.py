import json
import os
import shutil
import struct

import pytest

import tfpointseg
from tests import scenes
from tfpointseg.errors import FileError


@pytest.fixture(params=["with sizes", "as first released"])
def folder(town_records, tmp_path, request):
    folder = shutil.copytree(town_records.folder, tmp_path / "records")
    manifest = json.loads((folder / "manifest.json").read_bytes())
    assert manifest["shard_sizes"] == {it.name: it.stat().st_size for it in folder.glob("*.tfrecord")}
    if request.param == "as first released":
        del manifest["shard_sizes"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_whole_shards_pass_and_their_sizes_leave_the_digest_alone(folder, town_records, scheme):
    assert tfpointseg.Records(f"{scheme}{folder}").digest() == town_records.digest()


@pytest.mark.parametrize("cut", ["between records", "within a record", "within a length"])
def test_a_shard_cut_short_is_refused_before_training(folder, cut):
    def first_end(shard):
        return struct.unpack_from("<Q", shard.read_bytes())[0] + 16

    shard = next(it for it in sorted(folder.glob("train-*")) if first_end(it) < it.stat().st_size)
    end = first_end(shard) + {"between records": 0, "within a record": -9, "within a length": 3}[cut]
    shard.write_bytes(shard.read_bytes()[:end])
    with pytest.raises(FileError, match=r"is damaged.*build the records again"):
        tfpointseg.train(tfpointseg.Records(folder), folder.parent / "run", epochs=1)
    assert not (folder.parent / "run/model.keras").exists()


def test_records_in_a_folder_with_a_latin_1_name_are_read(town_records, tmp_path):
    records = tfpointseg.Records(shutil.copytree(town_records.folder, tmp_path / os.fsdecode(b"Orl\xe9ans")))
    model = tfpointseg.models.create("gridnet", records.spec, **scenes.TINY_GRIDNET)
    assert records.digest() == town_records.digest()
    assert len(list(records.dataset("val", model))) == len(list(town_records.dataset("val", model))) > 0
