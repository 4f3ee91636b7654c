import atexit
import hashlib
import logging
import math
import os
import tempfile
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfpointseg.datasets import Schema
from tfpointseg.errors import FileError, UserError
from tfpointseg.models import SegmentationModel
from tfpointseg.models.distributed_fit import spans_workers
from tfpointseg.paths import as_path, in_bucket, read_range
from tfpointseg.records import crops, example
from tfpointseg.records.augmentation import Augmentation
from tfpointseg.records.example import TileRecord
from tfpointseg.records.framing import read_records
from tfpointseg.records.integrity import checked_shards
from tfpointseg.records.manifest import MANIFEST_NAME, Manifest, Split
from tfpointseg.tiling import Window

logger = logging.getLogger(__name__)

_SHUFFLED_POINTS = 1_500_000
_OPEN_SHARDS = 8
_SHARDS_IN_DIGEST = 16
_PADDING = {"xyz": 0.0, "features": 0.0, "mask": False, "context": math.nan}

# No function here needs AutoGraph, whose rewriting would take seconds at each start.
_as_written = tf.autograph.experimental.do_not_convert


class Records:
    """A folder that `tfpointseg build` wrote, as `tf.data` pipelines.

    Args:
        folder: A path or an address.

    Example:
        `model.fit(records.dataset("train", model), validation_data=records.dataset("val", model))`
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._path = as_path(folder)
        self.folder = str(self._path)
        if not (path := self._path / MANIFEST_NAME).exists():
            raise FileError(folder, "holds no finished records. Make them with `tfpointseg build`.")
        self.manifest = Manifest.parse(path.read_bytes(), path)
        self._failure: UserError | OSError | None = None
        self.spec = self.manifest.spec

    @classmethod
    def from_arrays(
        cls,
        train: Sequence[Mapping[str, ArrayLike]],
        val: Sequence[Mapping[str, ArrayLike]] = (),
        *,
        classes: Mapping[str, Sequence[int]],
        voxel_size: float | None = None,
        folder: str | os.PathLike[str] | None = None,
        **schema: Any,
    ) -> "Records":
        """Builds records from clouds in memory, as `tfpointseg build` does from files.

        Args:
            train: Clouds, each a dict of `xyz` (`[n, 3]` metres), `labels` (`[n]` codes) and an `[n]` array
                for each feature. Each is a scene of its own, unless `scenes="survey"` is given.
            val: Clouds to validate on.
            classes: Each class's codes among the labels, such as `{"ground": [2]}`.
            voxel_size: In metres. By default it follows the point spacing.
            folder: Where to keep the records. By default they are deleted when Python exits.
            schema: Further keys of a dataset file: `ignore`, `any_of`, `features`, `scenes` or `name`.
        """
        from tfpointseg.pipelines.clouds import build_from_clouds

        if folder is None:
            scratch = tempfile.TemporaryDirectory(prefix="tfpointseg-records-")
            # Not sooner, since a dataset may outlive its `Records`.
            atexit.register(scratch.cleanup)
            folder = scratch.name
        build_from_clouds({"train": train, "val": val}, folder, voxel_size, {"classes": classes, **schema})
        return cls(folder)

    def class_weights(self, power: float, split: str = "train") -> np.ndarray:
        """Each label's frequency to the `-power`, scaled so that the mean point weighs 1.

        A set of classes is taken to be as frequent as it and its members together.
        """
        return label_weights(self.spec, np.array(self._split(split).class_counts, np.float64), power)

    def steps_per_epoch(self, model: SegmentationModel, batch_size: int = 4) -> int:
        """Batches that hold about as many points as the training split has voxels."""
        return math.ceil(self._split("train").voxels / (model.window.points * batch_size))

    def dataset(
        self,
        split: str,
        model: SegmentationModel,
        batch_size: int = 4,
        *,
        seed: int | Sequence[int] = 0,
        augmentation: Augmentation | None = None,
        balance: float = 0.5,
        endless: bool = False,
    ) -> tf.data.Dataset:
        """Batches of `(inputs, labels)` for `model`; labels index its `label_names`, or are -1.

        `"train"` gives an epoch of random crops, new ones on each pass. Any other split gives regular
        windows, in which each voxel is scored once. If the model spans several workers, each draws crops
        of its own, and they share the windows out.

        Args:
            split: A split of the dataset.
            model: Its window sets the size of the crops.
            batch_size: Crops in a batch, over all replicas. It is rounded up to a multiple of them.
            seed: The same seed gives the same batches.
            augmentation: Replaces the default `Augmentation()`.
            balance: Crops are centred on a point with a chance of its class's frequency to the `-balance`.
            endless: Whether training crops go on for ever, for `fit(steps_per_epoch=...)`.
        """
        self.check_model(model)
        shards = tf.data.Dataset.from_tensor_slices([os.fsencode(str(it)) for it in self._shards(split)])
        window, strategy = model.window, model.distribute_strategy
        batch_size = whole_batch(batch_size, strategy)

        if split != "train":
            extent = self.manifest.tile_extent
            cut = partial(crops.validation_windows, tile_extent=extent, spec=self.spec, window=window)
            windows = self._tiles(shards.flat_map(self._read)).flat_map(_as_written(cut))
            windows = self._labelled_for(model, _batch(windows, batch_size))
            return _with_options(windows.prefetch(2), tf.data.experimental.AutoShardPolicy.DATA)

        # Workers draw from all shards, as a shard each would overweigh the points of small shards.
        seed = _worker_seed(seed, strategy)
        stream = self._crops(shards, window, augmentation or Augmentation(), balance, seed)
        # Keras traces its step again when a second shape comes, and padding costs a model nothing.
        stream = self._labelled_for(model, _batch(stream, batch_size, window.points))
        if not endless:
            steps = self.steps_per_epoch(model, batch_size)
            stream = stream.take(steps).apply(tf.data.experimental.assert_cardinality(steps))
        return _with_options(stream.prefetch(4), tf.data.experimental.AutoShardPolicy.OFF)

    def digest(self) -> str:
        """Stays the same when the records move, and changes when they are built from other data."""
        digest = hashlib.sha256(self.manifest.model_dump_json(include={"spec", "splits"}).encode())
        for shard in self._shards("train")[:_SHARDS_IN_DIGEST]:
            # Its last record's checksum.
            digest.update(read_range(shard, max(shard.stat().st_size - 4, 0), 4))
        return digest.hexdigest()

    @contextmanager
    def naming_damage(self) -> Iterator[None]:
        """Turns TensorFlow's error about a corrupt record, which names no file, into one that does."""
        try:
            yield
        except tf.errors.OpError as error:
            if self._failure:
                raise self._failure from error
            for split in self.manifest.splits if isinstance(error, tf.errors.DataLossError) else ():
                for shard in self._shards(split):
                    deque(read_records(shard), maxlen=0)
            raise

    def _shards(self, split: str) -> list[Path]:
        return checked_shards(self._path, self._split(split), self.manifest.shard_sizes)

    @_as_written
    def _read(self, shard: tf.Tensor) -> tf.data.Dataset:
        if not in_bucket(self._path):
            return tf.data.TFRecordDataset(shard)
        return tf.data.Dataset.from_generator(
            self._stream, args=(shard,), output_signature=tf.TensorSpec([], tf.string)
        )

    def _stream(self, shard: bytes) -> Iterator[bytes]:
        try:
            yield from read_records(as_path(os.fsdecode(shard)))
        except (UserError, OSError) as error:
            self._failure = error  # TensorFlow keeps only its text.
            raise

    def _crops(
        self, shards: tf.data.Dataset, window: Window, augmentation: Augmentation, balance: float, seed: int
    ) -> tf.data.Dataset:
        split = self._split("train")
        weights = tf.constant(self.class_weights(balance))
        # Few crops a visit mix the batches well; many spare reading and parsing.
        crops_per_pass = max(min(split.voxels / window.points, 16 * split.records), 2 * split.records)
        crops_per_weight = crops_per_pass / sum(split.class_counts)

        @_as_written
        def crops_of_tile(visit_seed: tf.Tensor, tile: TileRecord) -> tf.data.Dataset:
            count_seed, centre_seed, crop_seed = tf.unstack(tf.random.split(visit_seed, 3))
            labels = tile.labels[: tile.core_points]
            shares = tf.cumsum(tf.gather(tf.pad(tf.cast(weights, tf.float64), [[1, 0]]), labels + 1))
            rounding = tf.random.stateless_uniform([], count_seed, dtype=tf.float64)
            count = tf.cast(shares[-1] * crops_per_weight + rounding, tf.int32)
            draws = shares[-1] * tf.random.stateless_uniform([count], centre_seed, dtype=tf.float64)
            centres = tf.searchsorted(shares[:-1], draws, side="right")
            cut = partial(crops.training_crop, tile, spec=self.spec, window=window, augmentation=augmentation)
            seeds = tf.random.split(crop_seed, count)
            return tf.data.Dataset.from_tensor_slices((centres, seeds)).map(_as_written(cut))

        files = shards.shuffle(len(split.shards), seed).repeat()
        serialized = files.interleave(self._read, cycle_length=min(len(split.shards), _OPEN_SHARDS))
        seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).batch(2, drop_remainder=True)
        stream = tf.data.Dataset.zip(seeds, self._tiles(serialized)).flat_map(crops_of_tile)
        return stream.shuffle(math.ceil(min(_SHUFFLED_POINTS / window.points, 2 * crops_per_pass)), seed)

    def _labelled_for(self, model: SegmentationModel, batches: tf.data.Dataset) -> tf.data.Dataset:
        """Moves the labels of sets behind the model's further classes."""
        own, further = len(self.spec.classes), len(model.spec.classes) - len(self.spec.classes)
        if not (further and self.spec.any_of):
            return batches
        return batches.map(_as_written(lambda inputs, it: (inputs, tf.where(it < own, it, it + further))))

    def _tiles(self, serialized: tf.data.Dataset) -> tf.data.Dataset:
        return serialized.map(_as_written(partial(example.parse, spec=self.spec)))

    def _split(self, name: str) -> Split:
        if name not in self.manifest.splits:
            raise FileError(self.folder, f"has no split {name!r}, only {', '.join(self.manifest.splits)}.")
        return self.manifest.splits[name]

    def check_model(self, model: SegmentationModel) -> None:
        """Refuses a model for other data. It may have further classes, after those of the records."""
        for field in ("class_names", "features", "voxel_size"):
            ours, theirs = getattr(self.spec, field), getattr(model.spec, field)
            if ours != (theirs[: len(ours)] if field == "class_names" else theirs):
                raise FileError(
                    self.folder,
                    f"has {field} {ours}, but the model has {theirs}. Create the model from `records.spec`.",
                )


def label_weights(spec: Schema, counts: np.ndarray, power: float) -> np.ndarray:
    classes, frequencies = len(spec.classes), counts.copy()
    frequencies[classes:] += spec.membership[classes:] @ counts[:classes]
    weights = np.where(counts > 0, np.maximum(frequencies, 1) ** -power, 0)
    return (weights * counts.sum() / (weights @ counts)).astype(np.float32)


def whole_batch(size: int, strategy: tf.distribute.Strategy) -> int:
    """The least batch size from `size` up that gives each replica as many crops."""
    replicas = strategy.num_replicas_in_sync
    whole = math.ceil(size / replicas) * replicas
    if whole != size:
        logger.info("A batch holds %d crops in place of %d, to suit %d devices.", whole, size, replicas)
    return whole


def _worker_seed(seed: int | Sequence[int], strategy: tf.distribute.Strategy) -> int:
    task = strategy.cluster_resolver if spans_workers(strategy) else None
    worker = (int(task.task_type == "chief"), task.task_id) if task else ()
    return int(np.random.SeedSequence(seed, spawn_key=worker).generate_state(1)[0])


def _with_options(batches: tf.data.Dataset, policy: tf.data.experimental.AutoShardPolicy) -> tf.data.Dataset:
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = policy
    # Nothing here needs the tuner, and freeing an iterator waits up to a minute for its thread to wake.
    options.autotune.enabled = False
    return batches.with_options(options)


def _batch(examples: tf.data.Dataset, size: int, points: int | None = None) -> tf.data.Dataset:
    inputs, _ = examples.element_spec
    rows = {name: points and crops.CONTEXT_ROWS if name == "context" else points for name in inputs}
    shapes = {name: [rows[name], *spec.shape[1:]] for name, spec in inputs.items()}
    padding = {name: _PADDING[name] for name in inputs}
    return examples.padded_batch(size, (shapes, [points]), (padding, -1), drop_remainder=points is not None)
