from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import keras
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.datasets import DataSpec
from tfpointseg.layers import heights
from tfpointseg.layers.blocks import in_blocks
from tfpointseg.layers.cell_stem import CellShapes, CellStem
from tfpointseg.layers.cells import Cells, take
from tfpointseg.layers.cloud import Cloud
from tfpointseg.layers.column_context import ColumnContext
from tfpointseg.layers.columns import FLOORS, Columns
from tfpointseg.layers.feature_encoder import FeatureEncoder
from tfpointseg.layers.point_head import PointHead
from tfpointseg.models.grid_unet import GridUNet
from tfpointseg.tiling import Window
from tfpointseg.tiling.window import COLUMN

# In cells of the level. The limit keeps strays out of neighbourhoods and the stock-op search linear.
_NEIGHBOR_RADIUS = 4.0
# The level that hears from the columns, if there are that many. Its cells are half as wide as they.
_CONTEXT_LEVEL = 2
# In cells. Wider ones would look far past a window's margin, which only the height map can without a seam.
_NEAR_COLUMNS = (2.0, 8.0)
_HEIGHT_CHANNELS = 2 * len(_NEAR_COLUMNS) + FLOORS


@keras.saving.register_keras_serializable("tfpointseg")
class SiteNet(GridUNet):
    """The default network. It works at three scales, and spends the least on the finest.

    A height map of 16-voxel columns reaches across the site. A U-Net starts at cells of two voxels. A light
    head then decides every original point from its exact place in its cell.

    Args:
        spec: The classes, features and voxel size.
        window: How much of a scene the model sees at once. Its `reach` widens the height map.
        widths: Channels of each level, finest first.
        depths: Aggregations in each level.
        neighbors: Size of a neighbourhood.
        point_width: Channels of the layers that run on each point.
        context_width: Channels of the layers that run on the height map.
        blend: On the way up, a cell hears the parents of so many neighbours, so that the grid shows less.

    Example:
        `model = tfpointseg.models.create("sitenet", records.spec, preset="large")`
    """

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "small": {
            "window": Window(extent=384, margin=16, points=6000, reach=384),
            "widths": (48, 80, 128, 160),
            "depths": (2, 2, 2, 2),
            "neighbors": 12,
            "point_width": 32,
            "context_width": 24,
            "blend": 8,
        },
        "large": {
            "window": Window(extent=384, margin=48, points=30000, reach=384),
            "widths": (96, 192, 320, 512),
            "depths": (4, 4, 6, 4),
            "neighbors": 20,
            "point_width": 64,
            "context_width": 64,
            "blend": 8,
        },
    }

    def __init__(
        self,
        spec: DataSpec | Mapping[str, Any],
        window: Window | Mapping[str, int],
        widths: Sequence[int],
        depths: Sequence[int],
        neighbors: int,
        point_width: int,
        context_width: int,
        blend: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(spec, window, widths, depths, neighbors, **kwargs)
        if neighbors < 2:
            raise ValueError(f"expected at least 2 neighbors, got {neighbors}")
        if blend < 1:
            raise ValueError(f"expected a blend of at least 1, got {blend}")
        self.blend = blend
        self.point_width = point_width
        self.context_width = context_width
        self._context_level = min(_CONTEXT_LEVEL, len(widths) - 1)
        policy = self.dtype_policy
        self.stem = CellStem(3 * point_width // 4, dtype=policy)
        self.context = ColumnContext(context_width, dtype=policy)
        self.create_levels()
        self.head = PointHead(point_width, dtype=policy)

    def create_encoder(self) -> FeatureEncoder:
        return FeatureEncoder(self.spec.features, heights=False, dtype=self.dtype_policy)

    def build_network(self, channels: int) -> int:
        self.stem.build((None, channels))
        self.context.build((None, FLOORS - 1))
        inputs = [self.stem.channels(channels) + _HEIGHT_CHANNELS, *self.widths[:-1]]
        inputs[self._context_level] += self.context_width
        self.build_levels(inputs)
        self.head.build((None, channels), (None, self.widths[0]))
        return self.point_width

    @property
    def feature_kernels(self) -> list[keras.Variable]:
        readers = (self.stem.embedding.linear, self.stages[0].entry.linear, self.head.from_point)
        return [reader.kernel for reader in readers]

    def point_logits(
        self, cloud: Cloud, features: tf.Tensor, training: bool = False, context: Cloud | None = None
    ) -> tf.Tensor:
        describe, points = self._backbone(cloud, features, training, context)
        return self.classifier(describe(*points))

    def point_probabilities(self, points: Cloud, features: tf.Tensor, context: Cloud) -> tf.Tensor:
        describe, rows = self._backbone(points, features, False, context)
        return in_blocks(lambda *block: tf.nn.softmax(self.classifier(describe(*block))), rows)

    def _backbone(
        self, cloud: Cloud, features: tf.Tensor, training: bool, context: Cloud | None
    ) -> tuple[Callable[..., tf.Tensor], tuple[tf.Tensor, ...]]:
        """The head as a function of points, and its arguments with a row for each point."""
        voxels, sample = cloud.thinned(1.0)
        features = self.encoder(cloud, features, sample)
        cells = Cells.above(voxels._replace(xyz=tf.floor(voxels.xyz)))
        shapes = CellShapes.of(voxels, cells)
        centres = Cloud(0.5 * shapes.centroids, cells.lattice.row_splits)
        neighbors = centres.nearest(centres, self.neighbors, _NEIGHBOR_RADIUS).indices

        x = self.stem(tf.gather(features, sample.indices), voxels.xyz, cells, shapes, training=training)
        above, far = self._place_in_site(centres, shapes.lows, neighbors[:, 1] < 0, context, training)
        x = self._u_net(self.stem.concat(x, above), far, cells.lattice, centres, neighbors, training)

        cell_of_point = _parents_of(cells.parents, sample.cells)
        return self.head.among(x, shapes, neighbors, training), (features, cloud.xyz, cell_of_point)

    def _place_in_site(
        self, centres: Cloud, lows: tf.Tensor, is_stray: tf.Tensor, context: Cloud | None, training: bool
    ) -> tuple[tf.Tensor, tuple[tf.Tensor, tf.Tensor]]:
        """Each cell's heights above several floors; and the columns' features, with each cell's column."""
        feet = centres._replace(xyz=tf.concat([2 * centres.xyz[:, :2], lows], axis=1) / COLUMN)
        columns, column_of_cell = Columns.under(feet, is_stray, context and context.scaled(1 / COLUMN))
        floors = COLUMN * columns.floors()
        near = 2 * heights.relative_heights(centres, _NEAR_COLUMNS)
        above = tf.concat([near, lows - take(floors, column_of_cell)], axis=1)
        prominence = heights.compressed(floors[:, :1] - floors[:, 1:])
        return heights.compressed(above), (
            self.context(prominence, columns, training=training),
            column_of_cell,
        )

    def _u_net(
        self,
        x: tf.Tensor,
        far: tuple[tf.Tensor, tf.Tensor],
        lattice: Cloud,
        centres: Cloud,
        neighbors: tf.Tensor,
        training: bool,
    ) -> tf.Tensor:
        (column_features, column_of_cell), skips = far, []
        for level, stage in enumerate(self.stages):
            if level:
                cells = Cells.above(lattice)
                skips.append((x, _parents_of(cells.parents, neighbors[:, : self.blend])))
                x, lattice = ops.neighbor_max(x, cells.children), cells.lattice
                column_of_cell = tf.gather(column_of_cell, tf.reduce_max(cells.children, axis=1))
                centres = lattice._replace(xyz=0.5 * cells.mean(centres.xyz))
                neighbors = centres.nearest(centres, self.neighbors, _NEIGHBOR_RADIUS).indices
            if level == self._context_level:
                x = stage.concat(x, take(column_features, column_of_cell))
            x = stage(x, centres.xyz, neighbors, training=training)
        return self.decode(x, skips, training)

    def get_config(self) -> dict[str, Any]:
        own = {"point_width": self.point_width, "context_width": self.context_width, "blend": self.blend}
        return {**super().get_config(), **own}


def _parents_of(parents: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """`parents[rows]`, in which -1 stays -1."""
    return tf.gather(tf.pad(parents, [[1, 0]], constant_values=-1), rows + 1)
