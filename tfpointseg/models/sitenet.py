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
from tfpointseg.layers.ground_surface import GroundSurface, squashed
from tfpointseg.layers.point_head import PointHead
from tfpointseg.layers.roof_consensus import roof_consensus, sides_of
from tfpointseg.models.grid_unet import GridUNet
from tfpointseg.tiling import Window
from tfpointseg.tiling.window import COLUMN

# In cells of the level. The limit keeps strays out of neighbourhoods and the stock-op search linear.
_NEIGHBOR_RADIUS = 4.0
# The level that hears from the columns, if there are that many. Its cells are half as wide as they.
_CONTEXT_LEVEL = 2
# In cells. Wider ones would look far past a window's margin, which only the height map can without a seam.
_NEAR_COLUMNS = (2.0, 8.0)
# Metres. Finer voxels are those of rooms and streets, whose small objects a grid cuts up most.
_CLOSE_RANGE_VOXEL = 0.2
# Thirds of the coarsest cell are thirds of every finer one too, since cells halve.
_CLOSE_RANGE_GRIDS = 3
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
        grids: Prediction averages so many shifted grids. `None` takes three for a voxel under 0.2 m, or one.
        surfaces: The column width in voxels of each `GroundSurface` between the U-Net and the head.
        roof_consensus: Whether prediction gives a smooth surface wholly to the ground or to a building.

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
            "grids": None,
        },
        "large": {
            "window": Window(extent=384, margin=48, points=30000, reach=384),
            "widths": (96, 192, 320, 512),
            "depths": (4, 4, 6, 4),
            "neighbors": 20,
            "point_width": 64,
            "context_width": 64,
            "blend": 8,
            "grids": None,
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
        grids: int | None = 1,
        surfaces: Sequence[int] = (),
        roof_consensus: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(spec, window, widths, depths, neighbors, **kwargs)
        if neighbors < 2:
            raise ValueError(f"expected at least 2 neighbors, got {neighbors}")
        if grids is None:
            grids = _CLOSE_RANGE_GRIDS if self.spec.voxel_size < _CLOSE_RANGE_VOXEL else 1
        if min(blend, grids) < 1:
            raise ValueError(f"expected a blend and grids of at least 1, got {blend} and {grids}")
        self.blend = blend
        self.grids = grids
        self.roof_consensus = roof_consensus
        self.point_width = point_width
        self.context_width = context_width
        self._context_level = min(_CONTEXT_LEVEL, len(widths) - 1)
        policy = self.dtype_policy
        self.stem = CellStem(3 * point_width // 4, dtype=policy)
        self.context = ColumnContext(context_width, dtype=policy)
        self.create_levels()
        self.head = PointHead(point_width, dtype=policy)
        self.surfaces = tuple(surfaces)
        self.grounds = [GroundSurface(column, point_width, dtype=policy) for column in surfaces]

    def create_encoder(self) -> FeatureEncoder:
        return FeatureEncoder(self.spec.features, heights=False, dtype=self.dtype_policy)

    def build_network(self, channels: int) -> int:
        self.stem.build((None, channels))
        self.context.build((None, FLOORS - 1))
        inputs = [self.stem.channels(channels) + _HEIGHT_CHANNELS, *self.widths[:-1]]
        inputs[self._context_level] += self.context_width
        self.build_levels(inputs)
        for ground in self.grounds:
            ground.build((None, self.widths[0]))
        self.head.build((None, channels + bool(self.grounds)), (None, self.widths[0]))
        return self.point_width

    @property
    def feature_kernels(self) -> list[keras.Variable]:
        readers = (self.stem.embedding.linear, self.stages[0].entry.linear, self.head.from_point)
        return [reader.kernel for reader in readers]

    def point_logits(
        self, cloud: Cloud, features: tf.Tensor, training: bool = False, context: Cloud | None = None
    ) -> tf.Tensor:
        describe, points, _ = self._backbone(cloud, features, training, context)
        return self.classifier(describe(*points))

    def point_probabilities(self, points: Cloud, features: tf.Tensor, context: Cloud) -> tf.Tensor:
        sides = sides_of(self.spec) if self.roof_consensus else None

        def on_grid(shift: tf.Tensor | float) -> tf.Tensor:
            describe, rows, picks = self._backbone(points, features, False, context, shift)
            shares = in_blocks(lambda *block: tf.nn.softmax(self.classifier(describe(*block))), rows)
            shares = tf.ensure_shape(shares, [None, len(self.spec.classes)])
            return shares if sides is None else roof_consensus(points.xyz, shares, picks, sides)

        if self.grids == 1:
            return on_grid(0.0)
        shifts = tf.range(self.grids, dtype=tf.float32) * 2 ** len(self.widths) / self.grids
        zeros = tf.zeros([tf.shape(features)[0], len(self.spec.classes)])
        # A loop in the graph is traced once, and holds one grid's tensors at a time.
        total = tf.foldl(lambda total, shift: total + on_grid(shift), shifts, zeros, parallel_iterations=1)
        return total / self.grids

    def _backbone(
        self,
        cloud: Cloud,
        features: tf.Tensor,
        training: bool,
        context: Cloud | None,
        shift: tf.Tensor | float = 0.0,
    ) -> tuple[Callable[..., tf.Tensor], tuple[tf.Tensor, ...], ops.GridSample]:
        """The head as a function of points, its arguments with a row for each, and a low point of each cell.

        The points move by `shift` against the voxels and cells. The columns stay, as the context is theirs.
        """
        cloud = cloud._replace(xyz=cloud.xyz + shift)
        voxels, sample = cloud.thinned(1.0)
        features = self.encoder(cloud, features, sample)
        cells = Cells.above(voxels._replace(xyz=tf.floor(voxels.xyz)))
        shapes = CellShapes.of(voxels, cells)
        centres = Cloud(0.5 * shapes.centroids, cells.lattice.row_splits)
        neighbors = centres.nearest(centres, self.neighbors, _NEIGHBOR_RADIUS).indices

        x = self.stem(tf.gather(features, sample.indices), voxels.xyz, cells, shapes, training=training)
        feet = centres._replace(xyz=tf.concat([shapes.centroids[:, :2], shapes.lows], axis=1) - shift)
        above, far = self._place_in_site(feet, neighbors[:, 1] < 0, context, training)
        near = 2 * heights.relative_heights(centres, _NEAR_COLUMNS)
        x = self.stem.concat(x, heights.compressed(tf.concat([near, above], axis=1)))
        x = self._u_net(x, far, cells.lattice, centres, neighbors, training)

        lowest = tf.gather(sample.indices, cells.lowest(voxels))
        picks = ops.GridSample(lowest, cells.lattice.row_splits, _parents_of(cells.parents, sample.cells))
        points = features, cloud.xyz, picks.cells
        if not self.grounds:
            return self.head.among(x, shapes, neighbors, training), points, picks
        feet = Cloud(tf.gather(cloud.xyz, lowest), picks.row_splits)
        for ground in self.grounds:
            x, planes = ground(x, feet)
        head = self.head.among(x, shapes, neighbors, training)

        def describe(features: tf.Tensor, xyz: tf.Tensor, cell_of_point: tf.Tensor) -> tf.Tensor:
            height = squashed(planes.at(cell_of_point).heights(xyz))
            return head(self.head.concat(features, height), xyz, cell_of_point)

        return describe, points, picks

    def _place_in_site(
        self, feet: Cloud, is_stray: tf.Tensor, context: Cloud | None, training: bool
    ) -> tuple[tf.Tensor, tuple[tf.Tensor, tf.Tensor]]:
        """Each cell's heights above several floors; and the columns' features, with each cell's column."""
        columns, column_of_cell = Columns.under(
            feet.scaled(1 / COLUMN), is_stray, context and context.scaled(1 / COLUMN)
        )
        floors = COLUMN * columns.floors()
        prominence = heights.compressed(floors[:, :1] - floors[:, 1:])
        far = self.context(prominence, columns, training=training)
        return feet.xyz[:, 2:] - take(floors, column_of_cell), (far, column_of_cell)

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
        names = ("point_width", "context_width", "blend", "grids", "roof_consensus")
        own = {name: getattr(self, name) for name in names}
        return {**super().get_config(), **own, "surfaces": list(self.surfaces)}


def _parents_of(parents: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """`parents[rows]`, in which -1 stays -1."""
    return tf.gather(tf.pad(parents, [[1, 0]], constant_values=-1), rows + 1)
