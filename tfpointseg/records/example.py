"""Parses one tile from its `tf.train.Example`, which `encoding` writes."""

import tensorflow as tf

from tfpointseg.datasets import DataSpec
from tfpointseg.records.encoding import TileRecord

__all__ = ["TileRecord", "parse"]


def parse(serialized: tf.Tensor, spec: DataSpec) -> TileRecord:
    blob, count = tf.io.FixedLenFeature([], tf.string), tf.io.FixedLenFeature([], tf.int64)
    fields = tf.io.parse_single_example(
        serialized,
        {
            **dict.fromkeys(("xyz", "features", "labels"), blob),
            **dict.fromkeys(("core_points", "core_voxels"), count),
            "class_counts": tf.io.FixedLenFeature([len(spec.label_names)], tf.int64),
            "context": tf.io.FixedLenFeature([], tf.string, ""),  # Records from 0.1.0 have none.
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
        context=tf.reshape(tf.io.decode_raw(fields["context"], tf.float32), [-1, 3]),
    )
