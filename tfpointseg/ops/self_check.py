"""Compares the compiled kernels on a device with the same kernels on the CPU."""

from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any

import numpy as np
import tensorflow as tf

from tfpointseg.errors import UserError

QUICK_POINTS = 300
THOROUGH_POINTS = 20_000


def example_calls(points: int) -> dict[str, dict[str, Any]]:
    """Valid arguments for every raw op, with ties, padding, an empty cloud and a non-finite point."""
    rng = np.random.default_rng(0)
    n, m, k, c = points, points // 2, 16, 40

    def normal(*shape: int) -> np.ndarray:
        return rng.standard_normal(shape, np.float32)

    xyz = np.round(normal(n, 3) * 20) / 10
    xyz[1] = np.nan
    clouds = {"points": xyz, "row_splits": np.array([0, n // 3, n // 3, n], np.int32)}
    query_splits = np.array([0, m // 2, m // 2 + 1, m], np.int32)
    radius, seed = np.float32(1.5), np.int64(7)
    search = {**clouds, "queries": normal(m, 3), "query_splits": query_splits, "radius": radius, "k": k}

    values, indices = np.round(normal(n, c) * 4) / 4, rng.integers(-n // 8, n, (m, k), np.int32)
    lists = {"values": values, "indices": indices}
    weighted = {**lists, "weights": normal(m, k)}
    maxima = np.where(indices[..., None] < 0, -np.inf, values[indices]).max(axis=1)
    attention = {"queries": normal(m, c), "keys": values, "indices": indices}
    affine = {"values": values, "scale": normal(c), "shift": normal(c), "relu": True}
    to_moments = {"mean_gradient": normal(c) * n, "variance_gradient": normal(c) * n}
    return {
        "GridSample": {**clouds, "cell_size": np.float32(0.7), "seed": seed},
        "NearestNeighbors": search,
        "BallQuery": {**search, "seed": seed},
        "OctantSearch": {**clouds, "radius": radius},
        "FarthestPointSample": {**clouds, "sample_splits": query_splits},
        "Group": lists,
        "GroupGrad": {**lists, "gradient": normal(m, k, c)},
        "WeightedGroup": weighted,
        "WeightedGroupGrad": {**weighted, "gradient": normal(m, c)},
        "NeighborMax": lists,
        "NeighborMaxGrad": {**lists, "output": maxima, "gradient": normal(m, c)},
        "NeighborAttention": attention,
        "NeighborAttentionGrad": {**attention, "output": normal(m, c), "gradient": normal(m, c)},
        "NeighborMoments": {"points": normal(n, 3), "queries": normal(m, 3), "indices": indices},
        "ChannelMoments": {"values": values},
        "ChannelMomentsGrad": {"values": values, "mean": normal(c), **to_moments},
        "ScaleShift": affine,
        "ScaleShiftGrad": {**affine, "gradient": normal(n, c)},
    }


def run_raw(raw_ops: ModuleType, name: str, arguments: dict[str, Any], device: str) -> list[np.ndarray]:
    with tf.device(device):
        return [
            result.numpy() for result in tf.nest.flatten(getattr(raw_ops, f"Pointseg{name}")(**arguments))
        ]


def agree(actual: np.ndarray, expected: np.ndarray) -> bool:
    """Indices must be equal. Sums may differ by the order of their terms."""
    if actual.shape != expected.shape or expected.dtype != np.float32:
        return np.array_equal(actual, expected)
    return np.allclose(actual, expected, rtol=1e-3, atol=1e-3)


def require_agreement(raw_ops: ModuleType, device: str, points: int) -> None:
    """Raises a `UserError` unless every op gives the CPU's result on the device."""
    # A new thread runs eagerly, outside any graph, tape or strategy that the caller is in.
    with ThreadPoolExecutor(1) as thread:
        problem = thread.submit(_find_problem, raw_ops, device, points).result()
    if problem:
        raise UserError(
            f"tfpointseg's kernels fail their check on {device}: {problem}. Reinstall tfpointseg with an "
            "nvcc that suits this GPU and its driver, or set TFPOINTSEG_OPS=stock to use stock ops."
        )


def _find_problem(raw_ops: ModuleType, device: str, points: int) -> str:
    wrong = []
    for name, arguments in example_calls(points).items():
        try:
            actual = run_raw(raw_ops, name, arguments, device)
        except tf.errors.OpError as error:
            return f"{name} stopped with: {error.message}"
        if not all(map(agree, actual, run_raw(raw_ops, name, arguments, "/CPU:0"))):
            wrong.append(name)
    return f"the results of {', '.join(wrong)} differ from the CPU's" if wrong else ""
