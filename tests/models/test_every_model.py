import keras
import numpy as np
import pytest
import tensorflow as tf

from tests import scenes
from tests.layers.contract import Contract, Subject
from tests.models.tiny import TINY, VARIANTS
from tfpointseg.inference.window_graph import label_window
from tfpointseg.models import MODELS


def through_padding(model, features, cloud, training):
    def padded(flat):
        return tf.RaggedTensor.from_row_splits(flat, cloud.row_splits, validate=False).to_tensor()

    mask = padded(tf.ones_like(cloud.xyz[:, 0], tf.bool))
    logits = model({"xyz": padded(cloud.xyz), "features": padded(features), "mask": mask}, training=training)
    return tf.boolean_mask(logits, mask)


@pytest.fixture(params=[*MODELS, *(pytest.param(name, marks=pytest.mark.slow) for name in VARIANTS)])
def subject(request):
    kind, options = MODELS[request.param.split(",")[0]], (TINY | VARIANTS)[request.param]
    return Subject(kind, {"spec": scenes.SPEC, **options}, len(scenes.CLASSES), through_padding, channels=1)


class TestModels(Contract):
    @pytest.mark.parametrize("training", [False, True])
    def test_what_lies_in_the_padding_changes_nothing(self, subject, training):
        features, cloud = subject.batch([200])
        real = np.random.default_rng(0).random(200) < 0.7
        xyz, features = cloud.xyz.numpy()[None], features.numpy()[None]
        bare = {"xyz": xyz[:, real], "features": features[:, real], "mask": real[None, real]}
        features[:, ~real] = np.nan
        expected = subject.make()(bare, training=training)
        logits = subject.make()({"xyz": xyz, "features": features, "mask": real[None]}, training=training)
        np.testing.assert_array_equal(logits.numpy()[:, real], expected)
        assert not logits.numpy()[:, ~real].any()

    def test_neither_storage_order_nor_place_nor_chance_changes_an_answer(self, subject):
        model, (xyz, features, _) = subject.make(), scenes.town(0, side=16)
        xyz = np.round(xyz * 64) / 64
        order = np.random.default_rng(0).permutation(len(xyz))
        classes, confidence, _ = label_window(model, xyz, features)
        keras.utils.set_random_seed(1)
        elsewhere = label_window(model, xyz[order] + [-64e3, 32e3, 960], features[order])
        np.testing.assert_array_equal(elsewhere[0], classes.numpy()[order])
        np.testing.assert_array_equal(elsewhere[1], confidence.numpy()[order])
        assert np.ptp(confidence) > 0
