"""Mixes simulated crops into a fine-tuning, since a network soon forgets a class that it no longer sees."""

import math
from collections.abc import Callable, Collection, Mapping

import numpy as np
import tensorflow as tf

from tfpointseg.datasets import DataSpec
from tfpointseg.datasets.schema import IGNORED
from tfpointseg.models import SegmentationModel
from tfpointseg.records.records import Records
from tfpointseg.simulation import Scene, simulate

Batches = Callable[[Records, SegmentationModel], tf.data.Dataset]

_REAL_CROPS_PER_SIMULATED = 3
# Metres. Finer voxels are taken to be of a scan from the ground.
_FINEST_AIRBORNE_VOXEL = 0.2
_AIRBORNE_SCENES, _STREETS = 16, 3
_SCENE_VOXELS = 256
# The simulator's code tables, each known by two of its classes, and its code for "anything else".
_TABLES = {"asprs": ({"ground": 2, "building": 6}, 1), "npm3d": ({"ground": 1, "building": 2}, 0)}


class Rehearsal:
    """Simulated scans, labelled with the classes of the new model.

    Attributes:
        classes: Those that the scans hold.
    """

    def __init__(self, table: str, old: DataSpec, spec: DataSpec, matches: Mapping[int, int]) -> None:
        scenes = _scenes(spec.voxel_size)
        features = [name for name in spec.features if any(name in scene.features for scene in scenes)]
        clouds = [
            {"xyz": it.xyz, "labels": getattr(it, table), **{name: it.features[name] for name in features}}
            for it in scenes
            if all(name in it.features and np.ptp(it.features[name]) for name in features)
        ]
        codes = np.unique(np.concatenate([cloud["labels"] for cloud in clouds])).tolist()
        self._records = Records.from_arrays(
            clouds, classes={f"code {code}": [code] for code in codes}, voxel_size=spec.voxel_size
        )
        theirs = list(old.classes.values())
        owners = {code: place for place, was in matches.items() for code in theirs[was]}
        # The new data may have a class of its own for what the simulator calls "anything else".
        owners.pop(_TABLES[table][1], None)
        self._labels = [IGNORED, *(owners.get(code, IGNORED) for code in codes)]
        self._columns = [features.index(name) + 1 if name in features else 0 for name in spec.features]
        self.classes: Collection[int] = set(self._labels) - {IGNORED}

    def mix(self, batches: Batches, records: Records, model: SegmentationModel) -> tf.data.Dataset:
        """The endless `batches` of `records`, with every fourth crop simulated."""
        with model.distribute_strategy.scope():
            unbuilt = SegmentationModel(self._records.spec, model.window)

        def translate(inputs: dict[str, tf.Tensor], labels: tf.Tensor) -> tuple[dict, tf.Tensor]:
            features = tf.pad(inputs["features"], [[0, 0], [0, 0], [1, 0]], constant_values=math.nan)
            features = tf.gather(features, tf.constant(self._columns, tf.int32), axis=-1)
            return inputs | {"features": features}, tf.gather(self._labels, labels + 1)

        real = batches(records, model)
        simulated = batches(self._records, unbuilt).map(tf.autograph.experimental.do_not_convert(translate))
        turns = tf.data.Dataset.from_tensor_slices(np.repeat([0, 1], [_REAL_CROPS_PER_SIMULATED, 1])).repeat()
        crops = tf.data.Dataset.choose_from_datasets([real.unbatch(), simulated.unbatch()], turns)
        return crops.batch(real.element_spec[1].shape[0], drop_remainder=True).prefetch(2)


def code_table(spec: DataSpec) -> str | None:
    """The simulator's code table that `spec` follows, if any."""
    for table, (marks, _) in _TABLES.items():
        if all(code in spec.classes.get(name, ()) for name, code in marks.items()):
            return table
    return None


def _scenes(voxel_size: float) -> list[Scene]:
    size, density = min(_SCENE_VOXELS * voxel_size, 400), max(1.3 / voxel_size**2, 0.1)
    if voxel_size < _FINEST_AIRBORNE_VOXEL:
        return [simulate("mobile", seed, size=40, density=100) for seed in range(_STREETS)]
    return [simulate("airborne", seed, size, density) for seed in range(_AIRBORNE_SCENES)]
