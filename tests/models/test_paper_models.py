import numpy as np
import pytest
import tensorflow as tf

import tfpointseg
from tests import scenes
from tests.layers.clouds import random_batch, randomize
from tests.models.tiny import TINY
from tfpointseg import layers, models
from tfpointseg.errors import UserError
from tfpointseg.inference.window_graph import label_window
from tfpointseg.training.config import TrainingConfig

PAPER_MODELS = ["pointsift", "adconvnet_sagc", "pointnet2"]


def trace_of(model, points):
    """The class, output points and output channels of each large layer, in the order in which they run."""
    steps = []

    def record(layer):
        call = layer.call

        def recording(*args, **kwargs):
            output = call(*args, **kwargs)
            steps.append((type(layer).__name__, *output.shape))
            return output

        layer.call = recording

    for layer in filter(None, [*model.downs, *model.ups, *model.down_modules, *model.up_modules]):
        record(layer)
    features, cloud = random_batch([points], channels=1)
    model.point_logits(cloud._replace(xyz=8 * cloud.xyz), features)
    return steps


def steps(name, *sizes):
    return [(name, *size) for size in sizes]


def test_pointsift_is_figure_5_of_its_paper():
    model = models.create("pointsift", scenes.SPEC, "paper")
    assert trace_of(model, model.window.points) == [
        ("PointSIFT", 8192, 64),
        ("SetAbstraction", 1024, 128),
        ("PointSIFT", 1024, 128),
        ("SetAbstraction", 256, 256),
        ("PointSIFT", 256, 256),
        ("SetAbstraction", 64, 512),
        ("FeaturePropagation", 256, 512),
        ("PointSIFT", 256, 512),
        ("FeaturePropagation", 1024, 256),
        ("PointSIFT", 1024, 256),
        ("FeaturePropagation", 8192, 128),
        ("PointSIFT", 8192, 128),
    ]


def test_adconvnet_is_figure_1_of_its_paper():
    model = models.create("adconvnet_sagc", scenes.SPEC, "paper")
    assert trace_of(model, model.window.points) == [
        *steps("ADConv", (1024, 64), (256, 128), (64, 256), (16, 512)),
        ("SAGC", 16, 512),
        *steps("FeaturePropagation", (64, 256), (256, 256), (1024, 128), (4096, 128)),
    ]


def test_pointnet2_has_its_papers_sizes():
    model = models.create("pointnet2", scenes.SPEC, "paper")
    assert trace_of(model, model.window.points) == [
        *steps("SetAbstraction", (1024, 64), (256, 128), (64, 256), (16, 512)),
        *steps("FeaturePropagation", (64, 256), (256, 256), (1024, 128), (8192, 128)),
    ]


@pytest.mark.parametrize(
    ("name", "options", "before_the_way_up"),
    [
        ("pointsift", {"module": "none"}, "SetAbstraction SetAbstraction"),
        ("pointsift", {"module": "ball"}, "SetAbstraction SetAbstraction SetAbstraction"),
        ("adconvnet_sagc", {"sagc": False}, "ADConv ADConv"),
        ("adconvnet_sagc", {"aggregation": "set_abstraction"}, "SetAbstraction SetAbstraction SAGC"),
    ],
)
def test_a_variant_swaps_the_layers_that_it_names(name, options, before_the_way_up):
    model = models.create(name, scenes.SPEC, **TINY[name], **options)
    assert " ".join(step[0] for step in trace_of(model, 40)).startswith(f"{before_the_way_up} Feature")


def test_constant_attention_weighs_all_neighbours_alike():
    model = models.create("adconvnet_sagc", scenes.SPEC, **TINY["adconvnet_sagc"], aggregation="mean")
    rows, weights = randomize(model).downs[0].attention_map(*random_batch([60], model.stem))
    real = rows.numpy() >= 0
    np.testing.assert_allclose(weights, real / real.sum(axis=1, keepdims=True), atol=1e-6)


@pytest.mark.parametrize("sagc", [False, True])
def test_only_sagc_sees_beyond_the_balls(sagc):
    model = randomize(models.create("adconvnet_sagc", scenes.SPEC, **TINY["adconvnet_sagc"], sagc=sagc))
    features, cloud = random_batch([400], model.encoder.channels)
    far = np.arange(400)[:, None] >= 200
    cloud = layers.Cloud(cloud.xyz + 100.0 * far, cloud.row_splits)
    before, after = (model.network(cloud, x, False)[:200] for x in (features, tf.where(far, 3.0, features)))
    assert np.allclose(before, after, atol=1e-6) != sagc


def dense_share_of_centres(model):
    """Of a plane whose one half has 16 points a voxel and the other one, thinned as prediction does."""
    cells = np.argwhere(np.ones((40, 40, 1)))
    xyz = np.repeat(cells, np.where(cells[:, 0] < 20, 16, 1), axis=0)
    xyz = xyz + np.random.default_rng(0).uniform(0.1, 0.9, xyz.shape)
    cloud, _ = layers.Cloud(tf.constant(xyz, tf.float32), tf.constant([0, len(xyz)])).thinned(1.0)
    return np.mean(cloud.xyz.numpy()[model.sample(cloud, 0.25), 0] < 20)


@pytest.mark.parametrize("preset", ["small", "paper"])
def test_centres_do_not_crowd_where_a_scan_was_dense(preset):
    model = models.ADConvnetSAGC(scenes.SPEC, **models.ADConvnetSAGC.presets[preset])
    assert dense_share_of_centres(model) == pytest.approx(0.5, abs=0.07)


def test_a_saved_model_keeps_its_draw_even_if_its_config_names_none():
    config = models.create("adconvnet_sagc", scenes.SPEC, **TINY["adconvnet_sagc"]).get_config()
    assert dense_share_of_centres(models.ADConvnetSAGC.from_config(config)) < 0.6
    del config["sampling_seed"], config["farthest"]
    assert dense_share_of_centres(models.ADConvnetSAGC.from_config(config)) > 0.85


def test_adconvnet_can_take_the_baselines_centres():
    model = models.create("adconvnet_sagc", scenes.SPEC, **TINY["adconvnet_sagc"], farthest=True)
    _, cloud = random_batch([40])
    copy = models.ADConvnetSAGC.from_config(model.get_config())
    np.testing.assert_array_equal(copy.sample(cloud, 0.25), layers.farthest_rows(cloud, 0.25))


@pytest.mark.parametrize("name", PAPER_MODELS)
def test_each_papers_recipe_is_a_bundled_config(name):
    config = TrainingConfig.load(f"{name}-paper")
    assert (config.model, config.preset) == (name, "paper")
    rates = [config.recipe.rate_at(epoch / 10, epoch) for epoch in (0, 2)]
    assert rates == pytest.approx([0.01, 0.0081] if name == "adconvnet_sagc" else [0.001, 0.001])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("pointnet2", {"radii": [1, 2]}, "one entry a level"),
        ("pointnet2", {"ratios": [1024, 256, 64, 16]}, "ratios of at most 1"),
        ("pointsift", {"module": "octants"}, "one of pointsift, ball, none"),
        ("pointsift", {"up_depths": [1]}, "one entry a level"),
        ("adconvnet_sagc", {"aggregation": "max"}, "one of attention, mean, set_abstraction"),
        ("adconvnet_sagc", {"neighbours": 16}, "neighbours"),
    ],
)
def test_a_wrong_option_is_explained(name, options, message):
    with pytest.raises(UserError, match=message):
        models.create(name, scenes.SPEC, **options)


@pytest.mark.slow
@pytest.mark.parametrize("name", PAPER_MODELS)
def test_the_small_preset_learns_and_its_export_agrees(name, town_records, tmp_path):
    config = TrainingConfig(model=name, options={"window": scenes.TINY_GRIDNET["window"]})
    tfpointseg.train(town_records, tmp_path / "run", config, epochs=4)
    segmenter, (xyz, features, codes) = tfpointseg.Segmenter(tmp_path / "run"), scenes.town(9)
    predicted = segmenter.predict(xyz, features)
    assert min((predicted[codes == code] == code).mean() for code in np.unique(codes)) > 0.85

    exported = tf.saved_model.load(str(tfpointseg.export(segmenter.model, tmp_path / "serving")))
    served = exported.signatures["serving_default"](xyz=tf.constant(xyz), features=tf.constant(features))
    np.testing.assert_allclose(
        served["confidence"], label_window(segmenter.model, xyz, features)[1], atol=1e-3
    )
