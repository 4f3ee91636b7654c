"""Importing leaves the process as it was, and only the commands quieten TensorFlow."""

import os
import subprocess
import sys

import pytest

import tfpointseg

UNCHANGED = """
import os, sys

def state():
    return dict(os.environ), list(sys.meta_path), os.fstat(2), sys.stderr

before = state()
import tfpointseg, tfpointseg.cli.main
assert state() == before
assert "tensorflow" not in sys.modules
"""
ALL_REGISTERED = """
import importlib, pkgutil, keras, tfpointseg

registered = set(keras.saving.get_custom_objects())
for package in ("layers", "models", "training"):
    path = importlib.import_module(f"tfpointseg.{package}").__path__
    for module in pkgutil.walk_packages(path, f"tfpointseg.{package}."):
        importlib.import_module(module.name)
assert "tfpointseg>SiteNet" in registered and registered == set(keras.saving.get_custom_objects())
"""
TUNED = """
import sys
from tfpointseg.cli import process

usual = sys.getswitchinterval()
process.tune()
process.tune_for_labelling()
import tfpointseg.inference.prediction
assert sys.getswitchinterval() == usual
import keras, tfpointseg.viz.picture
assert sys.getswitchinterval() < usual
assert not [name for name in sys.modules if name.startswith("scipy.signal.")]
"""
MISMATCHED_DRIVER = """
extern "C" int cuInit(unsigned) { return 803; }
extern "C" int cuGetErrorName(int, const char** name) { *name = "CUDA_ERROR_DRIVER_MISMATCH"; return 0; }
extern "C" int cuGetErrorString(int, const char** text) { *text = "mismatch"; return 0; }
"""


def python(*arguments, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("TF_CPP", "CUDA"))}
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, env=inherited | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


def test_the_import_changes_nothing():
    python("-c", UNCHANGED)


def test_dir_lists_the_api_and_nothing_else():
    names = set(dir(tfpointseg))
    assert {"Records", "Segmenter", "export", "layers", "models", "train"} <= names
    assert not names & {"importlib", "sys", "Any"}
    assert all(getattr(tfpointseg, name) for name in names)


@pytest.mark.slow
def test_after_keras_the_import_registers_every_saved_class():
    assert "I0000" in python("-c", ALL_REGISTERED).stderr  # TensorFlow's own notes are left alone.


@pytest.mark.slow
def test_a_command_takes_short_turns_only_for_keras_and_skips_its_unused_imports():
    python("-c", TUNED)


@pytest.mark.slow
def test_commands_say_why_a_gpu_does_not_load_and_nothing_else(town_run, town_dataset, tmp_path):
    compiler = ["g++", "-xc++", "-shared", "-fPIC", "-o", tmp_path / "libcuda.so.1", "-"]
    subprocess.run(compiler, input=MISMATCHED_DRIVER, text=True, check=True)
    driver = {"LD_LIBRARY_PATH": str(tmp_path)}
    predict = ["predict", town_run, town_dataset.parent / "val", "--output", tmp_path / "out"]

    lines = python("-m", "tfpointseg", *predict, **driver).stderr.splitlines()
    [complaint] = [line for line in lines if "assuming metres" not in line]
    assert "CUDA_ERROR_DRIVER_MISMATCH" in complaint
    assert "CUDA_ERROR_DRIVER_MISMATCH" in python("-m", "tfpointseg", "doctor", **driver).stdout
