"""S3DIS (Armeni et al., 2016): coloured rooms, stored as one text file an object."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from tfpointseg.atomic import atomic_path
from tfpointseg.datasets.layouts.base import BenchmarkScan, Layout, Splits, numbered
from tfpointseg.datasets.schema import Schema
from tfpointseg.errors import FileError
from tfpointseg.io import CHUNK_SIZE, Chunk, FileInfo, Labels, ReadOptions
from tfpointseg.io.batches import finite_bounds, rebatch
from tfpointseg.io.fields import COLOURS

AREAS = range(1, 7)
CLASSES = numbered(
    "ceiling, floor, wall, beam, column, window, door, table, chair, sofa, bookcase, board, clutter", first=0
)
UNLABELLED_CODE = 255
_CODE_OF_OBJECT = {name: codes[0] for name, codes in CLASSES.items()} | {"stairs": CLASSES["clutter"][0]}
# Read as plain fields: the depth is always 8 bits, and must not be judged from one dark object.
_COLOUR_BYTES = ("red_byte", "green_byte", "blue_byte")
_COLUMNS = ("x", "y", "z", *COLOURS, "class")


class Room(BenchmarkScan):
    """A room's folder. Its points are those of `Annotations/*.txt`, in the order of the files' names."""

    @staticmethod
    def recognises(path: Path) -> bool:
        if not (path / "Annotations").is_dir():
            return False
        objects = (path / "Annotations").glob("*_[0-9]*.txt")
        return path.parent.match("Area_[1-6]") or any(_code_of(it) is not None for it in objects)

    @property
    def members(self) -> list[Path]:
        return sorted((self.path / "Annotations").glob("[!.]*.txt"))

    def read_info(self) -> FileInfo:
        objects = [chunk.xyz for chunk in self._objects(())]
        points = sum(len(xyz) for xyz in objects)
        return FileInfo(points, finite_bounds(objects), units_known=True, features=COLOURS, has_labels=True)

    def chunks(self, features: Sequence[str] = (), size: int = CHUNK_SIZE) -> Iterator[Chunk]:
        return rebatch(self._objects(features), size)

    def output_name(self, relative: Path) -> Path:
        return relative.parent / f"{self.path.name}.txt"

    def unnamed_columns(self, confidence: bool, height: bool = False) -> tuple[str, ...]:
        return () if confidence else _COLUMNS

    def write_labelled(
        self,
        output: Path,
        labels: Iterator[Labels],
        size: int = CHUNK_SIZE,
        confidence: bool = False,
        height: bool = False,
    ) -> None:
        import pyarrow as pa
        from pyarrow import csv

        if height:
            self.check_height()
        options = csv.WriteOptions(include_header=False, delimiter=" ")
        with atomic_path(output) as partial_output, partial_output.open("wb") as file:
            if confidence:
                file.write(b"x y z red green blue class confidence\n")
            for chunk, labelled in zip(self.chunks(COLOURS, size), labels, strict=True):
                columns = [*chunk.xyz.T, *np.rint(chunk.features * 255).T, labelled.codes]
                if confidence:
                    columns.append(labelled.confidence)
                table = pa.table({str(index): column for index, column in enumerate(columns)})
                csv.write_csv(table, file, options)

    def _objects(self, features: Sequence[str]) -> Iterator[Chunk]:
        from tfpointseg.io.text import TextFile

        fields = [_COLOUR_BYTES[column] for column in self.feature_columns(features, COLOURS)]
        options = ReadOptions(columns=("x", "y", "z", *_COLOUR_BYTES))
        members = self.members
        if not members:
            raise FileError(self.path, "has no Annotations/<class>_<n>.txt file. Unpack the room again.")
        for member in members:
            code = _code_of(member)
            if code is None:
                raise FileError(
                    member, f"is named after none of {', '.join(_CODE_OF_OBJECT)}. Rename or move it."
                )
            for chunk in TextFile(member, options, skip_damaged_lines=True).chunks(fields):
                yield Chunk(chunk.xyz, chunk.features / np.float32(255), np.full(len(chunk), code, np.int64))


def _code_of(member: Path) -> int | None:
    return _CODE_OF_OBJECT.get(member.stem.partition("_")[0])


def _official_splits(root: Path, val_area: int) -> Splits:
    splits: Splits = {"train": [], "val": []}
    for area in AREAS:
        rooms = sorted(path.parent for path in root.glob(f"Area_{area}/[!.]*/Annotations"))
        splits["val" if area == val_area else "train"] += rooms or [root / f"Area_{area}/<room>/Annotations"]
    return splits


def fold(val_area: int) -> Layout:
    """The benchmark with one area held out."""
    return Layout(
        schema=Schema(
            name="s3dis",
            layout="s3dis",
            classes=CLASSES,
            ignore=(UNLABELLED_CODE,),
            unlabelled_code=UNLABELLED_CODE,
            features=COLOURS,
            reading=ReadOptions(columns=_COLUMNS),
        ),
        source="https://sdss.redivis.com/datasets/9q3m-9w5pa1a2h (Stanford3dDataset_v1.2_Aligned_Version)",
        tree="Area_{1..6}/<room>/Annotations/<class>_<n>.txt",
        official_splits=partial(_official_splits, val_area=val_area),
        smallest_voxel_size=0.04,
        reader=Room,
    )
