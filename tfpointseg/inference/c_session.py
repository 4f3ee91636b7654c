"""Runs a graph through TensorFlow's C library, which loads in a tenth of the time of its Python package."""

import ctypes
import functools
import importlib.machinery
import os
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from tfpointseg import quiet

_DTYPES: dict[int, np.dtype] = {1: np.dtype("f4"), 2: np.dtype("f8"), 3: np.dtype("i4")}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}


class _Handle(c_void_p):
    """A subclass stays a pointer when it is returned, where `c_void_p` would become a Python number."""


class _Output(ctypes.Structure):
    _fields_ = (("operation", _Handle), ("index", c_int))


_RESULTS: dict[Any, str] = {
    _Handle: "NewStatus LoadLibrary NewGraph NewBufferFromString NewImportGraphDefOptions NewSessionOptions "
    "NewSession GraphOperationByName AllocateTensor",
    c_void_p: "TensorData",
    c_char_p: "Message",
    c_int64: "Dim",
    c_size_t: "TensorByteSize",
}


def library_path() -> Path | None:
    """None unless TensorFlow's package holds the library under its Linux name."""
    package = importlib.machinery.PathFinder.find_spec("tensorflow")
    path = package and package.origin and Path(package.origin).with_name("libtensorflow_cc.so.2")
    return path if path and path.is_file() else None


@functools.cache
def _tf() -> ctypes.CDLL:
    with quiet.loading_tensorflow():
        library = ctypes.CDLL(str(library_path()))
    for result, names in _RESULTS.items():
        for name in names.split():
            getattr(library, f"TF_{name}").restype = result
    return library


@contextmanager
def _checked() -> Iterator[_Handle]:
    status = _tf().TF_NewStatus()
    try:
        yield status
        if _tf().TF_GetCode(status):
            raise RuntimeError(_tf().TF_Message(status).decode(errors="replace"))
    finally:
        _tf().TF_DeleteStatus(status)


class Session:
    """Threads may share it.

    Args:
        graph_def: A serialised `GraphDef` without variables.
        op_library: The custom ops that it uses.
    """

    def __init__(self, graph_def: bytes, op_library: Path) -> None:
        tf = _tf()
        with _checked() as status:
            tf.TF_LoadLibrary(os.fsencode(op_library), status)
        with ExitStack() as made:
            made.callback(tf.TF_DeleteGraph, graph := tf.TF_NewGraph())  # A session keeps its graph alive.
            buffer = tf.TF_NewBufferFromString(graph_def, c_size_t(len(graph_def)))
            made.callback(tf.TF_DeleteBuffer, buffer)
            made.callback(tf.TF_DeleteImportGraphDefOptions, importing := tf.TF_NewImportGraphDefOptions())
            made.callback(tf.TF_DeleteSessionOptions, options := tf.TF_NewSessionOptions())
            with _checked() as status:
                tf.TF_GraphImportGraphDef(graph, buffer, importing, status)
            with _checked() as status:
                self._graph, self._session = graph, tf.TF_NewSession(graph, options, status)
        # Not at exit, when a daemon thread may still be running it.
        weakref.finalize(self, _delete, self._session).atexit = False

    def run(self, feeds: Mapping[str, np.ndarray], fetches: Sequence[str]) -> list[np.ndarray]:
        """Both name operations, of which the first output is meant."""
        tf, inputs, outputs = _tf(), (_Handle * len(feeds))(), (_Handle * len(fetches))()
        try:
            for number, array in enumerate(feeds.values()):
                shape = (c_int64 * array.ndim)(*array.shape)
                inputs[number] = tf.TF_AllocateTensor(
                    _CODES[array.dtype], shape, array.ndim, c_size_t(array.nbytes)
                )
                _view(inputs[number])[...] = array
            given = (self._outputs(list(feeds)), inputs, len(inputs))
            wanted = (self._outputs(fetches), outputs, len(outputs))
            with _checked() as status:
                tf.TF_SessionRun(self._session, None, *given, *wanted, None, 0, None, status)
            return [_view(tensor).copy() for tensor in outputs]
        finally:
            for tensor in (*inputs, *outputs):
                tf.TF_DeleteTensor(tensor)

    def _outputs(self, names: Sequence[str]) -> ctypes.Array[_Output]:
        operations = [_tf().TF_GraphOperationByName(self._graph, name.encode()) for name in names]
        if not all(operations):
            raise KeyError(f"The graph lacks one of {names}.")
        return (_Output * len(names))(*(_Output(operation, 0) for operation in operations))


def _view(tensor: _Handle) -> np.ndarray:
    tf = _tf()
    shape = [tf.TF_Dim(tensor, axis) for axis in range(tf.TF_NumDims(tensor))]
    size = tf.TF_TensorByteSize(tensor)
    if size and not tf.TF_TensorData(tensor):
        raise MemoryError
    memory = (ctypes.c_byte * size).from_address(tf.TF_TensorData(tensor)) if size else bytearray()
    return np.frombuffer(memory, _DTYPES[tf.TF_TensorType(tensor)]).reshape(shape)


def _delete(session: _Handle) -> None:
    for end in (_tf().TF_CloseSession, _tf().TF_DeleteSession):
        with _checked() as status:
            end(session, status)
