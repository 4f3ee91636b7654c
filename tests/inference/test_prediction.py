import logging
import shutil
from pathlib import Path

import laspy
import numpy as np
import pytest

from tests import scenes
from tfpointseg import models
from tfpointseg.errors import UserError
from tfpointseg.inference.coding import Coding
from tfpointseg.inference.input_checks import as_scans
from tfpointseg.inference.options import InputOptions
from tfpointseg.inference.prediction import OutputOptions, predict_files
from tfpointseg.inference.scene import group_scans
from tfpointseg.inference.submission import submit_files
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.io import ReadOptions, open_file


def names(paths):
    return sorted(path.stem for path in paths)


def relabeller(labeller, **spec):
    """The same network under another spec."""
    model = models.create("gridnet", labeller.spec.model_copy(update=spec), **scenes.TINY_GRIDNET)
    return LocalLabeller(model)


def test_withheld_noise_and_kept_points_keep_their_class_and_the_rest_is_counted(labeller, scene, tmp_path):
    xyz, features, _ = scene
    codes = np.resize([7, 18, 9, 17, 0, 11], len(xyz))
    withheld = codes == 11
    path = scenes.write_las(tmp_path / "in.laz", xyz, features, codes, withheld=withheld)
    summary = predict_files(labeller, [path], tmp_path / "out", options=OutputOptions(keep=(17,)))

    written, kept = np.array(laspy.read(tmp_path / "out/in.laz").classification), ~np.isin(codes, [0, 9])
    np.testing.assert_array_equal(written[kept], codes[kept])
    assert np.isin(written[~kept], [2, 5, 6]).all()
    assert (summary.kept, summary.unlabelled) == (kept.sum(), 0)
    assert summary.replaced == {9: (codes == 9).sum()}


@pytest.mark.parametrize("confidence", [False, True])
def test_an_old_laz_format_is_decompressed_once_and_only_its_classes_change(
    labeller, scene, tmp_path, monkeypatch, confidence
):
    times = np.random.default_rng(0).random(len(scene[0]))
    scenes.write_las(tmp_path / "a.laz", *scene, point_format=3, gps_time=times)
    monkeypatch.setattr("tfpointseg.inference.scan.CHUNK_POINTS", 1500)
    monkeypatch.setattr("tfpointseg.inference.labelling._POINT_BYTES", 100_000)
    monkeypatch.setattr("tfpointseg.io.las_writer._BATCH", 2100)
    monkeypatch.setattr("tfpointseg.io.las_writer.read_points", lambda *_: iter(()))
    predict_files(labeller, [tmp_path / "a.laz"], tmp_path / "out", options=OutputOptions(confidence))
    source, copy = laspy.read(tmp_path / "a.laz"), laspy.read(tmp_path / "out/a.laz")
    assert (copy.classification == source.classification).mean() > 0.8
    for name in set(source.point_format.dimension_names) - {"classification"}:
        np.testing.assert_array_equal(copy[name], source[name])


def test_noise_is_relabelled_by_a_model_that_has_the_class(labeller, tmp_path):
    xyz, features, codes = scenes.town(seed=3, side=8)
    path = scenes.write_las(tmp_path / "in.laz", xyz, features, np.full_like(codes, 7))
    model = relabeller(labeller, classes={"ground": (2, 7)}, ignore=())
    predict_files(model, [path], tmp_path / "out")
    assert set(laspy.read(tmp_path / "out/in.laz").classification) == {2}


def test_a_code_that_the_format_cannot_hold_is_refused(labeller, scene, tmp_path):
    path = scenes.write_las(tmp_path / "old.las", *scene, point_format=1)
    summary = predict_files(relabeller(labeller, classes={"wire": (64,)}), [path], tmp_path / "out")
    assert "64" in summary.failures[0].problem
    assert not (tmp_path / "out").exists()


def test_text_rows_without_a_position_are_counted_and_marked(labeller, tmp_path):
    (tmp_path / "in.csv").write_text("x,y,z,intensity\n1,2,3,10\nnan,2,3,20\n1,2,inf,30\n")
    summary = predict_files(labeller, [tmp_path / "in.csv"], tmp_path / "out")
    classes = [line.split(",")[-1] for line in (tmp_path / "out/in.csv").read_text().splitlines()]
    assert classes[0] == "class" and classes[1] in "256" and classes[2:] == ["0", "0"]
    assert summary.unlabelled == 2


@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_file_of_hardly_any_points_comes_back(labeller, scene, tmp_path, count):
    path = scenes.write_las(tmp_path / "in.laz", *(values[:count] for values in scene))
    assert not predict_files(labeller, [path], tmp_path / "out").failures
    assert len(laspy.read(tmp_path / "out/in.laz").points) == count


def test_inputs_are_never_overwritten(labeller, tiles, tmp_path):
    before = (tiles / "a.laz").read_bytes()
    (tmp_path / "link").symlink_to(tiles)
    for output in (tiles, tmp_path / "link"):
        with pytest.raises(UserError, match="is an input"):
            predict_files(labeller, [tiles], output, overwrite=True)
    assert (tiles / "a.laz").read_bytes() == before


def test_inputs_of_one_name_keep_their_folders(labeller, tiles, tmp_path):
    shutil.copytree(tiles, tmp_path / "again")
    summary = predict_files(labeller, [tiles / "a.laz", tmp_path / "again/a.laz"], tmp_path / "out")
    assert sorted(summary.written) == [tmp_path / "out/again/a.laz", tmp_path / "out/tiles/a.laz"]


def test_an_output_folder_inside_the_inputs_does_not_feed_the_next_run(labeller, tiles):
    predict_files(labeller, [tiles], tiles / "out")
    summary = predict_files(labeller, [tiles], tiles / "out")
    assert (summary.written, names(summary.skipped)) == ([], ["a", "b", "far"])


def test_a_rerun_redoes_only_what_a_change_can_reach(labeller, tiles, tmp_path):
    def written(model=labeller, **options):
        return names(predict_files(model, [tiles], tmp_path / "out", **options).written)

    assert written() == ["a", "b", "far"]
    first = (tmp_path / "out/a.laz").read_bytes()
    assert written() == []
    (tmp_path / "out/a.laz").unlink()
    assert written() == ["a"]
    assert (tmp_path / "out/a.laz").read_bytes() == first

    neighbour = laspy.read(tiles / "b.laz")
    neighbour.z += 1
    neighbour.write(tiles / "b.laz")
    assert written() == ["a", "b"]
    (tiles / "b.laz").unlink()
    assert written() == ["a"]
    assert written(options=OutputOptions(confidence=True)) == ["a", "far"]
    assert written(relabeller(labeller), options=OutputOptions(confidence=True)) == ["a", "far"]


def test_foreign_and_corrected_files_in_the_output_folder_are_kept(labeller, tiles, tmp_path):
    out = tmp_path / "out"
    predict_files(labeller, [tiles / "a.laz"], out)
    for name in ("a", "b"):
        (out / f"{name}.laz").write_text("days of work")
    summary = predict_files(labeller, [tiles], out)
    assert (summary.edited, [failure.path for failure in summary.failures]) == (
        [str(out / "a.laz")],
        [out / "b.laz"],
    )
    assert (out / "a.laz").read_text() == (out / "b.laz").read_text() == "days of work"
    assert names(predict_files(labeller, [tiles], out, overwrite=True).written) == ["a", "b", "far"]


@pytest.mark.parametrize("share", [0, 0.7])
def test_a_damaged_tile_stops_no_other_and_leaves_no_output(labeller, tiles, tmp_path, share):
    whole = (tiles / "b.laz").read_bytes()
    (tiles / "b.laz").write_bytes(whole[: int(share * len(whole))])
    summary = predict_files(labeller, [tiles], tmp_path / "out")
    assert [failure.path for failure in summary.failures] == [tiles / "b.laz"]
    assert names((tmp_path / "out").glob("*.laz")) == ["a", "far"]


def test_a_missing_or_constant_feature_is_named_and_can_be_done_without(labeller, scene, tmp_path):
    xyz, features, codes = scene
    scenes.write_las(tmp_path / "in/constant.laz", xyz, 0 * features, codes)
    np.savetxt(tmp_path / "in/missing.xyz", xyz, "%.3f")
    failures = predict_files(labeller, [tmp_path / "in"], tmp_path / "out").failures
    assert ["--without intensity" in failure.problem for failure in failures] == [True, True]

    predict_files(labeller, [tmp_path / "in"], tmp_path / "out", inputs=InputOptions(without=("intensity",)))
    assert (laspy.read(tmp_path / "out/constant.laz").classification == codes).mean() > 0.9


def test_feet_without_a_crs_are_refused_until_the_unit_is_given(labeller, scene, tmp_path, caplog):
    xyz, features, codes = scene
    path = scenes.write_las(tmp_path / "feet.laz", xyz / 0.3048, features, codes)
    with caplog.at_level(logging.INFO, "tfpointseg"):
        (failure,) = predict_files(labeller, [path], tmp_path / "out").failures
    assert "--units" in failure.problem
    assert caplog.text.count("assuming metres") == 1
    assert not (tmp_path / "out/feet.laz").exists()

    predict_files(labeller, [path], tmp_path / "out", reading=ReadOptions(units="ft"))
    assert (laspy.read(tmp_path / "out/feet.laz").classification == codes).mean() > 0.95


def test_a_model_trained_on_unmarked_feet_asks_for_the_unit(labeller, tiles, tmp_path):
    model = relabeller(labeller, reading=ReadOptions(units="ft"))
    (failure,) = predict_files(model, [tiles / "a.laz"], tmp_path / "out").failures
    assert "--units" in failure.problem


def test_an_intensity_column_is_not_taken_for_the_training_datas_class_column(labeller, scene, tmp_path):
    model = relabeller(labeller, features=(), reading=ReadOptions(columns=("x", "y", "z", "label")))
    np.savetxt(tmp_path / "in.txt", np.column_stack(scene[:2]), "%.3f %.3f %.3f %d")
    (failure,) = predict_files(model, [tmp_path / "in.txt"], tmp_path / "out").failures
    assert "--columns" in failure.problem

    reading = ReadOptions(columns=("x", "y", "z", "intensity"))
    predict_files(model, [tmp_path / "in.txt"], tmp_path / "out", reading=reading)
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "out/in.txt")[:, 3], scene[1][:, 0])


def test_a_far_stray_does_not_cost_a_tile_its_neighbours_context(labeller, tiles, tmp_path):
    def confidences(output):
        predict_files(labeller, [tiles], tmp_path / output, options=OutputOptions(confidence=True))
        return [laspy.read(tmp_path / output / name).confidence[: len(xyz)] for name in ("a.laz", "b.laz")]

    xyz, features, codes = scenes.town(seed=3, side=24)
    clean = confidences("clean")
    stray = xyz[:1] + np.array([9000, 900, 0])
    scenes.write_las(tiles / "a.laz", np.r_[xyz, stray], np.r_[features, features[:1]], np.r_[codes, 2])
    np.testing.assert_array_equal(confidences("strayed"), clean)
    scans = as_scans(map(open_file, sorted(tiles.iterdir())), Coding(labeller.spec), InputOptions())
    (whole,) = group_scans(scans, labeller, None)
    assert names(scan.path for scan in whole.neighbours(scans[0])) == ["b"]


@pytest.mark.parametrize("confidence", [False, True])
def test_a_copy_without_a_header_reads_back_until_it_is_replaced(labeller, scene, tmp_path, confidence):
    (tmp_path / "in/deep").mkdir(parents=True)
    np.savetxt(tmp_path / "in/deep/a.xyz", scene[0][:200], "%.3f")
    inputs, options = InputOptions(without=("intensity",)), OutputOptions(confidence)
    (copy,) = predict_files(
        labeller, [tmp_path / "in"], tmp_path / "out", inputs=inputs, options=options
    ).written
    table = np.loadtxt(copy, comments=None)
    np.testing.assert_array_equal(next(open_file(copy).chunks()).codes, table[:, 3])
    assert open_file(copy).info.features == ("confidence",) * confidence

    np.savetxt(copy, table)
    with pytest.raises(UserError, match="ambiguous"):
        next(open_file(copy).chunks())


def test_a_submission_replaces_neither_an_input_nor_another_scene(labeller, tmp_path):
    model = relabeller(labeller, layout="npm3d", features=())
    for name in ("a.txt", "a.xyz"):
        (tmp_path / name).write_text("1 2 3\n")
    files = [open_file(tmp_path / name) for name in ("a.txt", "a.xyz")]
    with pytest.raises(UserError, match="is an input"):
        submit_files(model, files[:1], tmp_path, InputOptions())
    with pytest.raises(UserError, match="would both be written"):
        submit_files(model, files, tmp_path / "out", InputOptions())
    assert (tmp_path / "a.txt").read_text() == "1 2 3\n"
    (written,) = submit_files(model, files[:1], tmp_path / "out", InputOptions()).written
    assert written.read_text() in ("2\n", "5\n", "6\n")


def test_an_address_as_output_makes_no_local_folder(labeller, tiles, monkeypatch):
    monkeypatch.chdir(tiles)
    with pytest.raises(UserError, match="cannot be reached"):
        predict_files(labeller, [tiles], Path("bucket://tmp/out"))
    assert not Path("bucket:").exists()
