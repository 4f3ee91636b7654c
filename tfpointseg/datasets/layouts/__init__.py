"""The public benchmarks. A new one is a module here and a line in `LAYOUTS`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tfpointseg.datasets.layouts import npm3d, s3dis, s3dis_h5, scannet, semantickitti, toronto3d
from tfpointseg.datasets.layouts.base import BenchmarkScan, Layout, Submission
from tfpointseg.datasets.schema import Schema
from tfpointseg.errors import UserError
from tfpointseg.io import Labels, PointFile

LAYOUTS: dict[str, Layout] = {
    "npm3d": npm3d.LAYOUT,
    "s3dis": s3dis.fold(5),
    "s3dis-h5": s3dis_h5.fold(5),
    "scannet": scannet.LAYOUT,
    "semantickitti": semantickitti.LAYOUT,
    "toronto3d": toronto3d.LAYOUT,
}
BENCHMARKS: dict[str, Layout] = {
    **LAYOUTS,
    **{f"s3dis-area{area}": s3dis.fold(area) for area in s3dis.AREAS},
    **{f"s3dis-h5-area{area}": s3dis_h5.fold(area) for area in s3dis.AREAS},
}


def layout_of(files: Sequence[PointFile]) -> Layout | None:
    """The benchmark whose own kind of scan all these files are."""
    kinds = {type(file) for file in files}
    return next((layout for layout in LAYOUTS.values() if kinds == {layout.reader}), None)


def is_whole_scene(file: PointFile) -> bool:
    """Whether a file is one of a benchmark's rooms, sweeps or scans, which have no neighbours."""
    return isinstance(file, BenchmarkScan) or any(
        file.path.name in it.whole_scenes for it in LAYOUTS.values()
    )


def check_submission(schema: Schema) -> Submission:
    """The submission format of the schema's benchmark. Raises `UserError` if it has none."""
    layout = LAYOUTS.get(schema.layout or "")
    if layout is None or layout.submission is None:
        with_server = ", ".join(name for name, layout in LAYOUTS.items() if layout.submission)
        raise UserError(f"Dataset '{schema.name}' has no submission format; only {with_server} have one.")
    return layout.submission


def write_submission(schema: Schema, file: PointFile, labels: Iterator[Labels], folder: Path) -> Path:
    """Writes one scan's codes below `folder` as its benchmark's server wants them, and returns the path."""
    submission = check_submission(schema)
    # Servers refuse a file with any code but a class's.
    fallback = schema.output_codes[0]
    complete = (Labels(np.where(it.codes == schema.unlabelled_code, fallback, it.codes)) for it in labels)
    path = folder / submission.name(file)
    submission.write(file, path, complete)
    return path
