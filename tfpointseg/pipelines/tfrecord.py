"""The TFRecord framing.

Beam's `WriteToTFRecord` cannot order a shard's records, and importing TensorFlow for its writer would double
the time of a small build.
"""

import struct
from typing import BinaryIO

import google_crc32c

_MASK = 0xA282EAD8


def write_record(file: BinaryIO, record: bytes) -> int:
    """Returns the number of bytes written."""
    size = 0
    for part in (struct.pack("<Q", len(record)), record):
        crc = google_crc32c.value(part)
        masked = struct.pack("<I", ((crc >> 15 | crc << 17) + _MASK) & 0xFFFFFFFF)
        file.write(part)
        file.write(masked)
        size += len(part) + len(masked)
    return size
