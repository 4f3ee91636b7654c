"""Keeps each saved model's traced graph in the user's cache, so that later processes start without Keras.

Graphs are made here and never read from a run folder, since a graph can write files. They may be deleted.
"""

import hashlib
import importlib.metadata
import os
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from tfpointseg.atomic import atomic_path
from tfpointseg.errors import FileError
from tfpointseg.inference.c_session import Session, library_path
from tfpointseg.model_file import ModelFile
from tfpointseg.quiet import gpu_expected

OUTPUTS = ("classes", "confidence", "probabilities")
KEPT = 16
_PACKAGE = Path(__file__).parents[1]


def can_run() -> bool:
    """A GPU, the stock ops, and whatever a program has told TensorFlow all need its Python side."""
    plain = (os.environ.get("TFPOINTSEG_OPS") or "native") == "native" and "tensorflow" not in sys.modules
    return plain and not gpu_expected() and library_path() is not None


def session_of(file: ModelFile) -> Session | None:
    """None if the compiled ops do not load."""
    path = _folder() / f"{_key(file)}.zip"
    if not (stored := _read(path)):
        from tfpointseg.inference.window_graph import frozen_graph
        from tfpointseg.ops import library

        if library.problem():
            return None
        stored = frozen_graph(file.load(), OUTPUTS), library.PATH.name
        # A home that is read-only or full only costs the next start its time.
        with suppress(OSError, FileError):
            _write(path, *stored)
    graph, op_library = stored
    return Session(graph, _PACKAGE / "ops" / op_library)


def _folder() -> Path:
    return Path(os.environ.get("TFPOINTSEG_CACHE") or platformdirs.user_cache_path("tfpointseg"), "graphs")


def _key(file: ModelFile) -> str:
    """Changes with the model, and with any code that traced it."""
    libraries = [library_path(), *sorted(_PACKAGE.glob("ops/*.so"))]
    builds = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in libraries if path]
    digest = hashlib.sha256(repr((file.fingerprint, builds, importlib.metadata.version("keras"))).encode())
    for source in sorted(_PACKAGE.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def _read(path: Path) -> tuple[bytes, str] | None:
    """The graph and the name of its op library, unless they are missing, damaged or someone else's."""
    with suppress(OSError, KeyError, zipfile.BadZipFile), path.open("rb") as stream:
        if os.fstat(stream.fileno()).st_uid == os.getuid():
            with suppress(OSError):
                os.utime(path)
            archive = zipfile.ZipFile(stream)
            return archive.read("graph.pb"), archive.read("op_library").decode()
    return None


def _write(path: Path, graph: bytes, op_library: str) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)  # A graph holds the weights, which may be private.
    with atomic_path(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr("graph.pb", graph)
        archive.writestr("op_library", op_library)
    for unused in sorted(path.parent.glob(f"{'[0-9a-f]' * 64}.zip"), key=os.path.getmtime)[:-KEPT]:
        unused.unlink()
