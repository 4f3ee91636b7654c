"""One pass over a user's files: what each holds, and what they have in common."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tfpointseg.datasets.areas import Rectangle
from tfpointseg.datasets.class_names import uses_asprs_codes
from tfpointseg.datasets.partial_labels import LabelMap
from tfpointseg.datasets.viewpoint import Viewpoint, judge_viewpoint
from tfpointseg.datasets.withholding import withhold_noise
from tfpointseg.errors import FileError
from tfpointseg.io import Chunk, PointFile
from tfpointseg.io.constant_features import Variation
from tfpointseg.io.fields import COLOURS, STANDARD_FEATURES
from tfpointseg.io.point_file import OVERLAP_CODE
from tfpointseg.io.statistics import Statistics

MOST_CLASSES = 256

SAMPLE = np.dtype([("xy", "f8", 2), ("code", "i8"), ("weight", "f8")])
_SAMPLES_PER_CLASS = 4_000


@dataclass
class FileSummary:
    """What a readable file holds.

    Attributes:
        varying: The standard features that take more than one value.
        sample: Rows of `SAMPLE` from each class, without noise and withheld points. A weight is the number
            of points that its row stands for.
        unlabelled: Where a LAS file that is classified in part is not.
    """

    file: PointFile
    spacing: float | None
    non_finite: int
    code_counts: Counter[int]
    varying: tuple[str, ...]
    sample: np.ndarray
    viewpoint: Viewpoint | None
    unlabelled: list[Rectangle]


@dataclass
class Inspection:
    """The summaries of the readable files, and the errors of the rest."""

    summaries: list[FileSummary]
    damaged: list[FileError]

    @property
    def files(self) -> list[PointFile]:
        return [summary.file for summary in self.summaries]

    @property
    def code_counts(self) -> dict[int, int]:
        return dict(sorted(sum((summary.code_counts for summary in self.summaries), Counter()).items()))

    @property
    def usable_counts(self) -> dict[int, int]:
        """`code_counts` of the points that a model may see."""
        sample = np.concatenate([summary.sample for summary in self.summaries])
        codes, rows = np.unique(sample["code"], return_inverse=True)
        return dict(
            zip(codes.tolist(), map(round, np.bincount(rows, sample["weight"]).tolist()), strict=True)
        )

    @property
    def spacings(self) -> list[float]:
        return [summary.spacing for summary in self.summaries if summary.spacing]

    @property
    def viewpoints(self) -> Counter[Viewpoint]:
        """The number of files that seem to be scanned from each."""
        return Counter(summary.viewpoint for summary in self.summaries if summary.viewpoint)

    @property
    def usable_features(self) -> list[str]:
        """The standard features that vary in every file. Colours count only together."""
        unusable = self.unusable_features
        held = {name for file in self.files for name in file.info.features}
        usable = [name for name in STANDARD_FEATURES if name in held and name not in unusable]
        return usable if set(COLOURS) <= set(usable) else [name for name in usable if name not in COLOURS]

    @property
    def unusable_features(self) -> dict[str, str]:
        """Why each standard feature that some file has cannot be trained on."""
        reasons = {}
        for name in STANDARD_FEATURES:
            without = [summary.file for summary in self.summaries if name not in summary.varying]
            if without and any(name in file.info.features for file in self.files):
                fault = "constant" if name in without[0].info.features else "missing"
                more = f", and unusable in {len(without) - 1:,} more" if len(without) > 1 else ""
                reasons[name] = f"{fault} in {without[0].path.name}{more}"
        return reasons

    @property
    def other_fields(self) -> list[str]:
        """The remaining fields that every file has."""
        files = self.files
        names = (name for file in files[:1] for name in file.info.features if name not in STANDARD_FEATURES)
        return [name for name in names if all(name in file.info.features for file in files)]


def inspect_files(files: Sequence[PointFile], done: Callable[[PointFile], None] | None = None) -> Inspection:
    """Reads every point, a chunk at a time. `done` hears of each finished file."""
    inspection = Inspection([], [])
    for file in files:
        try:
            inspection.summaries.append(_summarise(file, max(8, _SAMPLES_PER_CLASS // len(files))))
        except FileError as error:
            # A fresh error does not keep the frames and their arrays alive.
            inspection.damaged.append(FileError(error.path, error.problem))
        if done:
            done(file)
    return inspection


def _summarise(file: PointFile, samples_per_class: int) -> FileSummary:
    features = [name for name in STANDARD_FEATURES if name in file.info.features]
    statistics, variation = Statistics(file.info.units_known), Variation(features)
    samples, label_map = [np.empty(0, SAMPLE)], LabelMap()
    rng = np.random.default_rng(0)
    for chunk in (withhold_noise(it) for it in file.chunks(features)):
        if not file.info.has_labels:
            chunk.codes = None
        statistics.add(chunk)
        variation.add(chunk.features)
        if len(statistics.code_counts) > MOST_CLASSES:
            raise FileError(
                file.path,
                f"has over {MOST_CLASSES} different class codes, which look like object numbers. "
                "Name the field that holds the class with --label.",
            )
        if chunk.codes is not None:
            samples.append(_sample_each_class(chunk, chunk.codes, samples_per_class, rng))
        if chunk.codes is not None and uses_asprs_codes([file]):
            rows = chunk.codes != OVERLAP_CODE
            rows &= True if chunk.withheld is None else ~chunk.withheld
            label_map.add(chunk.xyz.compress(rows, axis=0), chunk.codes[rows])
    statistics.check_metres(file)
    varying = tuple(name for name in features if name not in variation.constant)
    spacing = statistics.spacing
    return FileSummary(
        file,
        spacing,
        statistics.non_finite,
        statistics.code_counts,
        varying,
        np.concatenate(samples),
        judge_viewpoint(statistics.patches, spacing) if spacing else None,
        label_map.unlabelled(spacing) if spacing else [],
    )


def _sample_each_class(chunk: Chunk, codes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    used = np.ones(len(codes), bool) if chunk.withheld is None else ~chunk.withheld
    distinct, counts = np.unique(codes[used], return_counts=True)
    picks = [
        rng.choice(np.flatnonzero(used & (codes == code)), min(count, held), False)
        for code, held in zip(distinct, counts, strict=True)
    ]
    rows, taken = np.concatenate([np.empty(0, int), *picks]), np.minimum(count, counts)
    sample = np.empty(len(rows), SAMPLE)
    sample["xy"], sample["code"], sample["weight"] = (
        chunk.xyz[rows, :2],
        codes[rows],
        np.repeat(counts / taken, taken),
    )
    return sample[np.isfinite(sample["xy"]).all(axis=1)]
