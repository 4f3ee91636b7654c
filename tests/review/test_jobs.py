"""A report covers the whole job, however it was run."""

import laspy
import numpy as np
import pytest

from tests import scenes
from tests.cli.running import run_command
from tests.review.surveys import ByIntensity, features, page_data, run, write_tile
from tfpointseg.errors import UserError
from tfpointseg.review import file_review


@pytest.fixture
def job(tmp_path):
    write_tile(tmp_path / "tiles/a.laz", ["low confidence"])
    write_tile(tmp_path / "tiles/north/b.laz", ["spike in the ground"], (0, 1000, 0))
    return tmp_path


def test_a_finished_job_is_reported_in_full_without_labelling_again(job, monkeypatch):
    run(job, report=None)
    stamp, labeller = (job / "out/a.laz").stat().st_mtime_ns, ByIntensity()
    run(job, labeller, "later.html")
    assert (labeller.calls, (job / "out/a.laz").stat().st_mtime_ns) == (0, stamp)
    places = [(place["tile"], place["reason"]) for place in features(job / "later.gpkg")[1]]
    assert places == [("a.laz", "low confidence"), ("north/b.laz", "spike in the ground")]

    monkeypatch.delattr(file_review, "review_file")  # A third run reads no points.
    run(job, labeller, "again.html")
    assert page_data(job / "again.html")["tiles"] == page_data(job / "later.html")["tiles"]


def test_a_review_made_while_writing_is_that_of_the_written_file(job, monkeypatch):
    scan = laspy.read(job / "tiles/a.laz")
    scan.withheld[:300], scan.classification[300:600] = 1, 7
    scan.z = scan.z + 30 * (np.arange(len(scan)) < 600)
    scan.write(job / "tiles/a.laz")
    with monkeypatch.context() as patch:
        patch.delattr(file_review.Patches, "of")  # No copy is read.
        run(job)
    kept = {path: path.read_bytes() for path in (job / "out").rglob("*.review")}
    for path in kept:
        path.unlink()
    run(job)
    assert len(kept) == 2
    assert {path: path.read_bytes() for path in kept} == kept


def test_a_failed_file_is_named_and_a_resumed_job_reports_on_all(job):
    (job / "tiles/c.laz").write_bytes(b"LASF, cut short")
    assert len(run(job).failures) == 1
    data = page_data(job / "review.html")
    assert (len(data["tiles"]), [path for path, _ in data["failures"]]) == (2, [str(job / "tiles/c.laz")])

    write_tile(job / "tiles/c.laz", (), (3000, 0, 0))
    assert run(job).written == [job / "out/c.laz"]
    data = page_data(job / "review.html")
    assert ({tile["name"] for tile in data["tiles"]}, data["failures"]) == (
        {"a.laz", "north/b.laz", "c.laz"},
        [],
    )


def test_an_edited_copy_is_reviewed_as_it_is_now(job):
    run(job)
    scan = laspy.read(job / "out/north/b.laz")
    scan.classification[(scan.z > 107) & (scan.x < scan.x.min() + 40)] = 5
    scan.write(job / "out/north/b.laz")
    (job / "out/a.laz").write_bytes(b"spoilt")
    assert [failure.path for failure in run(job).failures] == [job / "out/a.laz"]
    (tile,) = page_data(job / "review.html")["tiles"]
    assert (tile["found"], tile["notes"]) == (0, ["edited since it was labelled"])


def test_a_copy_without_a_record_of_confidence_says_so(job):
    run(job, report=None)
    (job / "out/.tfpointseg/a.laz.confidence").unlink()
    run(job)
    a, b = page_data(job / "review.html")["tiles"]
    assert "confidence was not kept" in a["notes"][0]
    assert not b["notes"]


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ("review.pdf", "ends in .html"),
        ("survey.html", "was not written by"),
        ("survey.gpkg/a.html", "failed"),
    ],
)
def test_a_report_that_cannot_be_written_is_refused_before_any_work(job, report, message):
    (job / "survey.gpkg").write_bytes(b"someone's own")
    with pytest.raises(UserError, match=message):
        run(job, report=report)
    assert not (job / "out").exists()
    assert (job / "survey.gpkg").read_bytes() == b"someone's own"


@pytest.mark.slow
def test_the_command_python_and_beam_give_the_same_report(town_segmenter, tmp_path, capsys):
    from tfpointseg import Segmenter

    xyz, intensity, codes = scenes.town(seed=3, side=24)
    for number in range(2):
        scenes.write_las(
            tmp_path / f"tiles/{number}.laz", xyz + np.array([24 * number, 0, 0]), intensity, codes
        )
    town_segmenter.model.save(model := tmp_path / "model.keras")
    Segmenter(model).predict_files(tmp_path / "tiles", tmp_path / "out", report=tmp_path / "python.html")
    expected = page_data(tmp_path / "python.html")["tiles"]
    assert [tile["points"] for tile in expected] == [len(xyz)] * 2
    for command in ("predict", "predict-beam"):
        report = tmp_path / f"{command}.html"
        run_command(command, model, tmp_path / "tiles", "--output", tmp_path / command, "--report", report)
        assert f"{command}.gpkg" in capsys.readouterr().out
        assert page_data(report)["tiles"] == expected
