"""Hides TensorFlow's start-up messages. `TF_CPP_MIN_LOG_LEVEL=0` shows them."""

import importlib.machinery
import os
import sys
from collections.abc import Sequence
from types import ModuleType


class _QuietLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        # The C++ libraries write straight to the descriptor, before they read any log level.
        saved, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
        os.dup2(sink, 2)
        try:
            super().exec_module(module)
        finally:
            os.dup2(saved, 2)
            os.close(saved)
            os.close(sink)


class _QuietFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == "tensorflow" else None
        if spec and spec.origin:
            spec.loader = _QuietLoader(name, spec.origin)
        return spec


def silence_tensorflow_import() -> None:
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "0":
        sys.meta_path.insert(0, _QuietFinder())
