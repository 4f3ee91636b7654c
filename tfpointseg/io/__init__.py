"""Point cloud files in and out, in chunks."""

from tfpointseg.io.formats import EXTENSIONS, open_file
from tfpointseg.io.options import ReadOptions
from tfpointseg.io.point_file import CHUNK_SIZE, Chunk, FileInfo, Labels, PointFile

__all__ = ["CHUNK_SIZE", "EXTENSIONS", "Chunk", "FileInfo", "Labels", "PointFile", "ReadOptions", "open_file"]
