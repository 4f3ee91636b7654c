"""Prediction through Beam, against plain `predict`."""

import io
import json
import shutil

import laspy
import numpy as np
import pytest

from tests import stores
from tests.cli.running import run_command
from tests.pipelines.cases import contents, labelled, write_quarters
from tfpointseg.cli.main import main
from tfpointseg.errors import UserError
from tfpointseg.inference.prediction import OutputOptions, predict_files
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.pipelines.label_task import label_block
from tfpointseg.pipelines.predict import predict_with_beam

# Confidences show a missing margin even where the classes do not.
OPTIONS = OutputOptions(confidence=True)


def assert_same_points(files, expected):
    assert files.keys() == expected.keys()
    for name in files:
        ours, theirs = (laspy.read(io.BytesIO(it[name])) for it in (files, expected))
        for field in ours.point_format.standard_dimension_names:
            np.testing.assert_array_equal(ours[field], theirs[field])
        # Their last bit varies between two traces of one model.
        np.testing.assert_allclose(ours.confidence, theirs.confidence, atol=1e-5)


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    return write_quarters(tmp_path_factory.mktemp("tiles"))


@pytest.fixture(scope="module")
def plain(tiles, town_segmenter, tmp_path_factory):
    output = tmp_path_factory.mktemp("plain")
    summary = predict_files(LocalLabeller(town_segmenter.model), [tiles], output, options=OPTIONS)
    assert len(summary.written) == 4
    return labelled(contents(output)), summary


def test_the_command_writes_what_plain_predict_does(town_run, tiles, plain, tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main(
            [
                "predict-beam",
                str(town_run),
                str(tiles),
                "--direct_num_workers",
                "2",
                "--files-per-task=1",
                "--confidence",
                f"--output={tmp_path}",
            ]
        )
    assert not stop.value.code
    assert_same_points(labelled(contents(tmp_path)), plain[0])
    printed = capsys.readouterr()
    assert f"{plain[1].codes[6]:,}" in printed.out
    assert printed.err.count("assuming metres") == 1


@pytest.mark.slow
def test_a_clients_specification_gives_the_same_from_python_and_with_a_task_for_each_file(
    town_run, town_segmenter, tiles, tmp_path
):
    town_segmenter.predict_files(
        tiles,
        tmp_path / "plain",
        confidence=True,
        only_from=[2, 5],
        only_to=[2, 3, 25],
        recode={(4, 5): 25},
        height=True,
        vegetation_heights=(3, 5),
    )
    words = "--confidence --only-from 2,5 --only-to 2,3,25 --recode 4,5:25 --height --vegetation-heights 3,5"
    output = f"--output={tmp_path / 'beam'}"
    run_command("predict-beam", town_run, tiles, output, "--files-per-task=1", *words.split())
    plain, beam = (labelled(contents(tmp_path / name)) for name in ("plain", "beam"))
    assert_same_points(beam, plain)
    for name in plain:
        ours, theirs = (laspy.read(io.BytesIO(it[name])) for it in (beam, plain))
        np.testing.assert_allclose(ours.HeightAboveGround, theirs.HeightAboveGround, atol=0.001)
        assert set(ours.classification) == {2, 3, 6, 25}


@pytest.mark.slow
def test_in_a_bucket_only_what_changed_is_done_again(town_run, tiles, plain, bucket):
    run = stores.put(town_run, f"{bucket}/run")
    inputs, output = stores.put(tiles, f"{bucket}/tiles"), f"{bucket}/out"
    stores.write(f"{inputs}/row0/cut.laz", (tiles / "row0/0.laz").read_bytes()[:5000])

    summary, _ = predict_with_beam(run, [inputs], output, options=OPTIONS)
    assert_same_points(labelled(stores.contents(output)), plain[0])
    assert (summary.codes, summary.changed) == (plain[1].codes, plain[1].changed)
    assert [failure.path for failure in summary.failures] == [f"{inputs}/row0/cut.laz"]
    assert not any(".job" in name for name in stores.contents(output))

    stores.delete(f"{inputs}/row0/cut.laz")
    stores.delete(f"{output}/row0/0.laz")
    stores.write(f"{output}/row0/1.laz", b"corrected by hand")
    receipt = json.loads(stores.contents(output)[name := ".tfpointseg/row1/2.laz.json"])
    receipt["stamp"][1] += 1  # As a copy of the bucket would have it.
    stores.write(f"{output}/{name}", json.dumps(receipt).encode())
    summary, _ = predict_with_beam(f"{run}/model.keras", [inputs], output, options=OPTIONS)
    assert [[it.name for it in paths] for paths in (summary.written, summary.skipped)] == [
        ["0.laz"],
        ["2.laz", "3.laz"],
    ]
    assert (summary.edited, summary.failures) == ([f"{output}/row0/1.laz"], [])
    files = labelled(stores.contents(output))
    assert files.pop("row0/1.laz") == b"corrected by hand"
    assert_same_points(files, {name: it for name, it in plain[0].items() if name != "row0/1.laz"})


def test_inputs_in_a_bucket_are_never_overwritten(town_run, tiles, bucket):
    with pytest.raises(UserError, match=f"{bucket}/row0/0.laz is an input"):
        predict_with_beam(town_run, [stores.put(tiles, bucket)], bucket, overwrite=True)
    assert stores.contents(bucket) == contents(tiles)


@pytest.mark.slow
def test_a_task_that_runs_twice_changes_nothing(town_run, tiles, plain, bucket, monkeypatch):
    def twice(*arguments):
        label_block(*arguments)
        return label_block(*arguments)

    monkeypatch.setattr("tfpointseg.pipelines.predict.label_block", twice)
    summary, _ = predict_with_beam(town_run, [tiles], bucket, options=OPTIONS, files_per_task=2)
    assert_same_points(labelled(stores.contents(bucket)), plain[0])
    assert (len(summary.written), summary.codes) == (4, plain[1].codes)


def test_waveforms_follow_their_copy(town_run, tiles, bucket):
    stores.write(f"{bucket}/in/a.laz", (tiles / "row0/0.laz").read_bytes())
    stores.write(f"{bucket}/in/a.wdp", b"waves")
    predict_with_beam(town_run, [f"{bucket}/in/a.laz"], f"{bucket}/out")
    assert stores.contents(f"{bucket}/out")["a.wdp"] == b"waves"


def test_a_rerun_clears_what_a_killed_run_left(town_run, tiles, tmp_path, monkeypatch):
    source = shutil.copy(tiles / "row0/0.laz", tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr("tfpointseg.pipelines.job.remove_folder", lambda _: None)
        predict_with_beam(town_run, [source], tmp_path / "out")
    assert list(tmp_path.glob("out/.tfpointseg/.job*/*/model.keras"))
    predict_with_beam(town_run, [source], tmp_path / "out")
    assert set(contents(tmp_path / "out")) == {
        "0.laz",
        ".tfpointseg/0.laz.json",
        ".tfpointseg/0.laz.confidence",
    }


def test_a_misspelt_option_is_refused(tmp_path):
    with pytest.raises(SystemExit, match="Did you mean --confidence"):
        main(["predict-beam", "run", "tiles", "--output", str(tmp_path), "--confidance"])
