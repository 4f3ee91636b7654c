"""Times the CUDA kernels beside plain PyTorch. Where PyTorch has several forms, its fastest one counts."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from bridge import Clouds, Ops
from compare import splits_of

Tensor = torch.Tensor
Work = Callable[[], object]
Row = tuple[str, Work, list[Work]]
POINTS = 100_000
CHUNKS = (2048, 8192)


def measure(work: Work) -> tuple[float, float]:
    """The median milliseconds on the wall clock, and the peak megabytes beyond the inputs."""
    work()
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    seconds: list[float] = []
    while len(seconds) < 3 or (sum(seconds) < 0.3 and len(seconds) < 50):
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds) * 1e3, (torch.cuda.max_memory_allocated() - before) / 1e6


def terrain(count: int) -> Tensor:
    """Ten points a square metre of rolling ground, a fifth of them raised like vegetation."""
    xy = torch.rand(count, 2, device="cuda") * (count / 10) ** 0.5
    raised = torch.rand(count, device="cuda") * 8 * (torch.rand(count, device="cuda") < 0.2)
    return torch.column_stack([xy, (xy / 9).sin().sum(1) + raised])


def plain_nearest(xyz: Tensor, k: int, chunk: int) -> object:
    return [torch.cdist(part, xyz).topk(k, largest=False) for part in xyz.split(chunk)]


def plain_ball(xyz: Tensor, k: int, radius: float, chunk: int) -> object:
    tickets = torch.rand(len(xyz), device="cuda")
    return [torch.where(torch.cdist(part, xyz) <= radius, tickets, -1).topk(k) for part in xyz.split(chunk)]


def plain_octants(xyz: Tensor, chunk: int) -> object:
    """Sorts the 32 nearest into octants, which is less than the exact op does."""
    results = []
    for part in xyz.split(chunk):
        distances, indices = torch.cdist(part, xyz).topk(32, largest=False)
        octants = ((xyz[indices] > part[:, None]) * torch.tensor([4, 2, 1], device="cuda")).sum(2)
        inside = octants[:, None] == torch.arange(8, device="cuda")[:, None]
        results.append(indices.gather(1, torch.where(inside, distances[:, None], torch.inf).argmin(2)))
    return results


def plain_grid(xyz: Tensor, cell_size: float) -> object:
    cells = (xyz / cell_size).floor().long() + 2**20
    unique, inverse = (cells[:, 0] << 42 | cells[:, 1] << 21 | cells[:, 2]).unique(return_inverse=True)
    return torch.empty_like(unique).scatter_(0, inverse, torch.arange(len(xyz), device="cuda"))


def plain_farthest(batch: Tensor, count: int) -> object:
    distances = torch.full(batch.shape[:2], torch.inf, device="cuda")
    clouds = torch.arange(len(batch), device="cuda")
    picks = [torch.zeros_like(clouds)]
    for _ in range(count - 1):
        distances = distances.minimum((batch - batch[clouds, picks[-1], None]).square().sum(2))
        picks.append(distances.argmax(1))
    return picks


def point_rows(ops: Ops, points: Clouds) -> Iterator[Row]:
    xyz = points.xyz
    yield (
        "16 nearest neighbours",
        partial(ops.nearest_neighbors, points, points, 16, np.inf),
        [partial(plain_nearest, xyz, 16, chunk) for chunk in CHUNKS],
    )
    yield (
        "ball query, k = 32, 1.5 m",
        partial(ops.ball_query, points, points, 32, 1.5, 0),
        [partial(plain_ball, xyz, 32, 1.5, chunk) for chunk in CHUNKS],
    )
    yield (
        "octant search, 1.5 m",
        partial(ops.octant_search, points, 1.5),
        [partial(plain_octants, xyz, chunk) for chunk in CHUNKS],
    )
    yield "grid sampling, 0.5 m", partial(ops.grid_sample, points, 0.5, 0), [partial(plain_grid, xyz, 0.5)]
    batch = torch.stack([terrain(8192) for _ in range(16)])
    flat = Clouds(batch.flatten(0, 1), splits_of([8192] * 16))
    yield (
        "farthest points, 16 x 8,192 to 1,024",
        partial(ops.farthest_point_sample, flat, splits_of([1024] * 16)),
        [partial(plain_farthest, batch, 1024)],
    )


def with_gradient(
    forward: Callable[[Tensor], Tensor], inputs: list[Tensor], gradient: Tensor, rows: Work
) -> Work:
    return lambda: torch.autograd.grad(forward(rows()), inputs, gradient)


def feature_rows(ops: Ops, points: Clouds, queries: int, k: int, channels: int) -> Iterator[Row]:
    subset = Clouds(points.xyz[:: POINTS // queries].contiguous(), splits_of([queries]))
    table = ops.nearest_neighbors(points, subset, k, np.inf)[0]
    wide = table.long()
    values = torch.randn(POINTS, channels, device="cuda", requires_grad=True)
    query = torch.randn(queries, channels, device="cuda", requires_grad=True)
    gradient = torch.randn_like(query)
    gathers = [
        lambda: values[wide],
        lambda: values.index_select(0, wide.flatten()).view(queries, k, channels),
    ]

    def attend_by_products(keys: Tensor) -> Tensor:
        return ((query[:, None] @ keys.mT / channels**0.5).softmax(2) @ keys)[:, 0]

    def attend_by_sums(keys: Tensor) -> Tensor:
        return (((query[:, None] * keys).sum(2, keepdim=True) / channels**0.5).softmax(1) * keys).sum(1)

    shape = f"{queries:,} x {k} x {channels}"
    yield (
        f"neighbour max, {shape}",
        partial(ops.neighbor_max, values, table, gradient),
        [with_gradient(lambda rows: rows.max(1).values, [values], gradient, rows) for rows in gathers],
    )
    yield (
        f"attention, {shape}",
        partial(ops.neighbor_attention, query, values, table, gradient),
        [
            with_gradient(attend, [query, values], gradient, rows)
            for attend in (attend_by_products, attend_by_sums)
            for rows in gathers
        ],
    )


def report(library: Path) -> None:
    torch.manual_seed(0)
    ops = Ops(library, "cuda")
    points = Clouds(terrain(POINTS), splits_of([POINTS]))
    # Models see points in the order that grid sampling leaves them in.
    points.xyz = points.xyz[ops.grid_sample(points, 1e-3, 0)[2].argsort()]
    rows = [*point_rows(ops, points)]
    for shape in [(POINTS, 16, 64), (POINTS // 4, 64, 128)]:
        rows += feature_rows(ops, points, *shape)
    print("| op | ms | PyTorch ms | speed-up | MB | PyTorch MB |\n|---|--:|--:|--:|--:|--:|")
    for name, ours, theirs in rows:
        (own_ms, own_mb), (peer_ms, peer_mb) = measure(ours), min(map(measure, theirs))
        times = f"{own_ms:.2f} | {peer_ms:.2f} | {peer_ms / own_ms:.1f}x"
        print(f"| {name} | {times} | {own_mb:.0f} | {peer_mb:.0f} |")
