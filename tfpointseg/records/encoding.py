"""Writes a tile as a `tf.train.Example`. Points are bytes, for speed; summaries are plain, for validation.

The messages are declared here because importing TensorFlow would double the time of a small build.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import proto

from tfpointseg.datasets import DataSpec

_SUMMARY_POINTS = 2048
_SHARES = (np.arange(32) + 0.5) / 32
_TOP_SHARES = 4  # A feature's level is the magnitude that about a tenth of the points exceed.
_VOXELS_THAT_SHOULD_VARY = 1000


class TileRecord(NamedTuple):
    """Arrays when written and tensors when parsed. See `manifest.ENCODING`."""

    xyz: Any
    features: Any
    labels: Any
    core_points: Any
    core_voxels: Any
    class_counts: Any
    context: Any


class BytesList(proto.Message):
    value = proto.RepeatedField(proto.BYTES, number=1)


class FloatList(proto.Message):
    value = proto.RepeatedField(proto.FLOAT, number=1)


class Int64List(proto.Message):
    value = proto.RepeatedField(proto.INT64, number=1)


class Feature(proto.Message):
    bytes_list = proto.Field(BytesList, number=1, oneof="kind")
    float_list = proto.Field(FloatList, number=2, oneof="kind")
    int64_list = proto.Field(Int64List, number=3, oneof="kind")


class Features(proto.Message):
    feature = proto.MapField(proto.STRING, Feature, number=1)


class Example(proto.Message):
    features = proto.Field(Features, number=1)


def serialize(record: TileRecord, spec: DataSpec, density: float) -> bytes:
    """Encodes a record of arrays. `density` is in points a square metre of surface, before thinning."""
    example = Example.pb()()
    fields = example.features.feature
    for name, dtype in (("xyz", "<f4"), ("features", "<f4"), ("labels", "<i2"), ("context", "<f4")):
        fields[name].bytes_list.value.append(np.asarray(getattr(record, name), dtype).tobytes())
    for name in ("core_points", "core_voxels", "class_counts"):
        fields[name].int64_list.value.extend(np.atleast_1d(getattr(record, name)).tolist())
    for name, values in _summaries(record, spec, density):
        if isinstance(values[0], str):
            fields[name].bytes_list.value.extend(value.encode() for value in values)
        else:
            fields[name].float_list.value.extend(values)
    return example.SerializeToString(deterministic=True)


def _summaries(record: TileRecord, spec: DataSpec, density: float) -> Iterator[tuple[str, list]]:
    """What validation sees, since TFDV cannot look inside bytes. docs/validation.md describes each."""
    counts = np.asarray(record.class_counts)
    for name, count in zip(spec.label_names, counts.tolist(), strict=True):
        if count:
            yield f"class/{name}", [count]
    classes = np.searchsorted(counts.cumsum(), _SHARES * counts.sum())
    yield "class_mix", [spec.label_names[index] for index in classes]
    yield "density", [density]
    yield "density_level", [_level(density)]

    sample = record.features[: record.core_points : 1 + record.core_points // _SUMMARY_POINTS]
    for column, name in enumerate(spec.features):
        known = np.sort(sample[np.isfinite(sample[:, column]), column])
        if len(known):
            quantiles = known[(_SHARES * len(known)).astype(int)]
            yield f"quantiles/{name}", quantiles.tolist()
            yield f"level/{name}", [_level(np.sort(np.abs(quantiles))[-_TOP_SHARES])]
        if record.core_voxels >= _VOXELS_THAT_SHOULD_VARY:
            # Missing values count as constant ones. The sample may have missed the few that differ.
            values = (
                known
                if len(known) and known[0] < known[-1]
                else record.features[: record.core_points, column]
            )
            yield f"varies/{name}", [float(np.fmin.reduce(values) < np.fmax.reduce(values))]


def _level(magnitude: float) -> str:
    """The nearest power of the square root of two, as a category."""
    return f"{2 ** (round(2 * math.log2(magnitude)) / 2) if magnitude else 0:.3g}"
