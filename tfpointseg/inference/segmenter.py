import logging
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from tfpointseg.datasets import Dataset
from tfpointseg.errors import UserError
from tfpointseg.inference.evaluation import evaluate_files
from tfpointseg.inference.input_checks import absent_features, check_spacing, find_inputs
from tfpointseg.inference.prediction import OutputOptions, predict_files, written_codes
from tfpointseg.inference.scene import Scene
from tfpointseg.inference.survey import InputOptions
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.io import CHUNK_SIZE, Chunk, ReadOptions
from tfpointseg.io.constant_features import FEWEST_POINTS_TO_JUDGE, Variation
from tfpointseg.io.fields import COLOURS
from tfpointseg.io.statistics import Statistics
from tfpointseg.model_file import load_model
from tfpointseg.models import SegmentationModel

logger = logging.getLogger(__name__)

Features = ArrayLike | Mapping[str, ArrayLike] | None
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class Segmenter:
    """Labels arrays and files of any size, tile by tile, exactly as `tfpointseg predict` does.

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

    def predict_files(
        self,
        paths: Paths,
        output: str | os.PathLike[str],
        *,
        confidence: bool = False,
        keep: Collection[int] = (),
        overwrite: bool = False,
        reading: ReadOptions | None = None,
        without: Collection[str] = (),
    ) -> list[Path]:
        """Writes a labelled copy of each file, and returns the copies' paths, sorted.

        Args:
            paths: Files or folders.
            output: The folder for the copies. Those that an earlier call finished are not made again.
            confidence: Whether to add a field with the model's confidence.
            keep: Codes that points keep if they already have them.
            overwrite: Whether to replace what `output` holds, finished or not.
            reading: How to read files that do not describe themselves.
            without: Features to treat as missing.

        Raises:
            UserError: If any file fails, after the others are written.
        """
        summary = predict_files(
            self._labeller,
            _listed(paths),
            Path(output),
            reading=reading,
            inputs=self._input_options(without),
            options=OutputOptions(confidence, tuple(sorted(keep))),
            overwrite=overwrite,
        )
        if summary.failures:
            raise UserError("\n  ".join(["These files failed:", *map(str, summary.failures)]))
        return sorted(summary.written + summary.skipped)

    def evaluate(
        self, labelled: Dataset | Paths, *, reading: ReadOptions | None = None, without: Collection[str] = ()
    ) -> dict[str, Any]:
        """The scores that `tfpointseg evaluate --json` writes, in the model's classes.

        Args:
            labelled: Files or folders, or a dataset, whose val split is scored.
            reading: How to read files that do not describe themselves. A dataset has its own.
            without: Features to treat as missing.
        """
        if not isinstance(labelled, Dataset):
            files, areas = find_inputs(_listed(labelled), self.model.spec, reading), None
        elif reading:
            raise UserError("`reading` applies to files. A dataset is read as its own file says.")
        else:
            files, areas = labelled.files("val"), labelled.areas
        return evaluate_files(self._labeller, files, self._input_options(without), areas)

    def _input_options(self, without: Collection[str]) -> InputOptions:
        names = (without,) if isinstance(without, str) else tuple(without)
        return InputOptions(without=names, any_spacing=self.any_spacing)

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


def _listed(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
