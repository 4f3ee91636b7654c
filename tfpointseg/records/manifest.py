"""What a records folder holds. It is written last, so it also marks a build as finished."""

from typing import Any

from pydantic import BaseModel, Field

from tfpointseg.datasets import DataSpec
from tfpointseg.stored import StoredDocument

MANIFEST_NAME = "manifest.json"

# Voxels. Large enough for any preset's crop, small enough that cutting one out is cheap.
TILE_EXTENT = 128
TILE_MARGIN = 16
# Voxels. Context is kept in columns half as wide as a model's, so that a turned crop's have no gaps.
TILE_REACH = 384
TILE_COLUMN = 8

ENCODING = {
    "xyz": "little-endian float32 [points, 3], metres from the tile's corner and median height",
    "features": "little-endian float32 [points, features], raw, in the order of spec.features",
    "labels": "little-endian int16 [points], index into spec.classes, then any_of; -1 where ignored",
    "core_points": "the first this many points are the tile's own; the rest are its margin",
    "context": "as xyz, [columns, 3]: the middle and the lowest height of each column in reach",
}


class Split(BaseModel):
    """Counts are of thinned points in the tiles' cores.

    Attributes:
        shards: File names within the records folder.
        voxels: Occupied voxels. Records keep up to eight points in each.
        class_counts: For each of the spec's `label_names`.
    """

    shards: list[str]
    records: int
    points: int
    voxels: int
    class_counts: list[int]


class Manifest(StoredDocument):
    """`dataset` is `Dataset.to_dict()`, which names the files that the records were built from."""

    format_version: int = 1
    spec: DataSpec
    splits: dict[str, Split]
    dataset: dict[str, Any]
    shard_sizes: dict[str, int] = Field(default_factory=dict)  # In bytes. Earlier builds did not note them.
    tile_extent: int = TILE_EXTENT
    tile_margin: int = TILE_MARGIN
    encoding: dict[str, str] = ENCODING
