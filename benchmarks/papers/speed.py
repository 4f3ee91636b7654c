"""Whole-scene speed, and ADConvnet-SAGC's Table 4: `python -m benchmarks.papers.speed RECORDS`.

Each model labels the val split's files, from arrays in memory to a class for every point. Speed does not
depend on the weights, so they are untrained.
"""

import statistics
import timeit

import numpy as np

import tfpointseg
from benchmarks.papers.arguments import argument_parser
from tfpointseg.cli.tables import print_table
from tfpointseg.datasets import Dataset
from tfpointseg.models import MODELS, SegmentationModel

REPEATS = 3
PAPER_MODELS = ("pointnet2", "pointsift", "adconvnet_sagc")


def seconds(model: SegmentationModel, scenes: list[tuple[np.ndarray, np.ndarray]]) -> float:
    segmenter = tfpointseg.Segmenter(model, any_spacing=True)
    segmenter.predict(*(values[:1000] for values in scenes[0]))  # Traces the graph.
    return statistics.median(
        timeit.repeat(lambda: [segmenter.predict(*scene) for scene in scenes], number=1, repeat=REPEATS)
    )


def main() -> None:
    records = tfpointseg.Records(argument_parser(__doc__, seeds=False).parse_args().records)
    files = [
        list(file.chunks(records.spec.features))
        for file in Dataset.from_dict(records.manifest.dataset).files("val")
    ]
    scenes = [
        (
            np.concatenate([chunk.xyz for chunk in chunks]),
            np.concatenate([chunk.features for chunk in chunks]),
        )
        for chunks in files
    ]
    points = sum(len(xyz) for xyz, _ in scenes)

    cases = [(name, preset, {}) for preset in ("paper", "small") for name in PAPER_MODELS]
    # Table 4 compares the networks on equal blocks.
    cases.append(("adconvnet_sagc", "paper", {"window": MODELS["pointnet2"].presets["paper"]["window"]}))
    rows = []
    for name, preset, options in cases:
        model = tfpointseg.models.create(name, records.spec, preset, **options)
        window = f"{model.window.extent} + 2 x {model.window.margin}"
        rows.append(
            [name, preset, window, f"{model.count_params():,}", f"{points / seconds(model, scenes):,.0f}"]
        )
    print_table(["model", "preset", "window", "weights", f"points/s over {points:,}"], rows)


if __name__ == "__main__":
    main()
