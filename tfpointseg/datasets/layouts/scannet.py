"""ScanNet v2 (Dai et al., 2017): coloured meshes of rooms, with their labels in a second mesh."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tfpointseg.datasets.layouts.base import BenchmarkScan, Layout, Splits, Submission, numbered
from tfpointseg.datasets.schema import Schema
from tfpointseg.errors import FileError
from tfpointseg.io import CHUNK_SIZE, Chunk, FileInfo, Labels, PointFile, ReadOptions, open_file
from tfpointseg.io.fields import COLOURS

_ENDING = "_vh_clean_2.ply"
_CLASSES = numbered(
    "wall, floor, cabinet, bed, chair, sofa, table, door, window, bookshelf, picture, counter", first=1
) | {
    "desk": (14,),
    "curtain": (16,),
    "refrigerator": (24,),
    "shower curtain": (28,),
    "toilet": (33,),
    "sink": (34,),
    "bathtub": (36,),
    "otherfurniture": (39,),
}


class Mesh(BenchmarkScan):
    """`<id>_vh_clean_2.ply`, with the codes of the `.labels.ply` beside it, whose colours are never read."""

    side_files = ("*.txt", "*_vh_clean.ply", "*_vh_clean_2.labels.ply")

    def __init__(self, path: Path | str, options: ReadOptions | None = None) -> None:
        super().__init__(path, options)
        self._mesh = open_file(path, options)
        self._labels = open_file(self.path.with_suffix(".labels.ply"), ReadOptions(label="label"))

    @staticmethod
    def recognises(path: Path) -> bool:
        return path.name.endswith(_ENDING)

    @property
    def members(self) -> list[Path]:
        return [self.path, self._labels.path] if self._labels.path.exists() else [self.path]

    def read_info(self) -> FileInfo:
        info = replace(self._mesh.info, units_known=True)
        if not self._labels.path.exists():
            return info
        if self._labels.info.points != info.points:
            raise FileError(
                self._labels.path,
                f"has {self._labels.info.points:,} vertices, but its mesh has {info.points:,}. "
                "Download both again.",
            )
        return replace(info, has_labels=True)

    def chunks(self, features: Sequence[str] = (), size: int = CHUNK_SIZE) -> Iterator[Chunk]:
        chunks = self._mesh.chunks(features, size)
        if not (self._labels.path.exists() and self.info.has_labels):
            return chunks
        pairs = zip(chunks, self._labels.chunks(size=size), strict=True)
        return (replace(chunk, codes=labelled.codes) for chunk, labelled in pairs)

    def check_codes(self, codes: Iterable[int]) -> None:
        self._mesh.check_codes(codes)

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
        self._mesh.write_labelled(output, labels, size, confidence)


def _official_splits(root: Path) -> Splits:
    splits: Splits = {}
    for split in ("train", "val", "test"):
        listing = root / f"scannetv2_{split}.txt"
        if not listing.exists():
            splits[split] = [listing]
            continue
        # ScanNet's download script puts the test scenes in a folder of their own.
        scans = root / ("scans_test" if split == "test" and (root / "scans_test").is_dir() else "scans")
        scenes = listing.read_text(encoding="utf-8-sig", errors="replace").split()
        splits[split] = [scans / scene / f"{scene}{_ENDING}" for scene in scenes]
    return splits


def _submission_name(file: PointFile) -> Path:
    return Path(file.path.name.replace(_ENDING, ".ply")).with_suffix(".txt")


LAYOUT = Layout(
    schema=Schema(
        name="scannet",
        layout="scannet",
        classes=_CLASSES,
        ignore_others=True,
        features=COLOURS,
        score_voxel_size=0.02,
    ),
    source="https://github.com/ScanNet/ScanNet (the split lists are in Tasks/Benchmark)",
    tree="scannetv2_{train,val}.txt\nscans/<id>/<id>_vh_clean_2.ply\nscans/<id>/<id>_vh_clean_2.labels.ply\n"
    "scannetv2_test.txt, scans_test/<id>/<id>_vh_clean_2.ply  (optional)",
    official_splits=_official_splits,
    smallest_voxel_size=0.04,
    reader=Mesh,
    submission=Submission(_submission_name),
)
