"""Reading the point records of LAS and LAZ."""

from collections.abc import Iterator, Sequence

import laspy
import lazrs
import numpy as np
from laspy import DecompressionSelection as Layers

from tfpointseg.io.damage import damaged, opened
from tfpointseg.io.las_header import LASZIP, LasHeader, decoding

_LAYER_OF_FIELD = {
    **dict.fromkeys(
        ("X", "Y", "return_number", "number_of_returns", "scanner_channel"), Layers.XY_RETURNS_CHANNEL
    ),
    **dict.fromkeys(("red", "green", "blue"), Layers.RGB),
    "Z": Layers.Z,
    "classification": Layers.CLASSIFICATION,
    "withheld": Layers.FLAGS,
    "intensity": Layers.INTENSITY,
    "nir": Layers.NIR,
}


def read_points(
    header: LasHeader, size: int, names: Sequence[str] | None = None
) -> Iterator[laspy.PackedPointRecord]:
    """Yields `size` records at a time. In LAZ formats 6 to 10, only `names` are sure to be decoded."""
    count, dtype = header.parsed.point_count, header.point_format.dtype()
    if count == 0:
        return
    with opened(header.path, header.parsed.offset_to_point_data) as stream:
        decompressor = None
        if header.parsed.are_points_compressed:
            kind = lazrs.ParLasZipDecompressor if len(header.laz_chunks) > 1 else lazrs.LasZipDecompressor
            with decoding(header.path):
                decompressor = kind(stream, header.payloads(LASZIP)[0], _layers(header, names).to_lazrs())
        for first in range(0, count, size):
            data = np.empty(min(size, count - first) * dtype.itemsize, np.uint8)
            if decompressor:
                with decoding(header.path):
                    decompressor.decompress_many(data)
            elif stream.readinto(data) < len(data):  # type: ignore[attr-defined]
                raise damaged(header.path, "it is cut short")
            yield laspy.PackedPointRecord(data.view(dtype), header.point_format)


def _layers(header: LasHeader, names: Sequence[str] | None) -> Layers:
    if names is None:
        return Layers.all()
    extra = dict.fromkeys(header.point_format.extra_dimension_names, Layers.ALL_EXTRA_BYTES)
    layers = Layers.base()
    for name in names:
        layers |= (_LAYER_OF_FIELD | extra).get(name, Layers.all())
    return layers
