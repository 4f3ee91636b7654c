"""Which reader opens which file."""

from importlib import import_module
from pathlib import Path

from tfpointseg.io.options import ReadOptions
from tfpointseg.io.point_file import PointFile

# Readers are imported on first use, since their libraries add to start-up time.
_READERS = {
    ("las", "LasFile"): (".las", ".laz"),
    ("ply", "PlyFile"): (".ply",),
    ("pcd", "PcdFile"): (".pcd",),
    ("hdf5", "Hdf5File"): (".h5", ".hdf5"),
    ("text", "TextFile"): (".xyz", ".pts", ".csv", ".tsv", ".txt", ".asc", ".xyzrgb", ".xyzi"),
}
_READER_OF_SUFFIX = {suffix: reader for reader, suffixes in _READERS.items() for suffix in suffixes}
EXTENSIONS = frozenset(_READER_OF_SUFFIX)


def open_file(path: Path | str, options: ReadOptions | None = None) -> PointFile:
    """Picks a reader by extension, in any letter case. A file with an unknown one is taken for text."""
    module, reader = _READER_OF_SUFFIX.get(Path(path).suffix.lower(), ("text", "TextFile"))
    return getattr(import_module(f"tfpointseg.io.{module}"), reader)(path, options)
