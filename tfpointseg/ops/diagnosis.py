"""What `tfpointseg doctor` reports: versions, devices and the kernels in use."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator

import keras
import tensorflow as tf

import tfpointseg
from tfpointseg.cores import usable_cores
from tfpointseg.ops import library, self_check
from tfpointseg.ops.dispatch import stock_requested
from tfpointseg.quiet import gpu_expected

_LIST_GPUS = "import tensorflow as tf; tf.config.list_physical_devices('GPU')"
# A library that is missing is only a note, where other causes are warnings and errors.
_CAUSE = re.compile(r"^(?:[WEF]\d{4} [^\]]*\] |.*\] (?=Could not load dynamic))(.+)", re.MULTILINE)


def findings() -> Iterator[tuple[str, str]]:
    """Yields topics and facts. A GPU whose results differ from the CPU's raises a `UserError`."""
    yield "tfpointseg", tfpointseg.__version__
    yield "Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}"
    yield "TensorFlow", tf.__version__
    yield "Keras", f"{keras.__version__} ({keras.backend.backend()} backend)"
    yield "CPU", f"{usable_cores()} cores"
    gpus = tf.config.list_physical_devices("GPU")
    yield "GPUs", ", ".join(map(_describe, gpus)) or "none that TensorFlow sees"
    if not gpus and gpu_expected():
        yield from (("why", cause) for cause in _why_no_gpu())
    if problem := library.problem():
        yield "active ops", f"stock TensorFlow, which is slower. {problem}"
        return
    built = library.load()
    yield "active ops", "stock TensorFlow, as TFPOINTSEG_OPS asks" if stock_requested() else "native"
    yield "CPU kernels", built.instruction_set
    if not built.gpu_architectures:
        yield "CUDA kernels", f"not built; {library.ADD_CUDA}" if gpus else "not built"
        return
    yield "CUDA kernels", f"{built.gpu_architectures} and PTX"
    for gpu in tf.config.list_logical_devices("GPU"):
        self_check.require_agreement(built.raw_ops, gpu.name, self_check.THOROUGH_POINTS)
        yield gpu.name.removeprefix("/device:"), "every op and gradient gives the CPU's result"


def _why_no_gpu() -> list[str]:
    """TensorFlow's own words. It names a missing library only in a process that starts with verbose logs."""
    verbose = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_MAX_VLOG_LEVEL": "1"}
    log = subprocess.run(
        [sys.executable, "-P", "-c", _LIST_GPUS], env=verbose, capture_output=True, errors="replace"
    ).stderr
    return list(dict.fromkeys(cause.partition("; LD_LIBRARY_PATH")[0] for cause in _CAUSE.findall(log)))


def _describe(gpu: tf.config.PhysicalDevice) -> str:
    details = tf.config.experimental.get_device_details(gpu)
    architecture = "".join(map(str, details.get("compute_capability", "?")))
    return f"{details.get('device_name', gpu.name)} (sm_{architecture})"
