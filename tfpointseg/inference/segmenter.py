import logging
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from tfpointseg.datasets import Dataset
from tfpointseg.datasets.schema import SceneMode
from tfpointseg.errors import UserError
from tfpointseg.inference.arrays import Cloud, Features, labelled_clouds, predict_arrays
from tfpointseg.inference.evaluation import DatasetName, evaluate_files, find_labelled, whole_truth
from tfpointseg.inference.options import InputOptions, OutputOptions
from tfpointseg.inference.prediction import EDITED, predict_files
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.io import ReadOptions
from tfpointseg.paths import as_path

if TYPE_CHECKING:
    from tfpointseg.models import SegmentationModel

logger = logging.getLogger(__name__)

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class Segmenter:
    """Labels arrays and files of any size, tile by tile, exactly as `tfpointseg predict` does.

    Args:
        model: A model, a run folder, a `.keras` file, or a bundled model: `"airborne"` or `"street"`.
        any_spacing: Whether to accept a point spacing far from the training data's.
        scenes: `"auto"`, `"survey"` or `"separate"`, in place of the dataset's rule on which files join.

    Example:
        `codes = Segmenter("runs/aerial").predict(xyz, {"intensity": intensity})`
    """

    def __init__(
        self,
        model: "SegmentationModel | str | os.PathLike[str]",
        any_spacing: bool = False,
        scenes: SceneMode | None = None,
    ) -> None:
        self.any_spacing = any_spacing
        self.scenes = scenes
        self._labeller = LocalLabeller(model)

    @property
    def model(self) -> "SegmentationModel":
        """The Keras model. A saved one is loaded when it is first needed."""
        return self._labeller.model

    @overload
    def predict(
        self,
        xyz: ArrayLike,
        features: Features = None,
        *,
        without: Collection[str] = (),
        return_confidence: Literal[False] = False,
    ) -> np.ndarray: ...

    @overload
    def predict(
        self,
        xyz: ArrayLike,
        features: Features = None,
        *,
        without: Collection[str] = (),
        return_confidence: Literal[True],
    ) -> tuple[np.ndarray, np.ndarray]: ...

    def predict(
        self,
        xyz: ArrayLike,
        features: Features = None,
        *,
        without: Collection[str] = (),
        return_confidence: bool = False,
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Each point's class code; the dataset's `unlabelled_code` where the position is not finite.

        Args:
            xyz: `[n, 3]` metres. Use float64 for map coordinates, which float32 rounds to half a metre.
            features: `[n, f]` in the order of `model.spec.features`, or a column for each name. Colours run
                from 0 to 1, and NaN marks a missing value. The spec's `optional_features` may be left out.
            without: Features to treat as missing.
            return_confidence: Whether to return each point's confidence too.
        """
        answers = predict_arrays(self._labeller, xyz, features, self._input_options(without))
        return answers if return_confidence else answers[0]

    def predict_files(
        self,
        paths: Paths,
        output: str | os.PathLike[str],
        *,
        confidence: bool = False,
        keep: Collection[int] = (),
        only_from: Collection[int] | None = None,
        only_to: Collection[int] | None = None,
        recode: Mapping[Any, int] | None = None,
        height: bool = False,
        vegetation_heights: Sequence[float] | None = None,
        report: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
        reading: ReadOptions | None = None,
        without: Collection[str] = (),
    ) -> list[Path]:
        """Writes a labelled copy of each file, and returns the copies' paths, sorted.

        Args:
            paths: Files or folders.
            output: The folder for the copies. Those that are finished, or edited since, are not made again.
            confidence: Whether to add a field with the model's confidence.
            keep: Codes that points keep if they already have them.
            only_from: Only points that have one of these codes change.
            only_to: Points change only into these codes, which are those after `recode`.
            recode: The code to write for one or several of the model's, as in `{(3, 4): 5, 6: 64}`.
            height: Whether to add `HeightAboveGround`, in the file's vertical unit.
            vegetation_heights: The metres above the ground at which codes 4 and 5 begin, such as `(0.5, 2)`.
            report: An `.html` page to write on where to edit, with a `.gpkg` of those places beside it.
            overwrite: Whether to replace what `output` holds, finished or not.
            reading: How to read files that do not describe themselves.
            without: Features to treat as missing.

        Raises:
            UserError: If any file fails, after the others are written.
        """
        pairs, limits = (recode or {}).items(), () if vegetation_heights is None else vegetation_heights
        options = OutputOptions.of(confidence, keep, only_from, only_to, pairs, height, limits)
        summary = predict_files(
            self._labeller,
            _listed(paths),
            as_path(output),
            reading=reading,
            inputs=self._input_options(without),
            options=options,
            overwrite=overwrite,
            report=None if report is None else as_path(report),
        )
        for path in summary.edited:
            logger.warning("%s %s", path, EDITED)
        if summary.failures:
            raise UserError("\n  ".join(["These files failed:", *map(str, summary.failures)]))
        return sorted([*summary.written, *summary.skipped, *map(as_path, summary.edited)])

    def evaluate(
        self,
        labelled: Dataset | Paths | Cloud | Iterable[Cloud] | None = None,
        *,
        dataset: DatasetName | None = None,
        against: "Segmenter | SegmentationModel | str | os.PathLike[str] | None" = None,
        reading: ReadOptions | None = None,
        without: Collection[str] = (),
    ) -> dict[str, Any]:
        """The scores that `tfpointseg evaluate --json` writes.

        Args:
            labelled: Files or folders; clouds, each a dict of `xyz`, `labels` (codes) and any features; or
                a dataset, whose val split is scored. By default, the val split of `dataset`.
            dataset: A dataset or its file, in whose classes the scores are. By default, in the model's.
            against: Another model, whose scores on the same points go under the key `against`.
            reading: How to read files that do not describe themselves. A val split has its own.
            without: Features to treat as missing.
        """
        labeller, inputs = self._labeller, self._input_options(without)
        if isinstance(against, Segmenter):
            other: LocalLabeller | None = against._labeller
        else:
            other = None if against is None else LocalLabeller(against)
        if labelled is None or isinstance(labelled, Dataset):
            if (labelled is None) == (dataset is None):
                raise UserError("Give files, clouds or one dataset to score.")
            schema = None if labelled is None else labeller.spec
            files, truth = find_labelled(labeller, None, labelled or dataset, reading, schema)
            return evaluate_files(labeller, files, inputs, truth, other)
        items: list[Any] = [labelled] if isinstance(labelled, str | os.PathLike | Mapping) else list(labelled)
        if all(isinstance(item, str | os.PathLike) for item in items):
            files, truth = find_labelled(labeller, _listed(items), dataset, reading)
            return evaluate_files(labeller, files, inputs, truth, other)
        files, missing = labelled_clouds(items, [it.spec for it in (labeller, other) if it])
        inputs = replace(inputs, scenes=inputs.scenes or "separate", without=(*inputs.without, *missing))
        return evaluate_files(labeller, files, inputs, whole_truth(labeller, dataset), other)

    def _input_options(self, without: Collection[str]) -> InputOptions:
        names = (without,) if isinstance(without, str) else tuple(without)
        return InputOptions(self.scenes, names, self.any_spacing)


def _listed(paths: Paths) -> list[Path]:
    return list(
        map(as_path, paths if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths])
    )
