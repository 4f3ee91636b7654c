import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.datasets.scans import ground, write_las
from tfpointseg.cli.download import download
from tfpointseg.datasets import ign_sample, load_dataset
from tfpointseg.errors import FileError


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder of stand-in tiles, served on this machine in place of IGN's."""
    folder, checksums = tmp_path / "served", {}
    for index, name in enumerate(ign_sample.SHA256_OF_TILE):
        tile = write_las(folder / name.partition("/")[2], ground(20, seed=index))
        checksums[name] = hashlib.sha256(tile.read_bytes()).hexdigest()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(ign_sample, "SHA256_OF_TILE", checksums)
        monkeypatch.setattr(ign_sample, "ADDRESS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        yield folder
        server.shutdown()


def test_the_sample_arrives_with_a_dataset_file_and_its_credit(served, capsys):
    download("ign-sample")
    dataset = load_dataset("data/ign-sample/dataset.yaml")
    assert [[file.info.points for file in dataset.files(split)] for split in dataset.splits] == [
        [20] * 5,
        [20],
    ]
    assert "IGN" in capsys.readouterr().out


def test_a_rerun_fetches_nothing_and_keeps_edits(served, tmp_path):
    config = ign_sample.download(tmp_path / "sample")
    config.write_text("my edits")
    served.rename(tmp_path / "gone")
    assert ign_sample.download(tmp_path / "sample").read_text() == "my edits"

    edited = next(config.parent.glob("val/*"))
    edited.write_bytes(b"relabelled")
    with pytest.raises(FileError, match="differs from the published tile"):
        ign_sample.download(tmp_path / "sample")
    assert edited.read_bytes() == b"relabelled"


def test_a_mirror_serves_in_place_of_the_usual_address(served, tmp_path):
    served.rename(tmp_path / "copy")
    served.mkdir()
    (tmp_path / "copy").rename(served / "copy")
    with pytest.raises(FileError, match="404"):
        download("ign-sample")
    download("ign-sample", mirror=f"{ign_sample.ADDRESS}/copy/")
    assert len(list(tmp_path.glob("data/ign-sample/*/*.laz"))) == 6


def test_a_tile_with_the_wrong_checksum_is_not_kept(served, tmp_path):
    min(served.iterdir()).write_bytes(b"a login page")
    with pytest.raises(FileError, match="SHA256"):
        download("ign-sample")
    assert not [path for path in (tmp_path / "data").rglob("*") if path.is_file()]
