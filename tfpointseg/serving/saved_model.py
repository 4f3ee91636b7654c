"""Writes a model in TensorFlow Serving's versioned layout."""

import os
import tempfile
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from tfpointseg import ops
from tfpointseg.atomic import PARTIAL_PREFIX
from tfpointseg.errors import UserError
from tfpointseg.models import SegmentationModel
from tfpointseg.ops.dispatch import stock_requested
from tfpointseg.paths import as_path, in_bucket, move, names_below
from tfpointseg.progress import progress_bar
from tfpointseg.serving.protocol import label_request
from tfpointseg.serving.signatures import signatures

WARM_UP_FILE = Path("assets.extra/tf_serving_warmup_requests")
_PYTHON_OPS = {"EagerPyFunc", "PyFunc", "PyFuncStateless"}


def export(model: SegmentationModel, folder: str | os.PathLike[str], native_ops: bool = False) -> Path:
    """Adds the model to `folder` as its next version, and returns that version's folder.

    The version appears whole or not at all, so a server may be watching `folder`. A bucket cannot rename
    a folder, so there the graph comes last, and no server can load the version before it is whole.

    Args:
        model: Any of the package's models.
        folder: What TensorFlow Serving calls the model's base path.
        native_ops: Keep the compiled ops, which are faster, but which only a server built with them can run.
    """
    if native_ops and (stock_requested() or not ops.native_available()):
        raise UserError(
            "The native ops are not in use here, so they cannot be exported. `tfpointseg doctor` says why."
        )
    folder = as_path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    # A server ignores folders whose names are not numbers.
    with tempfile.TemporaryDirectory(
        prefix=PARTIAL_PREFIX, dir=None if in_bucket(folder) else folder
    ) as scratch:
        draft = Path(scratch, "model")
        with progress_bar("Exporting", total=None), nullcontext() if native_ops else ops.stock_ops():
            _save(model, draft)
        _check_ops(draft, native_ops)
        _write_warm_up(model, draft / WARM_UP_FILE)
        versions = [int(path.name) for path in folder.iterdir() if path.name.isdecimal()]
        version = folder / str(max(versions, default=0) + 1)
        if not in_bucket(folder):
            return draft.rename(version)
        for name in sorted(names_below(draft), key=lambda name: name == "saved_model.pb"):
            move(draft / name, version / name)
        return version


def _save(model: SegmentationModel, folder: Path) -> None:
    # Only the variables are tracked. Tracking the model would save its optimiser and training graphs too.
    root = tf.Module()
    root.weights = [variable.value for variable in model.variables]
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, str(folder), signatures(model), options)


def _check_ops(folder: Path, native_ops: bool) -> None:
    """A server loads a model whose ops it lacks, and fails only on a request. This fails sooner."""
    graph = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0]
    used = {op.name for op in graph.meta_info_def.stripped_op_list.op}
    foreign = {name for name in used if name in _PYTHON_OPS or not (native_ops or hasattr(tf.raw_ops, name))}
    if foreign:
        raise UserError(
            f"The model uses ops that TensorFlow Serving lacks: {', '.join(sorted(foreign))}. "
            "Use only TensorFlow ops and `tfpointseg.ops`, outside any tf.function that was traced earlier."
        )


def _write_warm_up(model: SegmentationModel, path: Path) -> None:
    """Requests, of rough ground, that make the server optimise each graph before it takes traffic."""
    generator = np.random.default_rng(0)
    count = model.window.points
    xyz = generator.random((count, 3)) * [count**0.5, count**0.5, 2] * model.spec.voxel_size
    features = generator.random((count, len(model.spec.features)))
    path.parent.mkdir()
    with tf.io.TFRecordWriter(str(path)) as writer:
        for context in (None, xyz[:1]) if model.window.reach else (None,):
            request = label_request(xyz, features, context)
            writer.write(PredictionLog(predict_log={"request": request}).SerializeToString())
