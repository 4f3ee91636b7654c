import logging
import os
from collections.abc import Mapping
from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from tfpointseg.errors import UserError
from tfpointseg.inference.input_checks import absent_features, check_spacing
from tfpointseg.inference.prediction import written_codes
from tfpointseg.inference.scene import Scene
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.io import CHUNK_SIZE, Chunk
from tfpointseg.io.constant_features import FEWEST_POINTS_TO_JUDGE, Variation
from tfpointseg.io.fields import COLOURS
from tfpointseg.io.statistics import Statistics
from tfpointseg.models import SegmentationModel
from tfpointseg.training.runs import load_model

logger = logging.getLogger(__name__)

Features = ArrayLike | Mapping[str, ArrayLike] | None


class Segmenter:
    """Labels arrays of any size, tile by tile, exactly as `tfpointseg predict` labels files.

    Args:
        model: A model, a run folder, a `.keras` file, or `"airborne"` for the bundled model.
        any_spacing: Whether to accept a point spacing far from the training data's.

    Example:
        `codes = Segmenter("runs/aerial").predict(xyz, {"intensity": intensity})`
    """

    def __init__(self, model: SegmentationModel | str | os.PathLike[str], any_spacing: bool = False) -> None:
        self.model = model if isinstance(model, SegmentationModel) else load_model(model)
        self.any_spacing = any_spacing
        self._labeller = LocalLabeller(self.model)

    @overload
    def predict(
        self, xyz: ArrayLike, features: Features = None, *, return_confidence: Literal[False] = False
    ) -> np.ndarray: ...

    @overload
    def predict(
        self, xyz: ArrayLike, features: Features = None, *, return_confidence: Literal[True]
    ) -> tuple[np.ndarray, np.ndarray]: ...

    def predict(
        self, xyz: ArrayLike, features: Features = None, *, return_confidence: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Each point's class code; the dataset's `unlabelled_code` where the position is not finite.

        Args:
            xyz: `[n, 3]` metres. Use float64 for map coordinates, which float32 rounds to half a metre.
            features: `[n, f]` in the order of `model.spec.features`, or a column for each name. Colours run
                from 0 to 1, and NaN marks a missing value. The spec's `optional_features` may be left out.
            return_confidence: Whether to return each point's confidence too.
        """
        spec, xyz = self.model.spec, np.asarray(xyz)
        if xyz.ndim != 2 or xyz.shape[1] != 3:
            raise UserError(f"Expected xyz of shape [n, 3], got {list(xyz.shape)}.")
        if xyz.dtype.kind == "f" and xyz.dtype.itemsize < 8 and np.isfinite(xyz).all(axis=1).any():
            step = np.spacing(np.median(np.abs(xyz[np.isfinite(xyz).all(axis=1)]), axis=0).max())
            if step > spec.voxel_size / 4:
                raise UserError(f"{xyz.dtype} rounds these coordinates to {step:g} m. Read them as float64.")
        table = self._hide_absent(self._feature_table(features, len(xyz)))

        statistics = Statistics()
        with Scene(self._labeller) as scene:
            for start in range(0, max(len(xyz), 1), CHUNK_SIZE):
                rows = slice(start, start + CHUNK_SIZE)
                chunk = Chunk(xyz[rows].astype(np.float64), table[rows])
                scene.add(0, chunk)
                statistics.add(chunk)
            if not self.any_spacing:
                check_spacing(statistics.spacing, spec, "xyz")
            scene.label(scene.waiting, advance=lambda points: None)
            predictions = list(scene.take(0))
        codes = written_codes(np.concatenate([part.classes for part in predictions]), spec)
        return (
            (codes, np.concatenate([part.confidence for part in predictions])) if return_confidence else codes
        )

    def _feature_table(self, features: Features, points: int) -> np.ndarray:
        names, optional = self.model.spec.features, self.model.spec.optional_features
        if features is None or isinstance(features, Mapping):
            given = features or {}
            if missing := [name for name in names if name not in given and name not in optional]:
                raise UserError(f"The model needs the features {list(names)}, but {missing} are missing.")
            columns = [
                np.asarray(given[name]) if name in given else np.full(points, np.nan) for name in names
            ]
            if uneven := [name for name, column in zip(names, columns, strict=True) if column.size != points]:
                raise UserError(f"Expected one value for each of the {points:,} points in {uneven}.")
            features = np.column_stack(columns) if names else np.empty((points, 0))
        table = np.asarray(features, np.float32)
        if table.ndim == 1:
            table = table[:, None]
        if table.shape != (points, len(names)):
            raise UserError(
                f"Expected features {list(names)} of shape [{points}, {len(names)}], got {list(table.shape)}."
            )
        if any((table[:, column] > 1).any() for column, name in enumerate(names) if name in COLOURS):
            raise UserError(
                "Expected colours from 0 to 1. Divide 8-bit ones by 255, and 16-bit ones by 65535."
            )
        return table

    def _hide_absent(self, table: np.ndarray) -> np.ndarray:
        spec = self.model.spec
        if not spec.optional_features or len(table) < FEWEST_POINTS_TO_JUDGE:
            return table
        variation = Variation(spec.features)
        variation.add(table)
        if absent := absent_features(set(variation.constant), spec):
            logger.info("The points hold no usable %s: labelling them without.", ", ".join(absent))
            return np.where(np.isin(spec.features, absent), np.float32(np.nan), table)
        return table
