"""The world-anchored tile grid, its thinning and its spill files. Shared by building and prediction."""

from tfpointseg.tiling.grid import Tile, TileGrid
from tfpointseg.tiling.spill import Spill
from tfpointseg.tiling.thinning import thin, thin_pieces
from tfpointseg.tiling.tiler import point_dtype, tile_chunk
from tfpointseg.tiling.window import Window

__all__ = ["Spill", "Tile", "TileGrid", "Window", "point_dtype", "thin", "thin_pieces", "tile_chunk"]
