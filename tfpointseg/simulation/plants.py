"""Trees, shrubs, hedges and herbs."""

import numpy as np

from tfpointseg.simulation.kinds import Kind
from tfpointseg.simulation.terrain import anywhere, slope
from tfpointseg.simulation.world import CYLINDER, ELLIPSOID, ROUNDED, SPIRE, Place, Value, World


def trees(world: World, x: np.ndarray, y: np.ndarray, height: Value, width: Value, leaves: float) -> None:
    """Plants one species, or shrubs where they are low. `leaves` runs from 0, for bare twigs, to 1."""
    dice, count = world.dice, len(x)
    vigour = dice.lognormal(0, 0.22, (count, 1)).clip(0.5, 1.4)
    tall, wide = np.reshape(height, (-1, 1)) * vigour, np.reshape(width, (-1, 1)) * vigour
    at, shrubs = world.place(x[:, None], y[:, None]), np.mean(height) < 4
    conifers, kind = dice.chance(0.1 if shrubs else 0.33), Kind.SHRUB if shrubs else Kind.TREE
    deep = tall * (dice.uniform(0.85, 1.3) if shrubs else dice.uniform(0.35, 0.8) + 0.15 * conifers)
    most_lobes = 4 if shrubs else 24 if world.spacing < 0.1 else 12
    lobes = int(np.clip(0.6 * np.mean(width) / world.spacing, 1, most_lobes))
    look = {
        "tone": dice.lognormal(dice.uniform(-1.6, -0.8), 0.15, (count, 1)),
        "opacity": 0.15 + 0.45 * leaves**4,
    }
    look["free_path"] = (
        (1.8 * (dice.scale(0.04, 0.15) if leaves == 1 else 0.13) ** leaves)
        * np.sqrt(wide / 6)
        * dice.lognormal(0, 0.25, (count, 1))
    )
    if conifers:
        tiers = np.arange(tier_count := min(lobes + 1, 6)) / tier_count
        across, high = wide * (0.85 - 0.8 * tiers), deep * np.minimum(1 - tiers, 1.7 / tier_count)
        sway = dice.normal(0, 0.04, (2, count, tier_count)) * across
        at.put(kind, (*sway, tall - deep * (1 - tiers)), (across, across, high), SPIRE, **look)
    else:
        offsets = dice.normal(0, 1, (3, count, lobes))
        offsets[2] += 0.4
        offsets *= dice.uniform(0.6, 1, (count, lobes)) / np.linalg.norm(offsets, axis=0)
        share = lobes ** -dice.uniform(0.18, 0.3) * dice.uniform(0.55, 1.2, (3, count, lobes))
        extent = np.array([wide, wide, deep])
        (dx, dy, dz), size = offsets * extent * (1.2 - share) / 2, extent * share
        middle = tall - deep / 2 + dz
        at.put(kind, (dx, dy, middle - size[2] / 2), size, ELLIPSOID, **look)
    if not shrubs and world.spacing < 0.5:
        girth, fork = tall * dice.uniform(0.015, 0.04), tall - deep * (0.2 if conifers else 0.85)
        at.put(Kind.TRUNK, (0, 0, -1), (girth, girth, fork + 1), CYLINDER)
        if not conifers and world.spacing < 0.2:
            forks = np.array(at.point(0, 0, fork - 0.2))
            world.rod(Kind.TRUNK, forks, np.array(at.point(dx, dy, middle))[..., :8], girth / 3)


def wood(world: World, share: float, height: float, cover: float, leaves: float) -> None:
    """Stands over about `share` of the free land, whose crowns add up to `cover` times their area."""
    dice = world.dice
    width = height**0.7 * dice.uniform(0.8, 1.6) * (1.4 if height < 4 else 1)
    width = max(width, 1.5 * world.spacing)
    apart = width * np.sqrt(np.pi / 4 / cover)
    rows = np.arange(-1.42 * world.half, 1.42 * world.half, apart)
    grid = np.reshape(np.meshgrid(rows, rows), (2, -1))
    disorder = dice.pick(0.05, 0.3, 0.4, 0.4, 0.5, 0.6 * cover**-0.5)
    x, y, _ = anywhere(world, 0).point(*grid + dice.normal(0, apart * disorder, grid.shape))
    stands, cell = world.noise(dice.scale(30, 250), 3, 0.7), world.at(x, y)
    free = ~world.taken[cell] & (stands[cell] <= np.quantile(stands[::4, ::4], share))
    free &= (np.maximum(abs(x), abs(y)) < world.half) & (dice.random(len(x)) < 0.93)
    free &= (world.kinds[cell] != Kind.ROCK) | (dice.random(len(x)) < 0.3)
    growth = np.exp(dice.uniform(0.05, 0.3) * world.noise(60, 2)[cell])
    species = np.where(free, dice.random(len(x)) < dice.pick(0, 0.2, 0.5), -1)
    for these in filter(np.any, (species == 0, species == 1)):
        trees(world, x[these], y[these], height * growth[these], width * growth[these] ** 0.7, leaves)


def hedge(at: Place, length: float) -> None:
    """Clipped or wild, along the place's x axis."""
    dice, along = at.dice, np.arange(0.7, max(length, 1), 1.4)
    tall, wide, wild = dice.scale(0.7, 3), dice.uniform(0.7, 1.8), dice.scale(0.02, 0.25)
    if at.world.spacing > 0.06 and dice.chance(0.35):  # A windbreak of evergreens, as solid as a shed.
        tall, wide = dice.uniform(2.5, 9), dice.uniform(1.8, 5.5)
    size = np.array([[max(2.4, wide)], [wide], [tall + 0.4]]) * dice.lognormal(0, wild, (3, len(along)))
    look = {"free_path": dice.scale(0.05, 0.3), "opacity": 0.85}
    at.grounded(along, 0).put(Kind.SHRUB, (0, 0, -0.4), size, ROUNDED if wild < 0.1 else ELLIPSOID, **look)


def herbs(world: World, tallest: float) -> None:
    """Grass and undergrowth in patches, on all soil but the steepest."""
    dice = world.dice
    patches = np.clip(dice.uniform(-0.3, 0.7) + 0.4 * world.noise(dice.scale(8, 80), 4, 0.7), 0, 1.3)
    world.herbs = tallest * patches * ((world.kinds == Kind.SOIL) & (slope(world) < 1.5))
    world.herb_cover[:] = dice.uniform(0.15, 0.9) * np.minimum(0.4 + patches, 1)


def fields(world: World) -> None:
    """Parcels of crops in rows, of furrows and of pasture."""
    dice, (x, y) = world.dice, anywhere(world).local(world.x, world.y)
    parcel = (x // dice.scale(25, 150) * 7 + y // dice.scale(50, 300)).astype(int) % 32
    tall = dice.scale(0.15, 3, 32) * (dice.random(32) < 0.5)
    rows = np.sin(x * (2 * np.pi / max(dice.uniform(0.8, 3.5), 3 * world.cell)))
    tilled = ~world.taken & (world.kinds == Kind.SOIL) & (dice.random(32) < 0.8)[parcel]
    sown = tall[parcel] * (rows > dice.uniform(-3, 0.3, 32)[parcel]) * (1 + 0.08 * world.noise(10, 3))
    world.herbs[tilled], world.herb_cover[tilled] = sown[tilled], dice.uniform(0.4, 1, 32)[parcel][tilled]
    world.z += tilled * rows * dice.scale(0.003, 0.1, 32)[parcel]
    world.tone *= np.where(tilled, dice.lognormal(0, 0.3, 32)[parcel], 1)
    world.taken |= tilled
