"""Where rays meet solids and the terrain."""

from collections.abc import Iterator

import numpy as np

from tfpointseg.simulation import world as shapes
from tfpointseg.simulation.sweeps import Sweep
from tfpointseg.simulation.world import World

# A shape is the part of the cube [-1, 1]³ where a x² + b y² + c z² + d z <= 1, or that lies under a roof.
_QUADRICS = {
    shapes.CYLINDER: (1, 1, 0, 0),
    shapes.ELLIPSOID: (1, 1, 1, 0),
    shapes.SPIRE: (2, 2, 0, 1),
    shapes.ROUNDED: (0.46, 0.46, 0.46, 0),
    shapes.CABIN: (0.9, 0.4, 0.8, 0),
    shapes.WHEEL: (1, 0, 1, 0),
    shapes.BARREL: (0, 1, 1, 0),
}
_CORNERS = np.array(np.meshgrid(*[(-1, 1)] * 3), np.float32).reshape(3, 8)
_PAIRS_AT_ONCE = 20_000  # So that they stay in the processor's cache.


def crossings(solids: np.ndarray, sweep: Sweep) -> Iterator[tuple[np.ndarray, ...]]:
    """Yields batches of a ray, a solid, the ranges in and out, and the entry's distance from its sides."""
    half = solids[3:6] / 2
    (cos, level), (sin, rise) = np.cos(solids[6:8]), np.sin(solids[6:8])
    forward, up = [cos * level, sin * level, rise], [-cos * rise, -sin * rise, level]
    axes = np.array([forward, [-sin, cos, 0 * cos], up])
    corners = solids[:3, None] + _CORNERS.T @ (axes * half[:, None]).transpose(1, 0, 2)
    (line, last_line), (step, last_step) = (
        np.clip(np.ceil([at.min(axis=0) - 0.51, at.max(axis=0) + 0.51]), 0, count).astype(int)
        for at, count in zip(sweep.span(corners), sweep.shape, strict=True)
    )
    frames = np.concatenate([solids[:3], (axes / half[:, None]).reshape(9, -1)])
    for shape in np.unique(solids[8]):
        chosen = np.flatnonzero((solids[8] == shape) & (last_step > step))
        lines = (last_line - line)[chosen]
        owners, offsets = np.repeat(chosen, lines), _runs(line[chosen], lines) * sweep.shape[1]
        first, last = offsets + step[owners], offsets + last_step[owners]
        if sweep.starts is not None:
            first, last = sweep.starts[first], sweep.starts[last]
        cuts = np.flatnonzero(np.diff(np.cumsum(last - first) // _PAIRS_AT_ONCE)) + 1
        for owner, begin, counts in np.split(np.array([owners, first, last - first]), cuts, axis=1):
            ray, solid = _runs(begin, counts), np.repeat(owner, counts)
            frame, direction = np.repeat(frames[:, owner], counts, axis=1), sweep.directions.take(ray, axis=1)
            # Starting beside the solid keeps float32 exact from an aircraft's height.
            offset = sweep.origins.take(ray, axis=1) - frame[:3]
            beside = -(offset * direction).sum(axis=0)
            offset += beside * direction
            start, stride = (
                np.einsum("ijn,jn->in", frame[3:].reshape(3, 3, -1), v) for v in (offset, direction)
            )
            enter, leave = _through(int(shape), start, stride, half, solid)
            hit = np.flatnonzero((enter < leave) & (enter + beside > 0))
            ray, solid, enter, leave, beside = (a[hit] for a in (ray, solid, enter, leave, beside))
            entry = start[:2].take(hit, axis=1) + enter * stride[:2].take(hit, axis=1)
            inset = ((1 - np.abs(entry)) * half[:2].take(solid, axis=1)).min(axis=0)
            yield ray, solid, enter + beside, leave + beside, inset


def _runs(firsts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Concatenated ranges."""
    return np.repeat(firsts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _through(
    shape: int, start: np.ndarray, stride: np.ndarray, half: np.ndarray, solid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The ranges in and out of a shape, for rays in its frame. A miss leaves before it enters, or is NaN."""
    enter, leave = np.array([[-np.inf], [np.inf]], np.float32)
    if shape != shapes.ELLIPSOID:
        stride = stride + np.float32(1e-12)
        low, high = (-1 - start) / stride, (1 - start) / stride
        enter, leave = np.minimum(low, high).max(axis=0), np.maximum(low, high).min(axis=0)
    if shape in _QUADRICS:
        weights, taper = np.array(_QUADRICS[shape][:3], np.float32), _QUADRICS[shape][3]
        a, b = weights @ stride**2 + 1e-12, weights @ (start * stride) + taper / 2 * stride[2]
        c = weights @ start**2 + taper * start[2] - 1
        q = -b - np.copysign(np.sqrt(b * b - a * c), b)
        return np.maximum(enter, np.minimum(q / a, c / q)), np.minimum(leave, np.maximum(q / a, c / q))
    slopes = [(1, 2), (1, -2)] * (shape != shapes.BOX)
    if shape == shapes.HIP:
        slopes += [(0, side * half[0, solid] / half[1, solid]) for side in (2, -2)]
    for axis, slope in slopes:
        closing = stride[2] + slope * stride[axis]
        meet = (abs(slope) - 1 - start[2] - slope * start[axis]) / closing
        enter = np.fmax(enter, np.where(closing < 0, meet, enter))
        leave = np.where(closing < 0, leave, np.minimum(leave, meet))
    return enter, leave


def terrain_ranges(world: World, sweep: Sweep, reach: float) -> np.ndarray:
    """By secant steps, kept between the ranges known to be above and below. Infinite for a miss."""
    top, ranges = float(world.z.max()), np.full(sweep.origins.shape[1], np.inf, np.float32)
    for ray in np.array_split(np.arange(len(ranges)), len(ranges) // _PAIRS_AT_ONCE + 1):
        origin, direction = sweep.origins.take(ray, axis=1), sweep.directions.take(ray, axis=1)
        closing = np.maximum(-direction[2], 0.1)
        now = above = np.maximum(origin[2] - top, 0) / closing
        below, before = np.full_like(now, np.inf), None
        for _ in range(30):
            x, y, z = origin + now * direction
            gap = z - world.height(x, y)
            landed = np.abs(gap) < 0.004
            ranges[ray[landed]] = now[landed]
            above, below = np.where(gap > 0, now, above), np.where(gap > 0, below, now)
            if before is not None:
                closing = ((before[1] - gap) / (now - before[0] + 1e-9)).clip(0.04 + abs(direction[2]) / 2)
            escaped = (above > reach) | ((z > top) & (direction[2] >= 0))
            going = np.flatnonzero(~landed & ~escaped)
            if not len(going):
                break
            origin, direction = origin.take(going, axis=1), direction.take(going, axis=1)
            ray, now, gap, closing, above, below = (a[going] for a in (ray, now, gap, closing, above, below))
            before, guess = (now, gap), now + gap / closing
            now = np.where((guess > above) & (guess < below), guess, (above + below) / 2)
    return ranges
