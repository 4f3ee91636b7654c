"""Hides the notes that TensorFlow prints as it starts. For commands only, since it changes the process."""

import ctypes
import importlib.machinery
import os
import re
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

_NOTE = re.compile(rb"I\d{4} \d\d:\d\d:|WARNING: All log messages before absl::InitializeLog")


def gpu_expected() -> bool:
    """Whether this machine has an NVIDIA card or driver, and the user has not hidden its GPUs."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return Path("/dev/nvidiactl").exists()
    return True


def silence_tensorflow_import() -> None:
    """`TF_CPP_MIN_LOG_LEVEL=0` turns this off."""
    # Warnings and errors say why a GPU does not load. Without a GPU, they only complain of its absence.
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1" if gpu_expected() else "3") != "0":
        sys.meta_path.insert(0, _QuietFinder())


@contextmanager
def loading_tensorflow() -> Iterator[None]:
    """Hides the notes of a block that loads its libraries, if a command has asked for silence."""
    if not any(isinstance(finder, _QuietFinder) for finder in sys.meta_path):
        yield
        return
    # They write straight to the descriptor, before they read any log level.
    saved, (source, sink) = os.dup(2), os.pipe()
    relay = threading.Thread(target=_relay, args=(source, os.dup(2)), daemon=True)
    relay.start()
    os.dup2(sink, 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(sink)
        relay.join(timeout=1)  # A process that was started meanwhile keeps the pipe open.


class _QuietFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == "tensorflow" else None
        if spec and spec.origin:
            spec.loader = _QuietLoader(name, spec.origin)
        return spec


class _QuietLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        with loading_tensorflow():
            super().exec_module(module)


def _relay(source: int, target: int) -> None:
    with open(source, "rb") as lines, open(target, "wb", buffering=0) as stderr:
        stderr.writelines(line for line in lines if not _NOTE.match(line))
