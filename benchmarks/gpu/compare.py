"""Compares every CUDA kernel with the CPU's on random, tied, ragged, tiny and hostile inputs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from bridge import Clouds, Ops

Case = tuple[str, tuple[Any, ...]]
EXACT = {"grid_sample", "nearest_neighbors", "ball_query", "octant_search", "farthest_point_sample"}


def splits_of(sizes: Any) -> np.ndarray:
    return np.cumsum([0, *sizes]).astype(np.int32)


def clouds(rng: np.random.Generator, kind: str, sizes: Any) -> Clouds:
    count = int(sum(sizes))
    xyz = rng.uniform(-4, 4, (count, 3)).astype(np.float32)
    if kind == "tied":
        xyz = np.round(xyz * np.float32([1, 2, 0.2]))
    if kind == "hostile":
        xyz[rng.random(count) < 0.3] = 1
        odd = rng.random(xyz.shape) < 0.03
        xyz[odd] = rng.choice([np.nan, np.inf, -np.inf, 3e38, -3e38, 1e7, -0.0], odd.sum())
    return Clouds(torch.from_numpy(xyz), splits_of(sizes))


def point_cases(rng: np.random.Generator, large: bool) -> Iterator[Case]:
    batches = [[], [0], [1], [2, 0, 31, 32, 33], [1100, 3, 0, 500], rng.integers(0, 4, 600)]
    for sizes in batches + ([[40_000], [33_000, 1, 7_000], [1_100_000]] if large else []):
        huge = sum(sizes) > 100_000
        for kind in ["random"] if huge else ["random", "tied", "hostile"]:
            points = clouds(rng, kind, sizes)
            queries = clouds(rng, kind, rng.integers(0, 2000 if sum(sizes) > 10_000 else 9, len(sizes)))
            seed = int(rng.integers(2**32))
            radius = 0.1 if huge else 1.0
            yield "grid_sample", (points, 0.5, seed)
            yield "nearest_neighbors", (points, points, 16, radius)
            yield "ball_query", (points, points, 33, radius, seed)
            yield "octant_search", (points, radius)
            wanted = [min(size + 2, 1500 if large else 40) for size in sizes]
            yield "farthest_point_sample", (points, splits_of(wanted))
            for k, reach in [(1, np.inf), (70, np.inf)] + (
                [(3, 0.0), (32, 2.0), (1024, 3.0)] if large else []
            ):
                yield "nearest_neighbors", (points, queries, k, reach)
                if not huge:
                    yield "ball_query", (points, queries, k, reach, seed)
            if large:
                yield "octant_search", (points, np.inf)
                yield "grid_sample", (points, 1e-6, seed)


def feature_cases(rng: np.random.Generator, large: bool) -> Iterator[Case]:
    def normal(*shape: int) -> torch.Tensor:
        return torch.from_numpy(rng.standard_normal(shape, np.float32))

    shapes = [
        (0, 0, 4, 8),
        (0, 3, 2, 5),
        (5, 0, 2, 5),
        (5, 3, 0, 4),
        (5, 3, 2, 0),
        (1, 1, 1, 1),
        (70, 50, 3, 3),
    ]
    shapes += [(300, 200, 16, 64), (90, 40, 70, 35)] + (
        [(30_000, 20_000, 16, 96), (900, 700, 64, 516)] if large else []
    )
    for n, m, k, c in shapes:
        table = torch.from_numpy(rng.integers(-1 - n // 4, n, (m, k), np.int32))
        table[::7] = -1
        yield "group", (normal(n, c), table, normal(m, k, c))
        yield "weighted_group", (normal(n, c), table, normal(m, k), normal(m, c))
        yield "neighbor_attention", (normal(m, c), normal(n, c), table, normal(m, c))
        yield "neighbor_moments", (normal(n, 3), normal(m, 3), table)
        yield "channel_moments", (normal(n, c) + 1000, normal(c), normal(c) * n**0.5)
        tied = normal(n, c).round()
        for values in (normal(n, c), tied, tied.log()):
            yield "neighbor_max", (values, table, normal(m, c))
        for relu in (False, True):
            yield "scale_shift", (normal(n, c), normal(c), normal(c), relu, normal(n, c))


def to_gpu(argument: Any) -> Any:
    if isinstance(argument, Clouds):
        return Clouds(argument.xyz.cuda(), argument.splits)
    return argument.cuda() if isinstance(argument, torch.Tensor) else argument


def mismatch(name: str, actual: list[torch.Tensor], expected: list[torch.Tensor]) -> str:
    # Sums differ in their order. The 30,000-term ones of scale_shift's gradient differ most.
    relative, absolute = (0, 0) if name in EXACT else (1e-4, 1e-3 if name == "scale_shift" else 1e-4)
    try:
        torch.testing.assert_close(actual, expected, rtol=relative, atol=absolute, equal_nan=True)
    except AssertionError as error:
        return " ".join(str(error).split())
    return ""


def compare(library: Path, large: bool) -> bool:
    """Whether all agree. The small form leaves fresh memory unwritten, for the sanitizer to watch."""
    cpu, gpu = Ops(library, "cpu", poison=True), Ops(library, "cuda", poison=large)
    rng = np.random.default_rng(0)
    cases = [*point_cases(rng, large), *feature_cases(rng, large)]
    agreeing = 0
    # A stream of its own, so that a launch on the default stream would race and show.
    with torch.cuda.stream(torch.cuda.Stream()):
        for number, (name, arguments) in enumerate(cases):
            actual = [result.cpu() for result in getattr(gpu, name)(*map(to_gpu, arguments))]
            if problem := mismatch(name, actual, getattr(cpu, name)(*arguments)):
                print(f"case {number}, {name}: {problem}")
            agreeing += not problem
    kernels = gpu.library.pointseg_op_count()
    print(
        f"{agreeing} of {len(cases)} cases agree with the CPU, covering {len(gpu.names_run)} of {kernels} ops"
    )
    return agreeing == len(cases) and len(gpu.names_run) == kernels
