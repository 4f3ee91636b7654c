"""The threads and spills between files and the model."""

import threading

import laspy
import numpy as np
import pytest

from tests import scenes
from tests.inference.stand_in import ByHeight
from tfpointseg.inference import labelling, scan
from tfpointseg.inference.options import InputOptions
from tfpointseg.inference.prediction import predict_files
from tfpointseg.io.las import LasFile


class Echo(ByHeight):
    """Answers with each point's intensity, so that a label shows which row it was meant for."""

    def __call__(self, xyz, features, context):
        return features[:, 0].astype(int) % 3, np.ones(len(xyz), np.float32)


@pytest.mark.parametrize("cores", [1, 6])
def test_every_row_gets_its_own_answer_through_many_chunks_files_and_spills(tmp_path, monkeypatch, cores):
    monkeypatch.setattr(scan, "CHUNK_POINTS", 700)
    for name in ("_POINT_BYTES", "_ANSWER_BYTES", "_POINTS_AHEAD"):
        monkeypatch.setattr(labelling, name, 5000)
    monkeypatch.setattr(labelling, "usable_cores", lambda: cores)
    xyz, features, codes = scenes.town(seed=1, side=90)
    cells = (xyz - scenes.ORIGIN)[:, :2] // 25 @ [1, 10]
    for cell in np.unique(cells):
        scenes.write_las(tmp_path / f"in/{cell}.las", *(it[cells == cell] for it in (xyz, features, codes)))
    summary = predict_files(Echo(), [tmp_path / "in"], tmp_path / "out")
    assert sum(summary.codes.values()) == len(xyz)
    for las in map(laspy.read, summary.written):
        np.testing.assert_array_equal(las.classification, np.array([2, 5, 6])[las.intensity % 3])


def test_files_are_read_while_the_model_starts_and_each_core_labels_a_window(tmp_path, monkeypatch):
    read, together, chunks = threading.Event(), threading.Barrier(4, timeout=30), LasFile.chunks

    class Waiting(ByHeight):
        def start(self):
            assert read.wait(30)

        def __call__(self, xyz, features, context):
            together.wait()
            return super().__call__(xyz, features, context)

    monkeypatch.setattr(labelling, "usable_cores", lambda: 4)
    monkeypatch.setattr(LasFile, "chunks", lambda *arguments: read.set() or chunks(*arguments))
    for number in range(4):
        scenes.write_las(tmp_path / f"in/{number}.las", *scenes.town(seed=1, side=2))
    inputs = InputOptions(scenes="separate")
    assert (
        len(predict_files(Waiting(features=()), [tmp_path / "in"], tmp_path / "out", inputs=inputs).written)
        == 4
    )


@pytest.mark.parametrize("method", ["start", "__call__"])
def test_a_failing_model_stops_every_thread(tiles, tmp_path, monkeypatch, method):
    monkeypatch.setattr(ByHeight, method, lambda *_: 1 / 0)
    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        predict_files(ByHeight(), [tiles], tmp_path / "out")
    assert set(threading.enumerate()) <= before
    assert not list(tmp_path.glob("out/*.laz"))
