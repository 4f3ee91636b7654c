import keras
import pytest
import tensorflow as tf

from tests.layers.contract import Contract, Subject, assert_close
from tfpointseg import layers, ops
from tfpointseg.layers.cell_stem import CellShapes
from tfpointseg.layers.cells import Cells
from tfpointseg.layers.columns import Columns


def pointwise(layer, features, cloud, training):
    return layer(features, training=training)


def encode(layer, features, cloud, training):
    return layer(cloud, features)


def on_nearest(layer, features, cloud, training):
    return layer(features, cloud.xyz, cloud.nearest(cloud, 8, 6.0).indices, training=training)


def down(layer, features, cloud, training):
    return layer(features, cloud, layers.farthest_rows(cloud, 0.25), training=training)


def up(layer, features, cloud, training):
    rows = layers.farthest_rows(cloud, 0.25)
    return layer(
        tf.gather(features, rows)[:, :3], layers.subset(cloud, rows), features, cloud, training=training
    )


def in_cells(cloud):
    """The rows of one point a voxel, their cells and its shapes, and each point's cell."""
    voxels, sample = cloud.thinned(1.0)
    # The first of each voxel, since the op's own pick goes by position.
    rows = tf.math.unsorted_segment_min(
        tf.range(tf.size(sample.cells)), sample.cells, tf.size(sample.indices)
    )
    voxels = voxels._replace(xyz=tf.gather(cloud.xyz, rows))
    cells = Cells.above(voxels._replace(xyz=tf.floor(voxels.xyz)))
    return rows, cells, CellShapes.of(voxels, cells), tf.gather(cells.parents, sample.cells)


def by_cell(layer, features, cloud, training):
    rows, cells, shapes, cell_of_point = in_cells(cloud)
    summed = layer(tf.gather(features, rows), tf.gather(cloud.xyz, rows), cells, shapes, training=training)
    return ops.group(summed, cell_of_point[:, None])[:, 0]


def by_point(layer, features, cloud, training):
    rows, cells, shapes, cell_of_point = in_cells(cloud)
    neighbors = cells.lattice.nearest(cells.lattice, 27, 1.8).indices
    means = cells.mean(tf.gather(features, rows))
    return layer(features, cloud.xyz, means, cell_of_point, shapes, neighbors, training=training)


def by_foot(layer, features, cloud, training):
    return layer(features, cloud)[0]


def by_column(layer, features, cloud, training):
    columns, rows = Columns.under(cloud, tf.zeros_like(cloud.xyz[:, 0], tf.bool), None)
    highest = tf.math.unsorted_segment_max(features, rows, tf.shape(columns.lows)[0])
    return ops.group(layer(highest, columns, training=training), rows[:, None])[:, 0]


# No ball holds this many points, so nothing is left to the draw.
BALL = {"radius": 1.5, "neighbors": 40}
FEATURES = ("intensity", "red", "return_number", "number_of_returns", "range")
SUBJECTS = {
    "FeatureEncoder": Subject(
        layers.FeatureEncoder, {"features": FEATURES}, layers.FeatureEncoder(FEATURES).channels, encode
    ),
    "PointBatchNorm": Subject(
        layers.PointBatchNorm,
        {"relu": True, "initial_scale": 0.5, "momentum": 0.8, "epsilon": 1e-3},
        5,
        pointwise,
    ),
    "PointDense": Subject(layers.PointDense, {"units": 7, "relu": False, "initial_scale": 0.5}, 7, pointwise),
    "GridStage": Subject(layers.GridStage, {"units": 8, "depth": 1}, 8, on_nearest),
    "CellStem": Subject(layers.CellStem, {"units": 6}, 20, by_cell),
    "PointHead": Subject(layers.PointHead, {"units": 6}, 6, by_point),
    "ColumnContext": Subject(layers.ColumnContext, {"units": 6}, 6, by_column),
    "GroundSurface": Subject(layers.GroundSurface, {"column": 1, "units": 6}, 5, by_foot),
    "OrientationEncoding": Subject(layers.OrientationEncoding, {"units": 7, "radius": 1.5}, 7),
    "PointSIFT": Subject(layers.PointSIFT, {"radius": 1.5, "units": 7, "depth": 2}, 7),
    "SetAbstraction": Subject(layers.SetAbstraction, {"widths": (6, 7), **BALL}, 7, down, ratio=0.25),
    "FeaturePropagation": Subject(layers.FeaturePropagation, {"widths": (6, 7)}, 7, up),
    "ADConv": Subject(layers.ADConv, {"units": 8, **BALL}, 8, down, ratio=0.25),
    "ADConv on edges": Subject(
        layers.ADConv, {"units": 8, "hidden_offsets": True, "learned_attention": False, **BALL}, 8
    ),
    "SAGC": Subject(layers.SAGC, {"reduction": 2}, 5),
}


@pytest.fixture(params=SUBJECTS)
def subject(request):
    return SUBJECTS[request.param]


class TestLayers(Contract):
    def test_absolute_position_means_nothing(self, subject):
        layer, (features, cloud) = subject.make(), subject.batch()
        moved = cloud._replace(xyz=cloud.xyz + tf.constant([128.0, -64.0, 64.0]))
        assert_close(subject(layer, features, moved), subject(layer, features, cloud))


def test_every_saved_layer_is_a_subject():
    registered = keras.saving.get_custom_objects().values()
    saved = {kind for kind in registered if kind.__module__.startswith("tfpointseg.layers")}
    assert {subject.kind for subject in SUBJECTS.values()} == saved - {layers.Unpadded}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: layers.PointSIFT(radius=0), "positive radius, got 0"),
        (lambda: layers.PointSIFT(radius=1, depth=0), "positive depth, got 0"),
        (lambda: layers.SetAbstraction((), radius=1), r"positive widths, got \(\)"),
        (lambda: layers.ADConv(8, radius=float("nan")), "positive radius, got nan"),
    ],
)
def test_a_senseless_argument_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
