"""A ray-cast mobile laser scanner: two crossed profilers on a van that drives along the x axis."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

Triple = tuple[float, float, float]

BOX: Triple = (0, 0, 0)
CYLINDER: Triple = (1, 1, 0)
ELLIPSOID: Triple = (1, 1, 1)

_SCANNER_HEIGHT = 2.9
_SPEED = 6.0
_YAWS = (-0.6, 0.6)
_PROFILE_STEP = 0.16
_RAYS_PER_PROFILE = 640
_ANGLE_STEP = 2 * np.pi / _RAYS_PER_PROFILE
_RANGE_NOISE = 0.012
_HALF_LOST_RANGE = 30.0


@dataclass(frozen=True)
class Solid:
    """The part of an axis-aligned box that lies within an ellipsoid around its centre.

    Attributes:
        centre: In metres.
        size: The box's full extent.
        code: The class.
        reflectance: From 0 to 1.
        rounding: The box's half extent over the ellipsoid's radius, by axis; 0 leaves that axis straight.
        free_path: How far a ray gets inside, on average: 0 for a hard surface, more for leaves or glass.
    """

    centre: Triple
    size: Triple
    code: int
    reflectance: float
    rounding: Triple = BOX
    free_path: float = 0.0

    def entry_and_exit(self, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ranges at which `[3, ...]` rays enter and leave. A miss leaves before it enters, or is NaN."""
        shape = (3,) + (1,) * (directions.ndim - 1)
        half = np.reshape(self.size, shape) / 2
        start, step = (origins - np.reshape(self.centre, shape)) / half, directions / half
        with np.errstate(divide="ignore", invalid="ignore"):
            middle, reach = -start / step, 1 / np.abs(step)
            enter, leave = (middle - reach).max(axis=0), (middle + reach).min(axis=0)
            if self.rounding == BOX:
                return enter, leave
            start, step = start * np.reshape(self.rounding, shape), step * np.reshape(self.rounding, shape)
            squared_step = (step * step).sum(axis=0)
            middle = -(start * step).sum(axis=0) / squared_step
            reach = np.sqrt(middle**2 - ((start * start).sum(axis=0) - 1) / squared_step)
        return np.maximum(enter, middle - reach), np.minimum(leave, middle + reach)


@dataclass
class Scan:
    """Returns in the order of their time: `xyz` and `origins` are `[n, 3]`, the rest `[n]`."""

    xyz: np.ndarray
    origins: np.ndarray
    times: np.ndarray
    reflectance: np.ndarray
    codes: np.ndarray


def scan(solids: Sequence[Solid], length: float, rng: np.random.Generator) -> Scan:
    """Drives from x = 0 to `length`. Each ray returns from the first thing it meets, if at all."""
    profilers = [_run_profiler(solids, length, yaw, rng) for yaw in _YAWS]
    fields = {name: np.concatenate([vars(one)[name] for one in profilers]) for name in vars(profilers[0])}
    order = fields["times"].argsort(kind="stable")
    along = fields["xyz"][order, 0]
    order = order[(along >= 0) & (along <= length)]
    return Scan(**{name: values[order] for name, values in fields.items()})


def _rays_towards(solid: Solid, yaw: float) -> tuple[slice, slice]:
    """The profiles, and the rays of each, that can meet the solid's box."""
    signs = np.array(np.meshgrid(*[(-0.5, 0.5)] * 3)).reshape(3, 8).T
    x, y, z = (solid.centre + signs * solid.size).T
    across = y / np.cos(yaw)
    profiles = (x - across * np.sin(yaw)) / _PROFILE_STEP
    rays = (np.arctan2(across, _SCANNER_HEIGHT - z) + np.pi) / _ANGLE_STEP

    def span(values: np.ndarray) -> slice:
        return slice(max(0, int(values.min()) - 1), max(0, int(values.max()) + 2))

    return span(profiles), slice(None) if across.min() <= 0 <= across.max() else span(rays)


def _run_profiler(solids: Sequence[Solid], length: float, yaw: float, rng: np.random.Generator) -> Scan:
    along = np.arange(0, length, _PROFILE_STEP)[:, None]
    angles = (np.arange(_RAYS_PER_PROFILE) + rng.random(along.shape)) * _ANGLE_STEP - np.pi  # 0 points down
    across = np.sin(angles)
    directions = np.stack([across * np.sin(yaw), across * np.cos(yaw), -np.cos(angles)])
    origins = np.stack(np.broadcast_arrays(along, 0.0, _SCANNER_HEIGHT))

    ranges = np.full(angles.shape, np.inf)
    targets = np.zeros(angles.shape, int)
    for index, solid in enumerate(solids):
        profiles, rays = _rays_towards(solid, yaw)
        enter, leave = solid.entry_and_exit(origins[:, profiles], directions[:, profiles, rays])
        if solid.free_path:
            enter = enter + rng.exponential(solid.free_path, enter.shape)
        hit = (enter > 0) & (enter < leave) & (enter < ranges[profiles, rays])
        ranges[profiles, rays][hit] = enter[hit]
        targets[profiles, rays][hit] = index

    returned = rng.random(ranges.shape) < 1 / (1 + (ranges / _HALF_LOST_RANGE) ** 4)
    ranges, targets = ranges[returned], targets[returned]
    starts = np.broadcast_to(origins, directions.shape)[:, returned].T
    measured = ranges + rng.normal(0, _RANGE_NOISE, len(ranges))
    brightness = np.array([solid.reflectance for solid in solids])[targets] / (1 + ranges / _HALF_LOST_RANGE)
    return Scan(
        xyz=starts + directions[:, returned].T * measured[:, None],
        origins=starts,
        times=(along + _PROFILE_STEP * (angles / (2 * np.pi) + 0.5))[returned] / _SPEED,
        reflectance=(brightness * rng.lognormal(0, 0.2, len(ranges))).clip(0, 1),
        codes=np.array([solid.code for solid in solids])[targets],
    )
