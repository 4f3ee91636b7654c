"""PointSIFT, Table 2: `python -m benchmarks.papers.octants_or_ball RECORDS`."""

from benchmarks.papers.runner import compare

# As in that table: three steps down, modules of three units on the two middle levels, and none on the finest.
NETWORK = {
    "stem": 32,
    "ratios": (1 / 8, 1 / 4, 1 / 4),
    "radii": (2.5, 5, 10),
    "down_widths": ((32, 32), (48, 64), (64, 128)),
    "up_widths": ((64,), (32,), (32, 32)),
    "module_radii": (2.5, 6.25, 12.5),
    "down_depths": (0, 3, 3),
    "up_depths": (0, 3, 3),
    "residual": False,
}
VARIANTS = {
    "no module": {**NETWORK, "module": "none"},
    "ball query and a pointwise layer": {**NETWORK, "module": "ball"},
    "PointSIFT": NETWORK,
    "PointSIFT, added to its input": {**NETWORK, "residual": True},
}

if __name__ == "__main__":
    compare(__doc__, "pointsift", VARIANTS)
