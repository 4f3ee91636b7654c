"""setup.py, run on a copy of the sources."""

import json
import shutil
import subprocess

import pytest

from tests.native.processes import BUILD, python
from tfpointseg.ops.self_check import example_calls

pytestmark = pytest.mark.slow

DESCRIBE = """
import json
from tensorflow.python.framework import kernels
from tfpointseg import ops
from tfpointseg.ops import library, self_check

built = library.load()
registered = {
    name: {kernel.device_type: sorted(kernel.host_memory_arg)
           for kernel in kernels.get_registered_kernels_for_op("Pointseg" + name).kernel}
    for name in self_check.example_calls(10)
}
result = ops.neighbor_max([[1.0], [2.0]], [[0, 1]]).numpy().item()
print(json.dumps([str(library.PATH), built.gpu_architectures, registered, result]))
"""


def libraries(checkout):
    return list(checkout.glob("tfpointseg/ops/*.so"))


def test_without_a_compiler_the_build_goes_on_and_says_so(checkout):
    run = python(*BUILD, folder=checkout, CXX="no-such-compiler")
    assert "no-such-compiler is missing" in run.stderr
    assert libraries(checkout) == []


def test_a_mistyped_option_is_refused(checkout):
    run = python(*BUILD, folder=checkout, check=False, TFPOINTSEG_CUDA="yes")
    assert run.returncode != 0 and "set it to 0 or 1" in run.stderr


def test_a_rebuild_compiles_only_what_changed_and_a_compile_error_fails_it(checkout):
    assert "for the CPU only" in python(*BUILD, folder=checkout, TFPOINTSEG_CUDA="0").stdout
    [library] = libraries(checkout)
    built = library.read_bytes()
    with (checkout / "custom_ops/kernels/call.h").open("a") as header:
        header.write('#include "no_such_header.h"\n')
    run = python(*BUILD, folder=checkout, check=False, TFPOINTSEG_CUDA="0")
    assert [line for line in run.stdout.splitlines() if line.startswith("compiling")] == [
        "compiling registry"
    ]
    assert run.returncode != 0 and "no_such_header.h" in run.stderr
    assert library.read_bytes() == built


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_a_cuda_build_registers_every_op_keeps_its_runtime_private_and_runs_without_a_gpu(checkout):
    assert "and CUDA (sm_75 sm_80 sm_90" in python(*BUILD, folder=checkout).stdout
    [library] = libraries(checkout)
    symbols = subprocess.run(["nm", "-D", library], check=True, capture_output=True, text=True).stdout
    assert [line for line in symbols.splitlines() if "cuda" in line.lower()] == []

    output = python("-c", DESCRIBE, folder=checkout, CUDA_VISIBLE_DEVICES="").stdout
    path, architectures, registered, result = json.loads(output)
    assert (path, result) == (str(library), 2)
    assert "sm_90" in architectures
    for name, arguments in example_calls(10).items():
        # The host reads exactly the splits and the scalars, and writes grid sampling's splits.
        on_host = {
            key for key in arguments if key.endswith("splits") or key in ("cell_size", "radius", "seed")
        }
        on_host |= {"sample_splits"} if name == "GridSample" else set()
        assert registered[name] == {"CPU": [], "GPU": sorted(on_host)}, name
