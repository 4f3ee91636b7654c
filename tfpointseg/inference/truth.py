"""What predictions are compared with: the classes of the scores, and the points that count."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tfpointseg.datasets import AreaSplit, Dataset, DataSpec, Schema
from tfpointseg.datasets.areas import LabelledAreas
from tfpointseg.datasets.class_names import ground_class, match_names, uses_asprs_codes
from tfpointseg.datasets.schema import IGNORED, UNLABELLED
from tfpointseg.errors import UserError
from tfpointseg.inference.codes import count_codes
from tfpointseg.inference.labelling import Prediction
from tfpointseg.inference.scan import Hidden
from tfpointseg.io import PointFile
from tfpointseg.io.point_file import NOISE_CODES
from tfpointseg.scores import LeftOut

logger = logging.getLogger(__name__)

NO_POSITION = "no position"


@dataclass(frozen=True)
class Truth:
    """How the codes in labelled files are read.

    Attributes:
        schema: Gives the classes of the scores.
        owner: That of the files' dataset, whose ignored codes are not scored, whatever `schema` says.
        val: Hides all but the val area.
        labelled: Points outside are seen, but not scored.
    """

    schema: Schema
    owner: Schema | None = None
    val: AreaSplit | None = None
    labelled: LabelledAreas | None = None

    @classmethod
    def of_val(cls, dataset: Dataset, schema: Schema | None = None) -> Self:
        """A dataset's val split, in its own classes unless a model's `schema` is given."""
        return cls(schema or dataset.schema, dataset.schema, dataset.areas, dataset.labelled)

    @property
    def scores_noise(self) -> bool:
        schemas = filter(None, [self.schema, self.owner])
        return all(not it.known_codes.isdisjoint(NOISE_CODES) for it in schemas)

    def ground(self, files: Sequence[PointFile]) -> int | None:
        """The class that is named ground or else, in LAS files, the one with the standard's code for it."""
        found = ground_class(self.schema)
        named = found is not None and self.schema.class_names[found].lower() == "ground"
        return found if named or uses_asprs_codes(files) else None

    def columns(self, model: DataSpec) -> np.ndarray:
        """The class that each of a model's counts as: the one that lists its code, or else has its name.

        Where there is neither, it is one past the last.
        """
        names = self.schema.class_names
        listed = {code: name for name, codes in self.schema.classes.items() for code in codes}
        ours = {
            model.class_names[own]: names[at] for own, at in match_names(names, model.class_names).items()
        }
        counted = [listed.get(codes[0], ours.get(name, name)) for name, codes in model.classes.items()]
        for (name, codes), other in zip(model.classes.items(), counted, strict=True):
            if name != other and name in names:
                logger.warning(
                    "The model writes %s as code %d, which dataset '%s' lists under %s: it counts as that.",
                    *(name, codes[0], self.schema.name, other),
                )
        if set(names).isdisjoint(counted):
            raise UserError(
                f"No class of dataset '{self.schema.name}' lists a code that the model writes "
                f"({', '.join(f'{own[0]} {name}' for name, own in model.classes.items())}). "
                "Add each to the class that it should count as."
            )
        return np.array([names.index(name) if name in names else len(names) for name in counted])

    def labels(
        self, prediction: Prediction, xyz: np.ndarray | None, file: PointFile, left_out: LeftOut
    ) -> np.ndarray:
        """The true label of each row of a chunk. It is `IGNORED` at the points that go to `left_out`."""
        codes, hidden, owner = prediction.old_codes, prediction.hidden, self.owner
        assert codes is not None
        seen, noise = hidden == Hidden.NOT, hidden == Hidden.NOISE
        if not self.scores_noise and file.writes_classification:  # A model that finds noise was shown it.
            noise |= seen & np.isin(codes, NOISE_CODES)
            seen &= ~noise
        known = seen & self.labelled.holds(xyz) if self.labelled and xyz is not None else seen
        ignored = np.isin(codes, self.schema.ignore)
        if owner:
            # What is only a set to the dataset must not pass for one class of the model.
            ignored |= np.isin(codes, [*owner.ignore, *(owner.any_of.keys() - self.schema.any_of.keys())])
        if owner and owner.ignore_others:
            ignored |= ~np.isin(codes, [*owner.known_codes])
        judged = known & ~ignored
        labels = np.full(len(codes), IGNORED, np.int16)
        labels[judged] = self.schema.class_indices(codes[judged], file.path)
        lost = prediction.classes == UNLABELLED
        reasons = {
            "withheld": hidden == Hidden.WITHHELD,
            "noise": noise,
            "outside the labelled areas": seen & ~known,
            "ignored": known & ignored,
            "not a class of the model": judged & (labels == IGNORED),
            NO_POSITION: (labels != IGNORED) & lost,
        }
        for reason, rows in reasons.items():
            left_out.update({(code, reason): points for code, points in count_codes(codes[rows]).items()})
        labels[lost] = IGNORED
        return labels
