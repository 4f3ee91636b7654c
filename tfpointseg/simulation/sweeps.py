"""The rays of a scanner, in lines, and which of them can meet a box."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tfpointseg.simulation.world import Dice, Value


@dataclass
class Sweep:
    """Rays in a grid of lines and steps along a line.

    Attributes:
        origins: `[3, n]`, like `directions`, line after line.
        span: Takes `[3, 8, boxes]` corners to lines and steps, each `[k, boxes]`, whose extremes bound a box.
        starts: The first ray of each cell of the grid and then their count, if a cell is not one ray.
    """

    origins: np.ndarray
    directions: np.ndarray
    shape: tuple[int, int]
    span: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    starts: np.ndarray | None = None


def profiler(dice: Dice, path: Value, angles: np.ndarray, lean: Value, jitter: float, zigzag: bool) -> Sweep:
    """A mirror that sweeps a plane, on a van or an aircraft that moves along the x axis.

    Args:
        path: The evenly spaced x of each line, then y and z.
        angles: Evenly spaced around the path, from straight down.
        lean: How far the plane goes forward for each metre to the left, and for each metre down.
        jitter: Of the rays, as a share of their spacing.
        zigzag: Whether the mirror swings back and forth.
    """
    (along, y, z), shape = path, (len(path[0]), len(angles))
    advance, turn = float(along[1] - along[0]), float(angles[1] - angles[0])
    slips = jitter * (dice.random((2, *shape), np.float32) - 0.5)
    slips += (1 - jitter) * dice.uniform(-0.5, 0.5, (2, shape[0], 1)) * [[[jitter]], [[dice.pick(0.1, 1)]]]
    if zigzag:
        swing = np.outer(
            (-1) ** np.arange(shape[0]), np.linspace(dice.random(), dice.random(), shape[1]) - 0.5
        )
        slips[0] += swing
    aimed = angles.astype("f4") + turn * slips[1]
    left, down = np.sin(aimed).ravel(), np.cos(aimed).ravel()
    forward = float(lean[0]) * left + float(lean[1]) * down
    origins = np.array(np.broadcast_arrays((along[:, None] + advance * slips[0]).ravel(), y, z), np.float32)

    def span(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        left, down = corners[1] - y, z - corners[2]
        lines = (corners[0] - lean[0] * left - lean[1] * down - along[0]) / advance
        reach = 0.5 * zigzag + 0.5
        steps = (_around(np.arctan2(left, down)) - angles[0]) / turn
        return np.array([lines.min(axis=0) - reach + 0.5, lines.max(axis=0) + reach - 0.5]), steps

    return Sweep(origins, np.array([forward, left, -down]) / np.sqrt(1 + forward**2), shape, span)


def tripod(station: np.ndarray, step: float) -> Sweep:
    """Upright lines all around, `step` radians apart, that leave out the ground under the legs."""
    azimuths, rises = np.arange(-np.pi, np.pi, step), np.arange(-0.9, 1.4, step)
    turn, rise = (grid.ravel() for grid in np.meshgrid(azimuths, rises, indexing="ij"))
    directions = np.array([np.cos(turn) * np.cos(rise), np.sin(turn) * np.cos(rise), np.sin(rise)], "f4")

    def span(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y, z = corners - station[:, None, None]
        nearest = np.hypot(*(np.clip(0, side.min(axis=0), side.max(axis=0)) for side in (x, y)))
        seen = np.concatenate([np.arctan2(z, nearest), np.arctan2(z, np.hypot(x, y).max(axis=0))])
        return (_around(np.arctan2(y, x)) + np.pi) / step, (seen - rises[0]) / step

    origins = np.repeat(station[:, None].astype("f4"), len(turn), axis=1)
    return Sweep(origins, directions, (len(azimuths), len(rises)), span)


def plumb(xy: np.ndarray, z: float) -> tuple[Sweep, np.ndarray]:
    """A ray straight down from `z` through each of `[n, 2]` positions, and the position of each ray."""
    low = xy.min(axis=0)
    lines, steps = np.rint(xy - low).astype(int).T
    shape = (lines.max() + 1, steps.max() + 1)
    order = np.argsort(cells := lines * shape[1] + steps)
    origins = np.array([*xy[order].T, np.full(len(xy), z)], np.float32)
    directions = np.repeat(np.array([[0], [0], [-1]], np.float32), len(xy), axis=1)
    starts = np.searchsorted(cells[order], np.arange(shape[0] * shape[1] + 1))
    return Sweep(origins, directions, shape, lambda at: (at[0] - low[0], at[1] - low[1]), starts), order


def _around(angles: np.ndarray) -> np.ndarray:
    """The least and greatest of each box's angles, or the whole circle if it straddles the seam."""
    bounds = np.array([angles.min(axis=0), angles.max(axis=0)])
    return np.where(bounds[1] - bounds[0] > np.pi, [[-np.pi], [np.pi]], bounds)
