"""The raw ops, gradients included, can be called with any tensor: they refuse it or give a defined result."""

import contextlib

import numpy as np
import pytest
import tensorflow as tf
from scipy.spatial import KDTree

from tfpointseg.ops.self_check import example_calls, run_raw

CALLS = example_calls(40)
REFUSAL = tf.errors.InvalidArgumentError


def tensors(accept=lambda argument, value: True):
    return [
        (name, argument)
        for name, arguments in CALLS.items()
        for argument, value in arguments.items()
        if argument not in ("k", "relu") and accept(argument, value)
    ]


@pytest.fixture
def call(raw_ops):
    return lambda name, **changes: run_raw(raw_ops, name, {**CALLS[name], **changes}, "/CPU:0")


def test_every_registered_op_has_an_example(raw_ops):
    assert {name for name in vars(raw_ops) if name.startswith("Pointseg")} == {
        f"Pointseg{name}" for name in CALLS
    }


@pytest.mark.parametrize(("name", "argument"), tensors())
def test_a_wrong_rank_is_refused_by_name(call, name, argument):
    with pytest.raises(REFUSAL, match=f"{argument} must have shape"):
        call(name, **{argument: np.asarray(CALLS[name][argument])[None]})


@pytest.mark.parametrize(
    ("name", "argument"),
    tensors(lambda argument, _: "gradient" in argument or argument in ("output", "mean")),
)
def test_a_gradient_that_is_short_on_any_axis_is_refused(call, name, argument):
    value = CALLS[name][argument]
    for axis in range(value.ndim):
        with pytest.raises(REFUSAL, match=f"{argument} must have shape"):
            call(name, **{argument: np.delete(value, 0, axis)})


@pytest.mark.parametrize(("name", "argument"), tensors(lambda argument, _: argument == "indices"))
def test_an_index_past_the_end_is_refused(call, name, argument):
    for index in (40, 2**31 - 1):
        indices = CALLS[name][argument].copy()
        indices[-1, -1] = index
        with pytest.raises(REFUSAL, match=f"one is {index}"):
            call(name, indices=indices)


@pytest.mark.parametrize(("name", "argument"), tensors(lambda argument, _: argument == "indices"))
def test_lists_of_the_most_negative_index_give_zeros(call, name, argument):
    results = call(name, indices=np.full_like(CALLS[name][argument], -(2**31)))
    assert not any(result.any() for result in results)


@pytest.mark.parametrize(("name", "argument"), tensors(lambda argument, _: argument.endswith("splits")))
def test_bad_splits_are_refused(call, name, argument):
    end = CALLS[name][argument][-1]
    for splits in ([], [1, 2, 3, end], [0, -5, 3, end], [0, 2**31 - 1, 3, end], [0, 2, 3, 2**31 - 1]):
        with pytest.raises(REFUSAL, match=argument):
            call(name, **{argument: np.array(splits, np.int32)})


@pytest.mark.parametrize(("name", "argument"), tensors(lambda _, value: value.dtype == np.float32))
def test_random_bits_as_floats_leave_indices_in_range(call, name, argument):
    rng = np.random.default_rng(1)
    shape = CALLS[name][argument].shape
    noise = rng.integers(2**32, size=shape, dtype=np.uint32).view(np.float32)
    for value in (noise, np.full(shape, np.nan, np.float32), np.full(shape, -np.inf, np.float32)):
        # Only a scalar, which is a radius or a cell size, may be refused.
        with contextlib.nullcontext() if shape else contextlib.suppress(REFUSAL):
            for result in call(name, **{argument: value}):
                assert result.dtype == np.float32 or np.all((result >= -1) & (result <= 40))


def test_a_k_past_the_limit_is_refused(call):
    with pytest.raises(REFUSAL, match="k may be at most 1024"):
        call("NearestNeighbors", k=1025)


def test_a_large_cloud_with_piles_clumps_and_strays_gets_exact_neighbours(call):
    rng = np.random.default_rng(2)
    clumps = [rng.normal(scale=10.0**power, size=(8000, 3)) for power in range(-6, 4, 2)]
    strays = rng.normal(size=(20, 3)) * 1e12
    points = rng.permutation(np.concatenate([*clumps, strays, np.ones((5000, 3))])).astype(np.float32)
    splits = np.array([0, len(points)], np.int32)
    indices, squared = call(
        "NearestNeighbors",
        points=points,
        row_splits=splits,
        queries=points,
        query_splits=splits,
        radius=np.inf,
    )
    np.testing.assert_allclose(np.sqrt(squared), KDTree(points).query(points, k=16)[0], rtol=1e-5)
    pile = np.flatnonzero((points == 1).all(axis=1))
    assert (indices[pile] == pile[:16]).all()
