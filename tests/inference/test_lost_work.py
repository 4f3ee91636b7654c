"""Reruns, interruptions, rivals and failing disks."""

import json
import resource
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import laspy
import numpy as np
import pytest

from tests import scenes
from tests.inference.stand_in import ByHeight
from tfpointseg import Segmenter
from tfpointseg.errors import UserError
from tfpointseg.inference import labelling
from tfpointseg.inference.options import OutputOptions
from tfpointseg.inference.prediction import predict_files
from tfpointseg.io.las import LasFile
from tfpointseg.receipts import stamp


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def names(paths):
    return sorted(Path(path).stem for path in paths)


def correct(path):
    las = laspy.read(path)
    las.classification[:50] = 9
    las.write(path)
    return path.read_bytes()


def drafts(folder):
    return list(folder.rglob(".partial-*"))


def after_writing(monkeypatch, action):
    """Calls `action(file)` once a copy's bytes are in their draft."""
    write = LasFile.write_copy
    monkeypatch.setattr(LasFile, "write_copy", lambda file, *rest: (write(file, *rest), action(file)))


@pytest.mark.parametrize("stop_at", ["the points", "the rename"])
def test_interrupted_reruns_leave_the_receipt_true(tiles, out, monkeypatch, stop_at):
    def interrupt(_):
        raise KeyboardInterrupt

    for name in "ab":
        predict_files(ByHeight(), [tiles / f"{name}.laz"], out)
        with monkeypatch.context() as patch:
            if stop_at == "the points":
                after_writing(patch, interrupt)
            else:
                move = Path.replace
                patch.setattr(Path, "replace", lambda a, b: interrupt(a) if b.parent == out else move(a, b))  # noqa: B023
            for attempt in range(5):
                with pytest.raises(KeyboardInterrupt):
                    predict_files(ByHeight(str(attempt)), [tiles / f"{name}.laz"], out)
    assert not drafts(out)
    assert predict_files(ByHeight(), [tiles / "b.laz"], out).skipped == [out / "b.laz"]

    corrected = correct(out / "a.laz")
    summary = predict_files(ByHeight("second"), [tiles], out)
    assert (names(summary.edited), names(summary.written), summary.failures) == (["a"], ["b", "far"], [])
    assert (out / "a.laz").read_bytes() == corrected


def test_an_output_corrected_while_its_successor_is_made_is_kept(tiles, out, monkeypatch):
    predict_files(ByHeight(), [tiles / "a.laz"], out)
    after_writing(monkeypatch, lambda _: correct(out / "a.laz"))
    assert names(predict_files(ByHeight("second"), [tiles / "a.laz"], out).edited) == ["a"]
    assert 9 in laspy.read(out / "a.laz").classification


def test_receipts_of_the_first_release_still_tell_edited_from_unedited(tiles, out):
    predict_files(ByHeight(), [tiles], out)
    for name in "ab":
        receipt = {"made_from": "0" * 64, "stamp": stamp(out / f"{name}.laz"), "columns": []}
        (out / f".tfpointseg/{name}.laz.json").write_text(json.dumps(receipt))
    (out / ".tfpointseg/far.laz.json").write_text("{}")  # What an interrupted write left.
    correct(out / "a.laz")
    summary = predict_files(ByHeight(), [tiles], out)
    assert (names(summary.edited), names(summary.written)) == (["a", "far"], ["b"])


def test_a_copied_folder_is_not_edited_but_one_changed_byte_is(tiles, out, tmp_path):
    predict_files(ByHeight(), [tiles], out)
    copy = shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copy)
    content = bytearray((copy / "a.laz").read_bytes())
    content[-20] ^= 1
    (copy / "a.laz").write_bytes(content)
    summary = predict_files(ByHeight(), [tiles], copy)
    assert (names(summary.edited), names(summary.skipped)) == (["a"], ["b", "far"])
    assert names(predict_files(ByHeight("second"), [tiles], copy).written) == ["b", "far"]


def test_a_finished_job_opens_no_scan_and_a_resumed_one_reads_only_what_it_needs(tiles, out, monkeypatch):
    read, chunks = [], LasFile.chunks
    predict_files(ByHeight(), [tiles / "a.laz", tiles / "b.laz"], out)
    monkeypatch.setattr(LasFile, "chunks", lambda file, *rest: read.append(file.path) or chunks(file, *rest))
    predict_files(ByHeight(), [tiles], out)
    assert set(read) == {tiles / "far.laz"}
    monkeypatch.setattr(LasFile, "read_info", None)
    assert names(predict_files(ByHeight(), [tiles], out).skipped) == ["a", "b", "far"]


@pytest.mark.parametrize("points", [slice(None, None, -1), slice(1000)])
def test_a_replaced_input_is_written_neither_itself_nor_into_its_neighbour(tiles, out, points):
    class Replacing(ByHeight):
        once = threading.Lock()

        def __call__(self, xyz, features, context):
            if self.once.acquire(blocking=False):
                las = laspy.read(tiles / "a.laz")
                las.points = las.points[np.arange(len(las))[points]]
                las.write(tiles / "a.new.laz")
                (tiles / "a.new.laz").replace(tiles / "a.laz")
                replaced.set()
            replaced.wait()
            return super().__call__(xyz, features, context)

    replaced = threading.Event()
    summary = predict_files(Replacing(), [tiles], out)
    assert names(it.path for it in summary.failures if "changed while" in it.problem) == ["a", "b"]
    assert names(out.glob("*.laz")) == ["far"]
    assert names(predict_files(ByHeight(), [tiles], out).written) == ["a", "b"]


def test_a_segmenter_whose_weights_change_labels_its_files_again(town_run, tiles, out):
    segmenter = Segmenter(town_run)
    (copy,) = segmenter.predict_files(tiles / "a.laz", out)
    first = stamp(copy)
    segmenter.predict_files(tiles / "a.laz", out)
    assert stamp(copy) == first
    segmenter.model.classifier.bias.assign([0, 0, 1000])
    segmenter.predict_files(tiles / "a.laz", out)
    assert set(laspy.read(copy).classification) == {6}


def test_two_runs_at_once_leave_one_whole_output_and_its_receipt(tiles, out, monkeypatch):
    def run(confidence):
        return predict_files(ByHeight(), [tiles / "a.laz"], out, options=OutputOptions(confidence))

    def rival(_):
        monkeypatch.undo()
        with ThreadPoolExecutor() as pool:
            assert pool.submit(run, False).result().written

    after_writing(monkeypatch, rival)
    assert run(True).written
    assert (laspy.read(out / "a.laz").confidence == 1).all()
    assert run(True).skipped
    assert not drafts(out)


KILLED_WRITER = """
import os, pathlib, sys
from tfpointseg.atomic import atomic_path
with atomic_path(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("half")
    os._exit(1)
"""


def test_what_a_killed_writer_left_is_cleared(tiles, out):
    subprocess.run([sys.executable, "-c", KILLED_WRITER, out / "other.laz"])
    assert drafts(out)
    predict_files(ByHeight(), [tiles], out)
    assert not drafts(out)


@pytest.fixture
def small_files_only():
    """As on a full disk, a write beyond 10 kB fails."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def run(*arguments):
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
        try:
            return predict_files(ByHeight(), *arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    return run


def test_a_full_output_folder_is_named(tiles, out, small_files_only):
    scenes.write_las(tiles / "small.laz", *scenes.town(seed=3, side=2))
    summary = small_files_only([tiles], out)
    assert [str(it).partition(" for ")[0] for it in summary.failures] == [f"{out}: has no room"] * 3
    assert names(out.glob("*.laz")) == ["small"]
    assert not drafts(out)


def test_a_full_temporary_folder_stops_the_run_and_is_named(tiles, out, small_files_only, monkeypatch):
    monkeypatch.setattr(labelling, "_POINT_BYTES", 0)
    with pytest.raises(UserError, match=r"cannot take the temporary files.*TMPDIR"):
        small_files_only([tiles], out)


def test_an_error_of_the_system_stops_only_its_file(tiles, out):
    (tiles / "deep").mkdir()
    (tiles / "a.laz").rename(tiles / "deep/a.laz")
    (tiles / "gone.laz").symlink_to("nowhere")
    out.mkdir()
    (out / "deep").write_text("a file where a folder must go")
    summary = predict_files(ByHeight(), [tiles], out)
    assert (names(it.path for it in summary.failures), names(summary.written)) == (
        ["a", "gone"],
        ["b", "far"],
    )
