"""Checks shards against their manifest, since one cut between two records reads without any error."""

import struct
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tensorflow as tf

from tfpointseg.errors import FileError
from tfpointseg.records.manifest import Split

_LENGTH = struct.Struct("<Q")
# A record's length, and a checksum each for the length and the content.
_FRAMING_BYTES = _LENGTH.size + 8
_PARALLEL_READS = 16
_REMEDY = "Copy or build the records again."


def checked_shards(folder: str, split: Split, sizes: Mapping[str, int]) -> list[str]:
    """The addresses of a split's shards. Where the manifest has no `sizes`, their records are counted."""

    def check(name: str) -> int:
        shard = tf.io.gfile.join(folder, name)
        if not (tf.io.gfile.exists(shard) and (size := tf.io.gfile.stat(shard).length)):
            raise FileError(shard, f"is missing or empty. {_REMEDY}")
        if not sizes:
            return _count_records(shard, size)
        if size != sizes.get(name):
            raise FileError(
                shard, f"is damaged: it has {size:,} bytes, not {sizes.get(name, 0):,}. {_REMEDY}"
            )
        return 0

    with ThreadPoolExecutor(_PARALLEL_READS) as pool:
        records = sum(pool.map(check, split.shards))
    if not sizes and records != split.records:
        raise FileError(
            folder,
            f"is damaged: {split.shards[0]} and the other shards of its split hold {records:,} records, "
            f"not {split.records:,}. {_REMEDY}",
        )
    return [tf.io.gfile.join(folder, name) for name in split.shards]


def _count_records(shard: str, size: int) -> int:
    """Hops from one record's length to the next."""
    records = offset = 0
    # GFile would fill a large buffer at each hop.
    with tf.io.gfile.GFile(shard, "rb") if "://" in shard else Path(shard).open("rb", buffering=0) as file:
        while offset + _FRAMING_BYTES <= size:
            file.seek(offset)
            offset += _LENGTH.unpack(file.read(_LENGTH.size))[0] + _FRAMING_BYTES
            records += 1
    if offset != size:
        raise FileError(shard, f"is damaged. {_REMEDY}")
    return records
