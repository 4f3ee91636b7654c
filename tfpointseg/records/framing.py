"""The TFRecord framing.

Beam's `WriteToTFRecord` cannot order a shard's records, and importing TensorFlow for its writer would double
the time of a small build. TensorFlow's reader reaches no S3.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import google_crc32c

from tfpointseg.errors import FileError

LENGTH = struct.Struct("<Q")
_MASK = 0xA282EAD8


def write_record(file: BinaryIO, record: bytes) -> int:
    """Returns the number of bytes written."""
    parts = (LENGTH.pack(len(record)), record)
    return sum(file.write(part) + file.write(_checksum(part)) for part in parts)


def read_records(shard: Path) -> Iterator[bytes]:
    with shard.open("rb") as file:

        def checked(part: bytes) -> bytes:
            if file.read(4) != _checksum(part):
                raise FileError(shard, "is damaged. Copy or build the records again.")
            return part

        while length := file.read(LENGTH.size):
            yield checked(file.read(LENGTH.unpack(checked(length))[0]))


def _checksum(part: bytes) -> bytes:
    crc = google_crc32c.value(part)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + _MASK) & 0xFFFFFFFF)
