"""How much of the wrong terrain lies where `predict --report` has the most doubt.

    python benchmarks/doubt.py airborne DATA... --work FOLDER [--leave-out NAME] [--simulated N] [--fit]

Each DATA folder holds classified LAS or LAZ files, each a site of its own. Copies in metres and without
classes are labelled into FOLDER, which a rerun with the same model reuses. A `sites.yaml` in the folder above
may say, under the folder's name and then a file's stem, which codes are `ground`, `water` and `unscored`, and
how many metres the `unit` is.

A terrain is the triangles through the mean ground or water point of each 1 m cell. A cell with points is
wrong where the two terrains are over 0.5 m apart at its centre. All sites' cells are ranked together.
"""

import argparse
import json
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import laspy
import numpy as np
import yaml
from scipy.interpolate import griddata
from scipy.spatial import KDTree

from tfpointseg import simulation
from tfpointseg.inference.coding import Coding
from tfpointseg.inference.options import InputOptions
from tfpointseg.inference.prediction import predict_files
from tfpointseg.inference.reviewing import review_settings
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.io import ReadOptions
from tfpointseg.review import doubt
from tfpointseg.review.file_review import ReviewTask
from tfpointseg.review.grid import MARGIN, Grid
from tfpointseg.review.patches import Patches

TOLERANCE = 0.5
SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
FEATURES = ("intensity", "return_number", "number_of_returns", "red", "green", "blue")
FIT_CELLS = 5_000  # Of each site, so that no large one decides the weights.
HIDDEN, EPOCHS, BATCH = 16, 20, 2048


class Site(NamedTuple):
    """For each cell with points: whether it is wrong, its doubt, and the signs by name."""

    wrong: np.ndarray
    doubt: np.ndarray
    signs: dict[str, np.ndarray]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run")
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--leave-out", action="append", default=[], metavar="NAME")
    parser.add_argument("--simulated", type=int, default=0, metavar="N", help="Add so many simulated sites.")
    parser.add_argument("--fit", action="store_true", help="Write new weights for `review/doubt.py`.")
    args = parser.parse_args()

    described = {}
    for folder in args.data:
        notes = folder.resolve().parent / "sites.yaml"
        notes = yaml.safe_load(notes.read_text()).get(folder.resolve().name, {}) if notes.exists() else {}
        files = (file for file in sorted(folder.glob("*.la[sz]")) if file.stem not in args.leave_out)
        described |= {file: notes.get(file.stem, {"water": [9]}) for file in files}
    for seed in range(args.simulated):
        described[simulated(seed, args.work / "simulated")] = {"water": [9]}
    raw = {file: args.work / "raw" / f"{file.stem}.laz" for file in described}
    for file, copy in raw.items():
        if not copy.exists():
            write_unclassified(file, copy, described[file].get("unit", 1))
    labeller, output, reading = LocalLabeller(args.run), args.work / "labelled", ReadOptions(units="m")
    inputs = InputOptions("separate", any_spacing=True)
    if predict_files(labeller, list(raw.values()), output, reading=reading, inputs=inputs).failures:
        raise SystemExit(1)

    settings, sites = review_settings(Coding(labeller.spec)), []
    print(f"{'share of the area':24}{'wrong':>7}", *(f"{share:>6.0%}" for share in SHARES))
    for file, notes in described.items():
        task = ReviewTask(output, output / raw[file].name, reading, settings)
        sites.append(measure(task, np.array(laspy.read(file).classification), notes, args.fit))
        print_curve(file.stem, sites[-1].wrong, sites[-1].doubt)
    wrong = np.concatenate([site.wrong for site in sites])
    print_curve("all sites", wrong, np.concatenate([site.doubt for site in sites]))
    print_curve("a perfect ranking", wrong, wrong.astype(float))
    if args.fit:
        doubt.WEIGHTS.write_text(json.dumps(fitted_weights(sites)) + "\n")


def simulated(seed: int, folder: Path) -> Path:
    landscape = list(simulation.LANDSCAPES)[seed % len(simulation.LANDSCAPES)]
    if not (path := folder / f"{landscape}-{seed}.laz").exists():
        density = (0.7, 2, 4, 8)[seed % 4]
        simulation.simulate("airborne", 9000 + seed, 130, density, landscape).write(path)
    return path


def write_unclassified(source: Path, target: Path, unit: float) -> None:
    scan = laspy.read(source)
    xyz = scan.xyz * unit
    header = laspy.LasHeader(point_format=7)
    header.scales, header.offsets = np.full(3, 0.001), np.floor(xyz.min(axis=0))
    copy = laspy.LasData(header)
    copy.x, copy.y, copy.z = xyz.T
    for name in set(FEATURES).intersection(scan.point_format.dimension_names):
        copy[name] = np.array(scan[name])
    target.parent.mkdir(parents=True, exist_ok=True)
    copy.write(target)


def measure(task: ReviewTask, truth: np.ndarray, notes: dict, with_signs: bool) -> Site:
    scan = laspy.read(task.target)
    origin = np.floor(scan.xyz.min(axis=0)).astype(int)
    xyz = scan.xyz - origin
    shape = xyz[:, :2].max(axis=0).astype(int) + 1
    keys, cell_of = np.unique(np.ravel_multi_index(xyz[:, :2].astype(int).T, shape), return_inverse=True)
    cells = np.unravel_index(keys, shape)
    centres = np.transpose(cells) + 0.5
    true = np.isin(truth, [*notes.get("ground", [2]), *notes.get("water", [])])
    called = np.isin(scan.classification, task.settings.ground) & ~np.isin(truth, notes.get("unscored", []))
    heights = [triangulated(xyz, cell_of, chosen, centres) for chosen in (true, called)]
    wrong = ~(np.abs(heights[0] - heights[1]) <= TOLERANCE)

    grid = Grid(Patches.of(*task.opened(), task.settings))
    first, shape = origin[:2] - MARGIN, shape + 2 * MARGIN
    window, inner, signs = grid.window(first, shape), tuple(axis + MARGIN for axis in cells), {}
    if with_signs:
        terrain = doubt.bridged(grid.terrain.raster(first, shape))
        signs = {name: sign[inner] for name, sign in doubt.signs(window, terrain).items()}
    return Site(wrong, window["doubt"][inner], signs)


def triangulated(xyz: np.ndarray, cell_of: np.ndarray, chosen: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The terrain's height at `places`. It runs out level to a frame 2 m around the scan."""
    if not chosen.any():
        return np.full(len(places), np.nan)
    _, node_of, counts = np.unique(cell_of[chosen], return_inverse=True, return_counts=True)
    nodes = np.column_stack([np.bincount(node_of, axis) / counts for axis in xyz[chosen].T])
    x, y = np.meshgrid(*(np.linspace(-2, end + 2, 200) for end in xyz[:, :2].max(axis=0)))
    rim = np.pad(np.zeros((198, 198), bool), 1, constant_values=True)
    frame = np.column_stack([x[rim], y[rim]])
    levels = nodes[KDTree(nodes[:, :2]).query(frame)[1], 2]
    return griddata(np.vstack([nodes[:, :2], frame]), np.append(nodes[:, 2], levels), places)


def print_curve(name: str, wrong: np.ndarray, scores: np.ndarray) -> None:
    order = np.lexsort((np.random.default_rng(0).random(len(scores)), -scores))
    held = np.cumsum(wrong[order]) / max(wrong.sum(), 1)
    shares = (f"{held[int(share * len(held))]:>6.1%}" for share in SHARES)
    print(f"{name:24}{wrong.mean():>7.1%}", *shares, flush=True)


def fitted_weights(sites: list[Site]) -> dict[str, Any]:
    import keras

    picks = [np.random.default_rng(0).permutation(len(site.wrong))[:FIT_CELLS] for site in sites]
    signs = np.hstack(
        [np.array(list(it.signs.values()))[:, rows] for it, rows in zip(sites, picks, strict=True)]
    ).T
    wrong = np.concatenate([site.wrong[rows] for site, rows in zip(sites, picks, strict=True)])
    mean, deviation = signs.mean(axis=0, dtype=float), signs.std(axis=0, dtype=float)
    keras.utils.set_random_seed(0)
    dense = partial(keras.layers.Dense, kernel_regularizer=keras.regularizers.L2(5e-5))
    network = keras.Sequential([dense(HIDDEN, "relu"), dense(1)])
    rate = keras.optimizers.schedules.CosineDecay(0.01, EPOCHS * len(wrong) / BATCH)
    network.compile(keras.optimizers.Adam(rate), keras.losses.BinaryCrossentropy(from_logits=True))
    network.fit((signs - mean) / deviation, wrong, BATCH, EPOCHS, verbose=0)
    kernel, biases, output, constant = (it.astype(float) for it in network.get_weights())
    kernel /= deviation[:, None]
    return {
        "signs": dict(zip(sites[0].signs, kernel.round(3).tolist(), strict=True)),
        "biases": (biases - mean @ kernel).round(3).tolist(),
        "output": output[:, 0].round(3).tolist(),
        "constant": round(constant[0], 3),
    }


if __name__ == "__main__":
    main()
