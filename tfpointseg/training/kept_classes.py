"""Keeps the classes that the new data does not label, by letting the start model label them.

Left to the new labels, a kept class would be unlearned wherever they lump its points under another code.
"""

import logging
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfpointseg.datasets import DataSpec
from tfpointseg.models import SegmentationModel
from tfpointseg.records.records import Records

logger = logging.getLogger(__name__)

_SURVEYED_BATCHES = 24
# A label lumps a class if it holds this share of it. Under other labels, the start model is taken to err.
_LUMPED_SHARE = 0.25
_FEWEST_POINTS_FOUND = 20
# LAS's "never classified" and "unclassified".
_CATCH_ALL_CODES = {0, 1}


def with_kept_classes(old: DataSpec, new: DataSpec, matches: Mapping[int, int]) -> DataSpec:
    """`new`, and after its classes those of `old` that it has no match for."""
    classes = dict(new.classes)
    for place, (name, codes) in enumerate(old.classes.items()):
        if place in matches.values():
            continue
        if codes[0] in new.class_codes:
            owner = next(owner for owner, own in new.classes.items() if codes[0] in own)
            logger.warning("%s is not kept, because the new data gives its code to %s.", name, owner)
        else:
            classes[name] = tuple(code for code in codes if code not in new.class_codes)
    taken = {code for codes in classes.values() for code in codes}
    fields = dict(new) | {"classes": classes, "ignore": [code for code in new.ignore if code not in taken]}
    if new.unlabelled_code in taken:
        del fields["unlabelled_code"]
    return DataSpec.model_validate(fields)


class KeptClasses:
    """Where the start model's answer replaces a label.

    Args:
        old: Of the start model.
        records: The new data.
        spec: Of the new model.
        matches: For each class of `spec`, that of `old`.

    Attributes:
        kept: The classes of `spec` that the start model knows, and that no training point is labelled as.
        found_in: For those that the start model finds in the new data, the labels that lump them.
    """

    def __init__(self, old: DataSpec, records: Records, spec: DataSpec, matches: Mapping[int, int]) -> None:
        self._spec, self._matches, own = spec, matches, len(records.spec.classes)
        counts = records.manifest.splits["train"].class_counts
        self._counts = np.insert(np.array(counts, np.float64), own, [0] * (len(spec.classes) - own))
        self.kept = [place for place in matches if not self._counts[place]]
        self.found_in: dict[int, list[str]] = {}
        # The class that each of the start model's is kept as, or -1.
        self._kept_as = np.full(len(old.classes), -1, np.int32)
        self._kept_as[[matches[place] for place in self.kept]] = self.kept
        # The rows of these tables are labels, from -1 on.
        self._lumps = np.zeros((1 + len(spec.label_names), len(spec.classes)), bool)

    def survey(self, start: SegmentationModel, batches: tf.data.Dataset) -> None:
        """Finds the labels that lump each kept class."""
        spec, found = self._spec, np.zeros((len(self._lumps), 1 + len(self._spec.classes)))
        answer = tf.function(lambda inputs: self._answers(start(inputs)), autograph=False)
        for inputs, labels in batches.take(_SURVEYED_BATCHES):
            real = inputs["mask"].numpy()
            np.add.at(found, (labels.numpy()[real] + 1, answer(inputs).numpy()[real] + 1), 1)
        totals, found = found.sum(axis=1), found[:, 1:]
        absent = found.sum(axis=0) < _FEWEST_POINTS_FOUND
        self._lumps = absent | (found >= _LUMPED_SHARE * found.sum(axis=0))
        self._lumps[0] = True
        self._lumps[1 + len(spec.classes) :] |= spec.membership[len(spec.classes) :]
        for place, codes in enumerate(spec.classes.values()):
            # The start model mistakes a class that is new to it for one of its own, and must not erase it.
            is_new = place not in self._matches and not _CATCH_ALL_CODES.intersection(codes)
            if is_new and 2 * found[1 + place] @ self._lumps[1 + place] > totals[1 + place]:
                self._lumps[1 + place] = False

        names, used = ["unlabelled points", *spec.label_names], found * self._lumps
        for place in self.kept:
            if used[:, place].sum() >= _FEWEST_POINTS_FOUND:
                self.found_in[place] = [names[row] for row in np.flatnonzero(used[:, place])]
        moved = self._counts[:, None] * used[1:] / np.maximum(totals[1:, None], 1)
        unlabelled = self._counts.sum() * used[0] / max(totals[1:].sum(), 1)
        self._counts -= moved.sum(axis=1)
        self._counts[: len(spec.classes)] += moved.sum(axis=0) + unlabelled

    @property
    def counts(self) -> np.ndarray:
        """About how many training points have each label, once the start model has had its say."""
        counts = self._counts.copy()
        # A class that the survey missed weighs as much as the rarest other one.
        counts[self.kept] = np.where(counts[self.kept] > 0, counts[self.kept], counts[counts > 0].min())
        return counts

    def teach(self, model: keras.Model, start: SegmentationModel) -> None:
        """Makes `model` train and validate on the mended labels. `start` must be on the same devices."""

        def mending(step: Callable[[Any], Any]) -> Callable[[Any], Any]:
            def mended_step(data: Any) -> Any:
                inputs, labels = data
                answers = self._answers(start(inputs, training=False))
                cells = tf.stack([labels + 1, tf.maximum(answers, 0)], axis=-1)
                replaced = inputs["mask"] & (answers >= 0) & tf.gather_nd(self._lumps, cells)
                return step((inputs, tf.where(replaced, answers, labels)))

            return mended_step

        model.train_step, model.test_step = mending(model.train_step), mending(model.test_step)

    def _answers(self, logits: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._kept_as, tf.argmax(logits, axis=-1))
