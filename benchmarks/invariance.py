"""Measures how little a trained run's labels depend on what should not matter.

Each change is made to the first val scene. The last line moves the whole val split.

python benchmarks/invariance.py RUN
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from accuracy import miou

import tfpointseg
from tfpointseg.datasets import Dataset, DataSpec
from tfpointseg.inference.prediction import predict_files
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.io import Chunk, ReadOptions, open_file
from tfpointseg.training.runs import load_run_info

OFFSET = np.array([651000.37, 5412000.11, 1500.23])


def write_csv(path: Path, spec: DataSpec, scene: Chunk, rows: np.ndarray, unit: float = 1.0) -> Path:
    path.parent.mkdir(exist_ok=True)
    table = np.column_stack([scene.xyz[rows] / unit, scene.features[rows], np.zeros(len(rows))])
    np.savetxt(path, table, "%.17g", ",", header=",".join(["x,y,z", *spec.features, "class"]), comments="")
    return path


def read_codes(path: Path) -> np.ndarray:
    return np.concatenate([chunk.codes for chunk in open_file(path).chunks()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    run = parser.parse_args().run
    segmenter = tfpointseg.Segmenter(run)
    spec, labeller = segmenter.model.spec, LocalLabeller(segmenter.model)
    files = Dataset.from_dict(load_run_info(run).dataset).files("val")
    scenes = [next(file.chunks(spec.features, file.info.points)) for file in files]
    scene = scenes[0]
    rng, everything = np.random.default_rng(0), np.arange(len(scene))
    reference = segmenter.predict(scene.xyz, scene.features)

    def score(codes: np.ndarray, truth: np.ndarray = scene.codes) -> float:
        return miou(spec.class_indices(truth, run), spec.class_indices(codes, run))

    def report(change: str, codes: np.ndarray, rows: np.ndarray = everything) -> None:
        restored = codes[np.argsort(rows)]
        same, gain = (restored == reference).mean(), score(restored) - score(reference)
        print(f"{change:34} {same:9.3%} the same, mIoU {gain:+.4f}")

    for change, rows in [
        ("a second run", everything),
        ("shuffled", rng.permutation(everything)),
        ("sorted by class", np.argsort(scene.codes, kind="stable")),
    ]:
        report(change, segmenter.predict(scene.xyz[rows], scene.features[rows]), rows)
    report("moved", segmenter.predict(scene.xyz + OFFSET, scene.features))

    copied = rng.choice(everything, 150)
    directions = np.repeat([[0, 0, 1], [0, 0, -1], [9, 9, 0]], 50, axis=0)
    strays = scene.xyz[copied] + directions * rng.uniform(50, 1000, (150, 1))
    with_strays = segmenter.predict(np.r_[scene.xyz, strays], np.r_[scene.features, scene.features[copied]])
    report("150 strays", with_strays[: len(scene)])

    with tempfile.TemporaryDirectory() as scratch:
        folder, out = Path(scratch), Path(scratch, "out")
        quarter = (scene.xyz[:, :2] > np.median(scene.xyz[:, :2], axis=0)) @ [1, 2]
        parts = [np.flatnonzero(quarter == number) for number in range(4)]
        paths = [write_csv(folder / f"{n}.csv", spec, scene, rows) for n, rows in enumerate(parts)]
        predict_files(labeller, paths, out)
        codes = np.concatenate([read_codes(out / path.name) for path in paths])
        report("four files, their labels erased", codes, np.concatenate(parts))

        feet = write_csv(folder / "feet.csv", spec, scene, everything, unit=0.3048)
        predict_files(labeller, [feet], out, reading=ReadOptions(units="ft"))
        report("stored in feet", read_codes(out / feet.name))

        whole = write_csv(folder / "whole.csv", spec, scene, everything)
        one_thread = {**os.environ, "TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}
        command = [sys.executable, "-m", "tfpointseg", "predict", run, whole, "--output", out]
        subprocess.run(command, env=one_thread, check=True, capture_output=True)
        report("one thread", read_codes(out / whole.name))

    truth = np.concatenate([scene.codes for scene in scenes])
    before, after = (
        np.concatenate([segmenter.predict(scene.xyz + offset, scene.features) for scene in scenes])
        for offset in (0, OFFSET)
    )
    gain = score(after, truth) - score(before, truth)
    print(f"{'the whole split moved':34} {(before == after).mean():9.3%} the same, mIoU {gain:+.4f}")


if __name__ == "__main__":
    main()
