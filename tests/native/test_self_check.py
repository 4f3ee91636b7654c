"""The comparison that guards the first use of a GPU. A second name for the CPU stands in for one."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import tensorflow as tf
from typer import Typer
from typer.testing import CliRunner

from tests.training.processes import cluster
from tfpointseg import ops
from tfpointseg.cli.doctor import doctor
from tfpointseg.errors import UserError
from tfpointseg.ops import library, native, self_check

STAND_IN = "/device:CPU:0"


@pytest.fixture
def pretend(raw_ops, monkeypatch):
    """Makes a GPU appear, with a build for `architectures`, whose results of one op pass through `spoil`."""

    def pretend(architectures="sm_90", spoiled="", spoil=None):
        built, run_raw = replace(library.load(), gpu_architectures=architectures), self_check.run_raw

        def run(raw_ops, name, arguments, device):
            results = run_raw(raw_ops, name, arguments, device)
            return [*results[:-1], spoil(results[-1])] if (name, device) == (spoiled, STAND_IN) else results

        monkeypatch.setattr(library, "load", lambda: built)
        monkeypatch.setattr(self_check, "run_raw", run)
        for listing in ("get_visible_devices", "list_logical_devices"):
            monkeypatch.setattr(tf.config, listing, lambda kind: [SimpleNamespace(name=STAND_IN)])
        native._raw.cache_clear()

    yield pretend
    native._raw.cache_clear()


def first_use():
    return tf.function(ops.neighbor_max)(tf.constant([[1.0], [2.0]]), tf.constant([[0, 1]])).numpy().item()


def run_doctor():
    app = Typer()
    app.command()(doctor)
    return CliRunner().invoke(app)


def test_a_gpu_that_agrees_is_checked_from_inside_a_trace_and_used(pretend):
    checked = []
    pretend(spoiled="ScaleShiftGrad", spoil=lambda result: checked.append(1) or result)
    assert [first_use(), first_use()] == [2, 2]
    assert checked == [1]


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("BallQuery", lambda indices: indices[:, ::-1]),
        ("GridSample", lambda cells: cells[:-1]),
        ("NeighborAttentionGrad", lambda gradient: gradient * 1.01),
    ],
)
def test_a_mismatch_stops_the_first_use_and_names_the_op(pretend, name, spoil):
    pretend(spoiled=name, spoil=spoil)
    with pytest.raises(UserError, match=f"results of {name} differ.*TFPOINTSEG_OPS=stock"):
        ops.channel_moments([[1.0]])


def test_a_cuda_error_is_reported_with_its_text(pretend):
    def fail(_):
        raise tf.errors.InternalError(None, None, "driver version is insufficient")

    pretend(spoiled="Group", spoil=fail)
    with pytest.raises(UserError, match="Group stopped with: driver version is insufficient"):
        ops.channel_moments([[1.0]])


def test_a_gpu_without_cuda_kernels_gets_a_warning(pretend, monkeypatch):
    warnings = []
    monkeypatch.setattr(
        native.logging.getLogger(native.__name__), "warning", lambda *parts: warnings.append(parts)
    )
    pretend(architectures="")
    assert first_use() == 2
    assert len(warnings) == 1 and "nvcc" in str(warnings)


def test_doctor_names_versions_and_kernels(raw_ops):
    result = run_doctor()
    assert result.exit_code == 0
    for fact in (tf.__version__, "active ops    native", library.load().instruction_set):
        assert fact in result.output


def test_doctor_passes_a_good_gpu(pretend):
    pretend()
    assert "gives the CPU's result" in run_doctor().output


def test_doctor_fails_on_a_bad_gpu(pretend):
    pretend(spoiled="OctantSearch", spoil=lambda indices: indices + 1)
    result = run_doctor()
    assert result.exit_code != 0 and "OctantSearch" in str(result.exception)


@pytest.mark.parametrize(
    ("file_name", "cause"),
    [("libpointseg-tf2.1.so", "found only libpointseg-tf2.1.so"), ("", "does not load")],
)
def test_doctor_says_why_a_library_is_unusable(monkeypatch, tmp_path, file_name, cause):
    (tmp_path / (file_name or library.PATH.name)).write_text("not a library")
    monkeypatch.setattr(library, "PATH", tmp_path / library.PATH.name)
    monkeypatch.setattr(library, "load", library.load.__wrapped__)
    output = run_doctor().output
    assert "stock TensorFlow" in output and cause in output and "reinstall" in output


OWN_DEVICES = """
import tensorflow as tf
from tfpointseg.ops.native import own_devices

with tf.distribute.MultiWorkerMirroredStrategy().scope():
    assert len(tf.config.list_logical_devices("CPU")) == 2
    print("own:", *own_devices("CPU"))
    tf.distribute.get_strategy().reduce("SUM", tf.distribute.get_strategy().run(lambda: tf.ones([])), None)
"""


@pytest.mark.slow
def test_a_worker_checks_only_its_own_devices(tmp_path, monkeypatch):
    (tmp_path / "own_devices.py").write_text(OWN_DEVICES)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with cluster([["own_devices"]] * 2, tmp_path) as workers:
        for task, worker in enumerate(workers):
            worker.succeed()
            assert f"own: /job:worker/replica:0/task:{task}/device:CPU:0\n" in worker.output
