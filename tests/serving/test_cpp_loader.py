"""Runs exports through the C++ loader and session that TensorFlow Serving is built on."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto

from tests.serving.cases import CODES, SPEC, assert_same_labels, scene
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.models import MODELS
from tfpointseg.ops import library
from tfpointseg.ops.dispatch import stock_requested
from tfpointseg.serving import export
from tfpointseg.serving.protocol import Description

pytestmark = pytest.mark.slow

SOURCE = Path(__file__).parents[2] / "custom_ops/testing/run_saved_model.cc"


@pytest.fixture(scope="module")
def run_in_cpp(tmp_path_factory):
    """Gives, for each request, its outputs or the text of its error."""
    program = tmp_path_factory.mktemp("cpp") / "run_saved_model"
    compiling = [*tf.sysconfig.get_compile_flags(), "-DNDEBUG", "-w"]
    linking = [
        *tf.sysconfig.get_link_flags(),
        "-l:libtensorflow_cc.so.2",
        f"-Wl,-rpath,{tf.sysconfig.get_lib()}",
    ]
    # The library's kernels and session register themselves, so no symbol tells the linker to keep it.
    subprocess.run(["g++", *compiling, SOURCE, "-o", program, "-Wl,--no-as-needed", *linking], check=True)

    def answer(folder):
        if (folder / "error").exists():
            return (folder / "error").read_text()
        return {
            path.name: tf.make_ndarray(TensorProto.FromString(path.read_bytes())) for path in folder.iterdir()
        }

    def run(model_folder, requests, signature="serving_default"):
        folders = [tmp_path_factory.mktemp("request") for _ in requests]
        for folder, request in zip(folders, requests, strict=True):
            for name, array in zip(("xyz", "features"), request, strict=False):
                (folder / name).write_bytes(tf.make_tensor_proto(array).SerializeToString())
        subprocess.run([program, model_folder, signature, *folders], check=True)
        return [answer(folder) for folder in folders]

    return run


@pytest.mark.parametrize("name", MODELS)
def test_every_model_gives_its_native_labels(run_in_cpp, export_named, name):
    model, folder = export_named(name)
    window = scene(20_000, seed=2)
    answer, nothing = run_in_cpp(folder, [window, scene(0)])
    assert_same_labels(answer["codes"], CODES[LocalLabeller(model)(*window)[0]])
    assert nothing["codes"].shape == (0,)


def test_the_description_needs_no_input(run_in_cpp, exported):
    (answer,) = run_in_cpp(exported, [()], "describe")
    assert Description.model_validate_json(answer["description"].item()).spec == SPEC


def test_inputs_of_the_wrong_shape_are_refused(run_in_cpp, exported):
    # Unlike Python's session, this one does not compare its inputs with the signature.
    xyz, features = scene(100)
    wrong_features = [np.tile(features, 2), features[:, :1], features[:, 0], features[:50]]
    for error in run_in_cpp(exported, [(xyz, each) for each in wrong_features]):
        assert "these columns: intensity, red" in error
    for error in run_in_cpp(exported, [(each, features) for each in (xyz[:, :2], np.tile(xyz, 2))]):
        assert "xyz must have the shape" in error


@pytest.mark.skipif(stock_requested(), reason="TFPOINTSEG_OPS=stock")
def test_a_native_export_runs_only_with_the_ops_linked_in(run_in_cpp, model, tmp_path, monkeypatch):
    folder, window = export(model, tmp_path, native_ops=True), scene(2000)
    (error,) = run_in_cpp(folder, [window])
    assert "Op type not registered 'Pointseg" in error
    monkeypatch.setenv("LD_PRELOAD", str(library.PATH))
    monkeypatch.setenv("LD_LIBRARY_PATH", tf.sysconfig.get_lib())
    (answer,) = run_in_cpp(folder, [window])
    assert_same_labels(answer["classes"], LocalLabeller(model)(*window)[0])
