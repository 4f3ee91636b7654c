"""Which reader opens which file."""

import re
from importlib import import_module
from pathlib import Path

from tfpointseg.errors import FileError
from tfpointseg.io.options import ReadOptions
from tfpointseg.io.point_file import PointFile
from tfpointseg.paths import as_path

# Readers are imported on first use, since their libraries add to start-up time.
_READERS = {
    ("las", "LasFile"): (".las", ".laz"),
    ("ply", "PlyFile"): (".ply",),
    ("pcd", "PcdFile"): (".pcd",),
    ("hdf5", "Hdf5File"): (".h5", ".hdf5"),
    ("e57", "E57File"): (".e57",),
    ("numpy_files", "NpyFile"): (".npy",),
    ("numpy_files", "NpzFile"): (".npz",),
    ("text", "TextFile"): (".xyz", ".pts", ".csv", ".tsv", ".txt", ".asc", ".xyzrgb", ".xyzi"),
}
_READER_OF_SUFFIX = {suffix: reader for reader, suffixes in _READERS.items() for suffix in suffixes}
EXTENSIONS = frozenset(_READER_OF_SUFFIX)
_UNSUPPORTED = "which is not a supported format."
_NOT_TEXT = {
    rb"ASTM-E57": "is E57 under another extension. Rename it to end in .e57.",
    rb"\x93NUMPY": "is a NumPy array under another extension. Rename it to end in .npy.",
    rb"PK\x03\x04|\x1f\x8b|7z\xbc\xaf": f"is an archive, {_UNSUPPORTED} Unpack it; save a workbook as CSV.",
    rb"II[*+]\0|MM\0[*+]": f"is a TIFF raster, {_UNSUPPORTED} Give the points that it was made from.",
    rb"(?i)\s*n(cols|rows)\s+\d": f"is an ESRI raster, {_UNSUPPORTED} Give the points that it was made from.",
    rb"LASF": "is LAS or LAZ under another extension. Rename it to end in .las or .laz.",
    rb"\xff\xfe|\xfe\xff|([^\0]\0){4}": "is UTF-16 text. Save it as UTF-8.",
}


def open_file(path: Path | str, options: ReadOptions | None = None) -> PointFile:
    """Picks a reader by extension, in any letter case. A file with an unknown one is taken for text."""
    module, reader = _READER_OF_SUFFIX.get(as_path(path).suffix.lower(), ("text", "TextFile"))
    return getattr(import_module(f"tfpointseg.io.{module}"), reader)(path, options)


def check_is_text(path: Path, head: bytes) -> None:
    """Says what a file that was taken for text is, if its first bytes show it to be something else."""
    for start, problem in _NOT_TEXT.items():
        if re.match(start, head):
            raise FileError(path, problem)
    if len(re.findall(rb"[\0-\x08\x0e-\x1f]", head)) > max(2, len(head) // 16):
        formats = "LAS, LAZ, E57, PLY, PCD, HDF5, NumPy or text"
        raise FileError(path, f"is binary data, {_UNSUPPORTED} Save it as {formats}.")
