"""SemanticKITTI (Behley et al., 2019): single sweeps of a car's rotating scanner."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from tfpointseg.atomic import atomic_path
from tfpointseg.datasets.layouts.base import BenchmarkScan, Layout, Splits, Submission
from tfpointseg.datasets.schema import Schema
from tfpointseg.errors import FileError
from tfpointseg.io import CHUNK_SIZE, Chunk, FileInfo, Labels, PointFile
from tfpointseg.io.batches import finite_bounds

_FEATURES = ("intensity",)
_BYTES_PER_POINT, _BYTES_PER_LABEL = 16, 4
_CLASS_BITS = 0xFFFF  # the high half of a label is an instance id
_SEQUENCES = {"train": (*range(8), 9, 10), "val": (8,), "test": tuple(range(11, 22))}
_CLASSES: dict[str, tuple[int, ...]] = {
    "car": (10, 252),
    "bicycle": (11,),
    "motorcycle": (15,),
    "truck": (18, 258),
    "other-vehicle": (20, 13, 16, 256, 257, 259),
    "person": (30, 254),
    "bicyclist": (31, 253),
    "motorcyclist": (32, 255),
    "road": (40, 60),
    "parking": (44,),
    "sidewalk": (48,),
    "other-ground": (49,),
    "building": (50,),
    "fence": (51,),
    "vegetation": (70,),
    "trunk": (71,),
    "terrain": (72,),
    "pole": (80,),
    "traffic-sign": (81,),
}


class Sweep(BenchmarkScan):
    """`velodyne/N.bin`, with the codes of `labels/N.label` if that exists."""

    @staticmethod
    def recognises(path: Path) -> bool:
        return path.suffix == ".bin" and path.parent.name == "velodyne"

    @property
    def members(self) -> list[Path]:
        labels = self.path.parent.parent / "labels" / f"{self.path.stem}.label"
        return [self.path, labels] if labels.exists() else [self.path]

    def read_info(self) -> FileInfo:
        rows, codes = self._read()
        bounds = finite_bounds([rows[:, :3].astype(np.float64)])
        return FileInfo(len(rows), bounds, units_known=True, features=_FEATURES, has_labels=codes is not None)

    def chunks(self, features: Sequence[str] = (), size: int = CHUNK_SIZE) -> Iterator[Chunk]:
        columns = [3 + column for column in self.feature_columns(features, _FEATURES)]
        rows, codes = self._read()
        for start in range(0, len(rows), size):
            part = slice(start, start + size)
            xyz = rows[part, :3].astype(np.float64)
            yield Chunk(xyz, rows[part, columns], None if codes is None else codes[part])

    def check_codes(self, codes: Iterable[int]) -> None:
        for code in codes:
            if not 0 <= code <= _CLASS_BITS:
                raise FileError(
                    self.path, f"a .label file holds codes 0 to {_CLASS_BITS}, not {code}. Use another model."
                )

    def output_name(self, relative: Path) -> Path:
        return relative.parent.parent / "predictions" / f"{self.path.stem}.label"

    def write_labelled(
        self,
        output: Path,
        labels: Iterator[Labels],
        size: int = CHUNK_SIZE,
        confidence: bool = False,
        height: bool = False,
    ) -> None:
        if height:
            self.check_height()
        if confidence:
            raise FileError(self.path, "a .label file has no room for confidence. Leave that option out.")
        with atomic_path(output) as partial, partial.open("wb") as file:
            for chunk in labels:
                file.write(chunk.codes.astype("<u4").tobytes())

    def _read(self) -> tuple[np.ndarray, np.ndarray | None]:
        try:
            points, *labels = (member.read_bytes() for member in self.members)
        except OSError as error:
            raise FileError(self.path, f"cannot be read ({error}).") from error
        if not points or len(points) % _BYTES_PER_POINT:
            raise FileError(self.path, f"is cut short at {len(points):,} bytes. Unpack it again.")
        rows = np.frombuffer(points, "<f4").reshape(-1, 4)
        if not labels:
            return rows, None
        if len(labels[0]) != len(rows) * _BYTES_PER_LABEL:
            raise FileError(
                self.members[1],
                f"has {len(labels[0]) // _BYTES_PER_LABEL:,} labels for a sweep of {len(rows):,} points. "
                "Unpack both again.",
            )
        return rows, (np.frombuffer(labels[0], "<u4") & _CLASS_BITS).astype(np.int64)


def _official_splits(root: Path) -> Splits:
    def sweeps(sequence: int) -> list[Path]:
        folder = root / "sequences" / f"{sequence:02}" / "velodyne"
        return sorted(folder.glob("[!.]*.bin")) or [folder / "000000.bin"]

    return {
        split: [path for sequence in sequences for path in sweeps(sequence)]
        for split, sequences in _SEQUENCES.items()
    }


def _submission_name(file: PointFile) -> Path:
    if not isinstance(file, Sweep):
        raise FileError(file.path, "is no SemanticKITTI sweep; expected sequences/NN/velodyne/NNNNNN.bin.")
    return "sequences" / file.output_name(Path(*file.path.parts[-3:]))


LAYOUT = Layout(
    schema=Schema(
        name="semantickitti",
        layout="semantickitti",
        classes=_CLASSES,
        ignore=(0, 1, 52, 99),
        features=_FEATURES,
    ),
    source="https://semantic-kitti.org/dataset.html",
    tree="sequences/{00..10}/velodyne/NNNNNN.bin\nsequences/{00..10}/labels/NNNNNN.label\n"
    "sequences/{11..21}/velodyne/NNNNNN.bin  (optional)",
    official_splits=_official_splits,
    smallest_voxel_size=0.1,
    reader=Sweep,
    submission=Submission(_submission_name, lambda file, path, labels: file.write_labelled(path, labels)),
)
