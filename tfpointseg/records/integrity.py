"""Checks shards against their manifest, since one cut between two records reads without any error."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tfpointseg.errors import FileError
from tfpointseg.records.framing import LENGTH
from tfpointseg.records.manifest import Split

# A record's length, and a checksum each for the length and the content.
_FRAMING_BYTES = LENGTH.size + 8
_PARALLEL_READS = 16
_REMEDY = "Copy or build the records again."


def checked_shards(folder: Path, split: Split, sizes: Mapping[str, int]) -> list[Path]:
    """A split's shards. Where the manifest has no `sizes`, their records are counted."""

    def check(name: str) -> int:
        shard = folder / name
        if not (shard.exists() and (size := shard.stat().st_size)):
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
    return [folder / name for name in split.shards]


def _count_records(shard: Path, size: int) -> int:
    """Hops from one record's length to the next."""
    records = offset = 0
    with shard.open("rb") as file:
        while offset + _FRAMING_BYTES <= size:
            file.seek(offset)
            offset += LENGTH.unpack(file.read(LENGTH.size))[0] + _FRAMING_BYTES
            records += 1
    if offset != size:
        raise FileError(shard, f"is damaged. {_REMEDY}")
    return records
