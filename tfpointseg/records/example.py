"""One tile as a `tf.train.Example`. Points are bytes, for speed; summaries are numbers, for validation."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfpointseg.datasets import DataSpec

_SUMMARY_POINTS = 4096


class TileRecord(NamedTuple):
    """Arrays when written and tensors when parsed. See `manifest.ENCODING`."""

    xyz: np.ndarray | tf.Tensor
    features: np.ndarray | tf.Tensor
    labels: np.ndarray | tf.Tensor
    core_points: int | tf.Tensor
    core_voxels: int | tf.Tensor
    class_counts: np.ndarray | tf.Tensor


def serialize(record: TileRecord, spec: DataSpec) -> bytes:
    example = tf.train.Example()
    fields = example.features.feature
    for name, dtype in (("xyz", "<f4"), ("features", "<f4"), ("labels", "<i2")):
        fields[name].bytes_list.value.append(np.asarray(getattr(record, name), dtype).tobytes())
    for name in ("core_points", "core_voxels", "class_counts"):
        fields[name].int64_list.value.extend(np.atleast_1d(getattr(record, name)).tolist())

    present = [name for name, count in zip(spec.class_names, record.class_counts, strict=True) if count]
    fields["classes_present"].bytes_list.value.extend(name.encode() for name in present)
    fields["points_per_voxel"].float_list.value.append(record.core_points / record.core_voxels)
    sample = record.features[: record.core_points : 1 + record.core_points // _SUMMARY_POINTS]
    for name, values in zip(spec.features, sample.T, strict=True):
        if len(known := values[np.isfinite(values)]):
            fields[f"{name}_median"].float_list.value.append(np.median(known))
            fields[f"{name}_deviation"].float_list.value.append(known.std())
    return example.SerializeToString(deterministic=True)


def parse(serialized: tf.Tensor, spec: DataSpec) -> TileRecord:
    blob, count = tf.io.FixedLenFeature([], tf.string), tf.io.FixedLenFeature([], tf.int64)
    fields = tf.io.parse_single_example(
        serialized,
        {
            **dict.fromkeys(("xyz", "features", "labels"), blob),
            **dict.fromkeys(("core_points", "core_voxels"), count),
            "class_counts": tf.io.FixedLenFeature([len(spec.classes)], tf.int64),
        },
    )
    labels = tf.cast(tf.io.decode_raw(fields["labels"], tf.int16), tf.int32)
    return TileRecord(
        xyz=tf.reshape(tf.io.decode_raw(fields["xyz"], tf.float32), [-1, 3]),
        features=tf.reshape(
            tf.io.decode_raw(fields["features"], tf.float32), [tf.size(labels), len(spec.features)]
        ),
        labels=labels,
        core_points=tf.cast(fields["core_points"], tf.int32),
        core_voxels=tf.cast(fields["core_voxels"], tf.int32),
        class_counts=fields["class_counts"],
    )
