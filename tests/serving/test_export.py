import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from tests.serving import server
from tests.serving.cases import CODES, SPEC, assert_same_labels, scene, server_process, small_model
from tfpointseg import ops
from tfpointseg.cli.main import main
from tfpointseg.errors import UserError
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.models import MODELS
from tfpointseg.ops.dispatch import stock_requested
from tfpointseg.serving import RemoteLabeller, export


def run(folder, signature="serving_default", **inputs):
    session, signatures = server.load(folder)
    feeds = {signatures[signature].inputs[name].name: value for name, value in inputs.items()}
    return session.run({name: each.name for name, each in signatures[signature].outputs.items()}, feeds)


def op_names(folder):
    graph = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    functions = {function.signature.name for function in graph.library.function}
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    return {node.op for node in nodes} - functions


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_every_model_gives_its_native_labels_in_a_process_without_the_package(export_named, name):
    model, folder = export_named(name)
    assert not [op for op in op_names(folder) if op.startswith("Pointseg") or "PyFunc" in op]
    local = LocalLabeller(model)
    with server_process(folder.parent) as address, RemoteLabeller(address) as remote:
        window = scene(6000, seed=1)
        (classes, confidence), (local_classes, local_confidence) = remote(*window), local(*window)
        assert_same_labels(classes, local_classes)
        assert np.quantile(np.abs(confidence - local_confidence), 0.999) < 1e-3
        assert np.quantile(np.abs(remote.probabilities(*window) - local.probabilities(*window)), 0.999) < 1e-3
        for count in (0, 1, 2, 17):
            assert remote(*scene(count))[0].tolist() == local(*scene(count))[0].tolist()


def test_answers_carry_the_users_codes_and_mark_unusable_points(model, exported):
    xyz, features = scene(2000)
    expected = CODES[LocalLabeller(model)(xyz[2:], features[2:])[0]]
    xyz[0, 1], xyz[1, 2] = np.nan, np.inf
    answer = run(exported, xyz=xyz, features=features)
    assert_same_labels(answer["codes"][2:], expected)
    assert answer["codes"][:2].tolist() == [99, 99]
    assert answer["classes"][:2].tolist() == [-1, -1]
    assert answer["confidence"][:2].tolist() == [0, 0]
    assert answer["confidence"][2:].min() > 0.33


def test_the_class_table_and_window_travel_inside(model, exported):
    description = json.loads(run(exported, "describe")["description"])
    assert list(description["spec"]["classes"].items()) == [(k, list(v)) for k, v in SPEC.classes.items()]
    assert description["spec"]["features"] == ["intensity", "red"]
    assert description["window"] == {"extent": 32, "margin": 8, "points": 500}


def warm_up(folder):
    """The codes that each warm-up request gets, by its signature."""
    codes = {}
    for record in tf.data.TFRecordDataset(str(folder / "assets.extra/tf_serving_warmup_requests")):
        request = PredictionLog.FromString(record.numpy()).predict_log.request
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        name = request.model_spec.signature_name
        codes[name] = run(folder, name, **inputs)["codes"]
    return codes


def test_the_warm_up_request_runs(exported):
    (codes,) = warm_up(exported).values()
    assert len(codes) == 500
    assert np.isin(codes, CODES).all()


@pytest.mark.slow
def test_the_signature_that_predict_calls_is_warmed_up_too(export_named):
    codes = warm_up(export_named("sitenet")[1])
    assert list(codes) == ["serving_default", "with_context"]
    assert np.isin(codes["with_context"], CODES).all()


def test_features_for_other_points_are_refused(exported):
    xyz, features = scene(50)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"one row for each point.*intensity, red"):
        run(exported, xyz=xyz[:40], features=features)


def test_colours_on_a_byte_scale_are_refused_and_missing_ones_are_not(exported):
    xyz, features = scene(50)
    with pytest.raises(tf.errors.InvalidArgumentError, match="between 0 and 1"):
        run(exported, xyz=xyz, features=features * [1, 255])
    assert np.isin(run(exported, xyz=xyz, features=features * [1, np.nan])["codes"], CODES).all()


def test_a_model_without_features_takes_only_positions(tmp_path, serve):
    model = small_model(SPEC.model_copy(update={"features": ()}))
    folder = export(model, tmp_path)
    assert list(server.load(folder)[1]["serving_default"].inputs) == ["xyz"]
    window = (scene(2000)[0], np.zeros((2000, 0), np.float32))
    with RemoteLabeller(serve(tmp_path)[1]) as remote:
        assert_same_labels(remote(*window)[0], LocalLabeller(model)(*window)[0])


@pytest.mark.parametrize("setting", ["mirrored", "mixed precision"])
def test_a_model_exports_however_it_was_set_up_for_training(tmp_path, setting):
    if setting == "mirrored":
        with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
            model = small_model()
            model.compile(optimizer="adam")
            model.optimizer.build(model.trainable_variables)
    else:
        keras.config.set_dtype_policy("mixed_float16")
        try:
            model = small_model()
        finally:
            keras.config.set_dtype_policy("float32")
    xyz, features = scene(3000)
    classes = run(export(model, tmp_path), xyz=xyz, features=features)["classes"]
    assert_same_labels(classes, LocalLabeller(model)(xyz, features)[0])


def test_the_command_adds_the_next_version_and_touches_nothing_else(model, tmp_path, capsys):
    model.save(tmp_path / "model.keras")
    base = tmp_path / "served"
    for name in ("2", "0010", "notes"):
        (base / name).mkdir(parents=True)
        (base / name / "keep").write_text(name)
    with pytest.raises(SystemExit) as stopped:
        main(["export", str(tmp_path / "model.keras"), "--output", str(base)])
    assert not stopped.value.code
    assert str(base / "11") in capsys.readouterr().out
    assert {path.name for path in base.iterdir()} == {"2", "0010", "notes", "11"}
    assert (base / "11/saved_model.pb").exists()
    assert len(list(base.glob("*/keep"))) == 3
    # A server often runs as another user.
    assert (base / "11").stat().st_mode & 0o055 == base.stat().st_mode & 0o055


def test_a_model_that_a_server_could_not_run_is_refused_and_leaves_nothing(tmp_path):
    model = small_model()
    model.network = lambda cloud, x, training: tf.ensure_shape(
        tf.numpy_function(lambda x: x[:, :8], [x], tf.float32), [None, 8]
    )
    with pytest.raises(UserError, match="lacks: PyFunc"):
        export(model, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(stock_requested(), reason="TFPOINTSEG_OPS=stock")
def test_a_native_export_keeps_the_fast_ops_and_the_labels(model, exported, tmp_path):
    folder = export(model, tmp_path, native_ops=True)
    assert {"PointsegGridSample", "PointsegNearestNeighbors"} <= op_names(folder)
    xyz, features = scene(3000)
    assert_same_labels(*(run(each, xyz=xyz, features=features)["codes"] for each in (folder, exported)))


def test_a_native_export_is_refused_rather_than_written_with_stock_ops(model, tmp_path):
    with ops.stock_ops(), pytest.raises(UserError, match="doctor"):
        export(model, tmp_path, native_ops=True)
