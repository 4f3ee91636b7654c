"""Runs the op tests on the source of the CUDA kernels, in an emulator of warps, so that CI covers them."""

import shlex

import pytest

from tests.native.processes import BUILD, ROOT, python

EMULATOR = ROOT / "tests/native/emulator"


@pytest.mark.slow
def test_the_cuda_kernels_pass_the_op_tests_in_emulation(checkout):
    sources = checkout / "custom_ops/geometry"
    (sources / "cpu.cc").write_text('#include "as_cpu.cc"\n#include "emulator.cc"\n')
    (sources / "cpu/kernels.cc").write_text("")
    # Control-flow protection forbids the jumps between the stacks of emulated threads.
    compiler = shlex.join(["g++", f"-I{EMULATOR}", "-w", "-fno-strict-aliasing", "-fcf-protection=none"])
    python(*BUILD, folder=checkout, CXX=compiler, TFPOINTSEG_CUDA="0")
    assert "emulated CUDA" in python("-m", "tfpointseg", "doctor", folder=checkout).stdout

    # A GPU takes an index past the end as padding, where the test expects the CPU's refusal.
    selection = "native and not past_the_end"
    run = python("-m", "pytest", "-q", "tests/ops", "-k", selection, folder=checkout, CUDA_VISIBLE_DEVICES="")
    assert " passed" in run.stdout and "skipped" not in run.stdout
