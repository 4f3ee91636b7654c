"""Models small enough to trace in a few seconds, and ways to stop their training."""

import itertools
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import pytest

from tfpointseg.training.config import Recipe, TrainingConfig
from tfpointseg.training.reporter import Reporter

WINDOW = {"extent": 64, "margin": 12, "points": 400}
ONE_LEVEL = {"stem": 8, "ratios": [0.25], "radii": [3], "neighbors": 8, "up_widths": [[8]]}
POINTNET2 = {**ONE_LEVEL, "down_widths": [[8, 12]]}
OPTIONS = {
    "sitenet": {"widths": [8, 12], "depths": [1, 1], "neighbors": 8, "point_width": 8, "context_width": 4},
    "gridnet": {"widths": [8, 12], "depths": [1, 1], "neighbors": 8},
    "pointnet2": POINTNET2,
    "pointsift": {**POINTNET2, "module_radii": [3], "down_depths": [1], "up_depths": [0]},
    "adconvnet_sagc": {**ONE_LEVEL, "widths": [16], "hidden_offset_levels": 1},
}


def options(name="gridnet"):
    return {"window": WINDOW, **OPTIONS.get(name, {})}


def config(**recipe):
    return TrainingConfig(model="gridnet", options=options(), recipe=Recipe(**{"batch_size": 4, **recipe}))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def seconds_per_step(seconds):
    clock = SimpleNamespace(monotonic=itertools.count(1000, seconds).__next__)
    return mock.patch("tfpointseg.training.schedule.time", clock)


@contextmanager
def after_each_step(action):
    """Calls `action(steps done, model)` once a step's checkpoint, if it has one, is written."""
    report = Reporter.on_train_batch_end

    def act(self, batch, logs):
        report(self, batch, logs)
        action(self.schedule.position.steps, self.model)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Reporter, "on_train_batch_end", act)
        yield


@contextmanager
def interrupted_after(last_step):
    def interrupt(step, model):
        if step == last_step:
            raise KeyboardInterrupt

    with after_each_step(interrupt), pytest.raises(KeyboardInterrupt):
        yield
