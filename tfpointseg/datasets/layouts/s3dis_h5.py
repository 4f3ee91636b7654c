"""S3DIS as PointNet (Qi et al., 2017) prepared it: HDF5 files of 4,096-point blocks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from tfpointseg.datasets.layouts import s3dis
from tfpointseg.datasets.layouts.base import BenchmarkScan, Layout, Splits
from tfpointseg.errors import FileError
from tfpointseg.io import CHUNK_SIZE, Chunk, FileInfo, Labels, PointFile, ReadOptions, open_file
from tfpointseg.io.batches import rebatch

_PREFIX = "ply_data_all_"
_ROOM_LIST = "room_filelist.txt"


class Blocks(BenchmarkScan):
    """One `ply_data_all_<i>.h5`, or only the blocks of it for which the bool array `chosen` is set."""

    def __init__(
        self, path: Path | str, options: ReadOptions | None = None, chosen: np.ndarray | None = None
    ) -> None:
        super().__init__(path, options)
        self.chosen = chosen
        self._whole = open_file(path, options)

    @staticmethod
    def recognises(path: Path) -> bool:
        return path.match(f"{_PREFIX}*.h5")

    def read_info(self) -> FileInfo:
        info = replace(self._whole.info, units_known=True)
        if self.chosen is None:
            return info
        return replace(info, points=info.points // len(self.chosen) * int(self.chosen.sum()))

    def chunks(self, features: Sequence[str] = (), size: int = CHUNK_SIZE) -> Iterator[Chunk]:
        chunks = self._whole.chunks(features, size)
        return chunks if self.chosen is None else rebatch(_chosen_rows(chunks, self.chosen), size)

    def check_codes(self, codes: Iterable[int]) -> None:
        self._whole.check_codes(codes)

    def write_labelled(
        self,
        output: Path,
        labels: Iterator[Labels],
        size: int = CHUNK_SIZE,
        confidence: bool = False,
        height: bool = False,
    ) -> None:
        if self.chosen is not None:
            raise FileError(self.path, "is shared by two splits. Give its path to label all of its blocks.")
        if height:
            self.check_height()
        self._whole.write_labelled(output, labels, size, confidence)


def _chosen_rows(chunks: Iterator[Chunk], chosen: np.ndarray) -> Iterator[Chunk]:
    for chunk in chunks:
        rows = chosen[chunk.scene]
        if rows.any():
            yield Chunk(**{name: value[rows] for name, value in vars(chunk).items() if value is not None})


def _held_out_blocks(root: Path, val_area: int) -> dict[Path, np.ndarray]:
    """For each file, which of its blocks lie in the area. The room list runs on across the files."""
    import h5py

    paths = sorted(root.glob(f"{_PREFIX}*.h5"), key=lambda path: (len(path.name), path.name))
    counts = []
    for path in paths:
        try:
            with path.open("rb") as stream, h5py.File(stream) as file:
                counts.append(len(file["data"]))
        except (OSError, KeyError) as error:
            raise FileError(path, f"cannot be read as blocks ({error}). Unpack it again.") from error
    rooms = (root / _ROOM_LIST).read_bytes().split()
    if len(rooms) != sum(counts):
        raise FileError(
            root / _ROOM_LIST,
            f"names {len(rooms):,} blocks, but the HDF5 files beside it hold {sum(counts):,}. "
            "Unpack the whole archive again.",
        )
    held_out = np.array([room.startswith(b"Area_%d_" % val_area) for room in rooms], bool)
    return dict(zip(paths, np.split(held_out, np.cumsum(counts)[:-1]), strict=True))


def _official_splits(root: Path, val_area: int) -> Splits:
    needed = [root / f"{_PREFIX}0.h5", root / _ROOM_LIST]
    if not all(path.exists() for path in needed):
        return {"train": needed}
    held_out = _held_out_blocks(root, val_area)
    return {
        "train": [path for path, blocks in held_out.items() if not blocks.all()],
        "val": [path for path, blocks in held_out.items() if blocks.any()],
    }


def _narrow(file: PointFile, split: str, val_area: int) -> PointFile:
    held_out = _held_out_blocks(file.path.parent, val_area)[file.path]
    chosen = held_out if split == "val" else ~held_out
    return file if chosen.all() else Blocks(file.path, file.options, chosen)


def fold(val_area: int) -> Layout:
    """The benchmark with one area held out."""
    rooms = s3dis.fold(val_area)
    changes = {"name": "s3dis-h5", "layout": "s3dis-h5", "reading": ReadOptions()}
    return replace(
        rooms,
        schema=rooms.schema.model_copy(update=changes),
        source="https://github.com/charlesq34/pointnet/tree/master/sem_seg (indoor3d_sem_seg_hdf5_data)",
        tree=f"{_PREFIX}<i>.h5\n{_ROOM_LIST}",
        official_splits=partial(_official_splits, val_area=val_area),
        reader=Blocks,
        narrow=partial(_narrow, val_area=val_area),
    )
