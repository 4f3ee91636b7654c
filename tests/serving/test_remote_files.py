"""Whole files, labelled through a server."""

import itertools

import grpc
import laspy
import numpy as np
import pytest

from tests.serving.cases import SPEC, assert_same_labels, scene, server_process, small_model
from tfpointseg.cli.main import main
from tfpointseg.inference.prediction import predict_files
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.serving import export


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """A model's base path, a file of many tiles, and the codes that the model gives it locally."""
    folder = tmp_path_factory.mktemp("job")
    model = small_model(SPEC.model_copy(update={"classes": {"wall": (6,), "ground": (2,), "bush": (4,)}}))
    export(model, folder / "served")
    xyz, features = scene(8000)
    scan = laspy.create(point_format=7)
    scan.header.offsets, scan.header.scales = xyz.min(axis=0), np.full(3, 0.001)
    scan.x, scan.y, scan.z = xyz.T
    scan.intensity, scan.red = (features * [1, 65535]).astype(np.uint16).T
    scan.write(folder / "scan.laz")
    assert predict_files(LocalLabeller(model), [folder / "scan.laz"], folder / "local").written
    return folder / "served", folder / "scan.laz", codes_in(folder / "local")


def codes_in(folder):
    return np.array(laspy.read(folder / "scan.laz").classification)


def predict(*arguments):
    """Runs the command, and gives its exit status or error message."""
    with pytest.raises(SystemExit) as stopped:
        main(["predict", *map(str, arguments)])
    return stopped.value.code


def test_an_interrupted_job_leaves_no_file_and_a_rerun_gives_the_local_labels(job, serve, tmp_path):
    base_path, scan, expected = job
    requests = itertools.count(1)

    def fail_fifth(context):
        if next(requests) == 5:
            context.abort(grpc.StatusCode.INTERNAL, "staged fault")

    _, address = serve(base_path, name="yard", before=fail_fifth)
    arguments = ["yard", scan, "--server", address, "--output", tmp_path]
    assert "staged fault" in predict(*arguments)
    assert not list(tmp_path.rglob("*.laz"))
    assert "does not serve model 'yard', version 7" in predict(*arguments, "--model-version", 7)
    assert predict(*arguments) == 0
    assert_same_labels(codes_in(tmp_path), expected)


@pytest.mark.slow
def test_a_server_that_dies_midway_gives_a_clear_error_and_no_file(job, tmp_path):
    base_path, scan, _ = job
    with server_process(base_path, "--die-at", "5") as address:
        message = predict("default", scan, "--server", address, "--retries", 1, "--output", tmp_path)
    assert f"{address} cannot be reached" in message
    assert not list(tmp_path.rglob("*.laz"))
