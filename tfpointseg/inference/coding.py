"""Which code each point gets, from the model's answer and the user's options."""

import logging
from collections.abc import Iterable

import numpy as np

from tfpointseg.datasets import DataSpec
from tfpointseg.datasets.class_names import ASPRS_GROUND, ASPRS_NAMES, ground_class
from tfpointseg.datasets.schema import UNLABELLED
from tfpointseg.errors import UserError
from tfpointseg.inference.codes import among, narrowed
from tfpointseg.inference.options import OutputOptions
from tfpointseg.inference.window_labeller import WindowLabeller
from tfpointseg.io import PointFile
from tfpointseg.io.point_file import OVERLAP_CODE

logger = logging.getLogger(__name__)

_VEGETATION = (3, 4, 5)
# The least probability at which a point that may not become ground gets its best other class.
_PLAUSIBLE = 0.1


class Coding:
    """A model's classes in the user's codes. Making one checks that the options suit the model.

    Attributes:
        names: Of the codes that points can get.
    """

    def __init__(self, spec: DataSpec, options: OutputOptions = OutputOptions()) -> None:
        self.spec, self.options = spec, options
        self._recode = dict(options.recode)
        self._ground = ground_class(spec)
        own = spec.output_codes.tolist()
        self._codes = self._recoded(own)
        self._ground_code = self._codes[self._ground] if self._ground is not None else ASPRS_GROUND
        self._layers = self._recoded(_VEGETATION)
        self._vegetation = np.flatnonzero(np.isin(own, _VEGETATION) & bool(options.vegetation_heights))
        sources = dict(zip(own, spec.class_names, strict=True))
        if options.vegetation_heights:
            sources |= {code: ASPRS_NAMES[code] for code in _VEGETATION}
        self._sources = list(sources)
        self.names: dict[int, str] = {}
        for code, name in zip(self._recoded(sources), sources.values(), strict=True):
            if self._may_write(code):
                self.names[code] = f"{self.names[code]}, {name}" if code in self.names else name

        # Classes that share a code compete as one, and so does vegetation that its height will divide.
        divided = len(set(self._layers)) > 1
        keys = [
            (self._layers[0] if not divided else None) if number in self._vegetation else code
            for number, code in enumerate(self._codes)
        ]
        groups = list(dict.fromkeys(keys))
        self._members = np.array([[key == group for group in groups] for key in keys], np.float32)
        self._allowed = np.array(
            [any(map(self._may_write, self._layers if group is None else [group])) for group in groups]
        )
        self._check()

    @property
    def chooses(self) -> bool:
        """Whether the model's likeliest class may not be the one to write."""
        return not self._allowed.all() or self._members.shape[1] < len(self._codes)

    @property
    def legend(self) -> dict[int, str]:
        """`names`, with the model's other codes, which points may keep, unless `recode` confuses them."""
        own = {code: name for name, codes in self.spec.classes.items() for code in codes}
        return ({} if self.options.recode else own) | self.names

    @property
    def shown(self) -> tuple[int, ...]:
        """Codes that do not mark a point as noise. In a code table of the user's own, 7 may be a person."""
        real = [codes for name, codes in self.spec.classes.items() if "noise" not in name.casefold()]
        # The files hold the codes that are written, and not the model's.
        written = [code for codes in real for code in codes if self._recode.get(code, code) == code]
        return (*written, *(self.options.only_from or ()))

    @property
    def ground_codes(self) -> tuple[int, ...]:
        """Those that mean ground in a copy. There are none if ground is neither found nor kept."""
        keeps_ground = ASPRS_GROUND in self.options.keep or ASPRS_GROUND not in (
            self.options.only_from or [ASPRS_GROUND]
        )
        if self._ground is None and (not keeps_ground or ASPRS_GROUND in self._codes):
            return ()
        codes = np.unique([self._ground_code, *self.spec.class_codes])
        return tuple(codes[self.was_ground(codes)].tolist())

    def warn(self) -> None:
        """Names what may not be as the user meant it."""
        ground = "ground" if self._ground is None else self.spec.class_names[self._ground]
        if self.options.needs_heights and ground.lower() != "ground":
            logger.warning("No class is named ground, so heights are above %r, which has code 2.", ground)
        for target in sorted(set(self._recode.values())):
            if all(self._recode.get(code) != target for code in self._sources):
                logger.warning(
                    "--recode to %d does nothing: the model writes only %s.", target, _listed(self._sources)
                )

    def choose(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A class of each point's best code, and that code's probability; `UNLABELLED` to leave the point."""
        sums, rows = probabilities @ self._members, np.arange(len(probabilities))
        ground = self._members[self._ground].argmax() if self._ground is not None else None
        barred = ground is not None and not self._allowed[ground]
        if barred:
            # Such ground is known. Of any other barred class nothing is, so its points are left as they are.
            second_best = sums.argmax(axis=1) == ground
            sums[:, ground] = -1
        best = sums.argmax(axis=1)
        confidence, classes = sums[rows, best], self._members.argmax(axis=0)[best]
        chosen = self._allowed[best]
        if barred:
            chosen &= ~second_best | (confidence >= _PLAUSIBLE)
        if len(self._vegetation):  # The model's own layer holds where there is no height.
            rows = np.flatnonzero(np.isin(classes, self._vegetation))
            classes[rows] = self._vegetation[probabilities[rows][:, self._vegetation].argmax(axis=1)]
        return np.where(chosen, classes, UNLABELLED), np.minimum(confidence, 1) * chosen

    def old_codes(self, codes: np.ndarray | None, count: int) -> np.ndarray:
        """A file without a class field counts as unlabelled."""
        return narrowed(np.array([self.spec.unlabelled_code])).repeat(count) if codes is None else codes

    def locked(self, old: np.ndarray, file: PointFile) -> np.ndarray:
        """Which points keep their code whatever the model says."""
        options, kept = self.options, list(self.options.keep)
        meant = {*self.spec.class_codes, *self.names, *(options.only_from or ())}
        if file.writes_classification and OVERLAP_CODE not in meant:
            kept.append(OVERLAP_CODE)
        locked = among(old, kept)
        return locked if options.only_from is None else locked | ~among(old, options.only_from)

    def new_codes(self, classes: np.ndarray, heights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The codes for class indices, and which of them `only_to` bars."""
        table = narrowed(np.array([*self._codes, *self._layers, self.spec.unlabelled_code]))
        if len(self._vegetation) and heights is not None:
            rows = np.flatnonzero(among(classes, self._vegetation) & np.isfinite(heights))
            classes = classes.copy()
            classes[rows] = len(self._codes) + np.digitize(heights[rows], self.options.vegetation_heights)
        barred = np.array([not self._may_write(code) for code in table.tolist()])
        # `UNLABELLED` indexes the last entry.
        barred[UNLABELLED] = self.options.only_to is not None
        return table.take(classes), barred.take(classes)

    def was_ground(self, old: np.ndarray) -> np.ndarray:
        """By the model's codes for ground, unless they now mean something else, and by the written one."""
        own = () if self._ground is None else list(self.spec.classes.values())[self._ground]
        return among(old, [self._ground_code, *(code for code in own if code not in self._codes)])

    def ends_as_ground(self, classes: np.ndarray, locked: np.ndarray, was_ground: np.ndarray) -> np.ndarray:
        """Which points the terrain is made of."""
        codes, barred = self.new_codes(classes, None)
        return np.where(locked | barred, was_ground, codes == self._ground_code)

    def _recoded(self, codes: Iterable[int]) -> list[int]:
        return [self._recode.get(code, code) for code in codes]

    def _may_write(self, code: int) -> bool:
        return self.options.only_to is None or code in self.options.only_to

    def _check(self) -> None:
        options, classes = self.options, ", ".join(self.spec.class_names)
        for code, target in zip(self._sources, self._recoded(self._sources), strict=True):
            if self._may_write(code) and code not in self.names and not self._may_write(target):
                raise UserError(f"--only-to names {code}, but --recode writes {target} for it. Name that.")
        if not self.names:
            written = _listed(self._recoded(self._sources))
            raise UserError(f"--only-to names none of the codes that would be written: {written}.")
        if options.needs_heights and not self.ground_codes:
            raise UserError(
                f"Heights need a class that is named ground or has code 2, but the model's are: {classes}. "
                "If the files hold a ground of their own, add --keep 2."
            )
        if not options.vegetation_heights:
            return
        asprs = self._ground is None or ASPRS_GROUND in list(self.spec.classes.values())[self._ground]
        if not asprs or not len(self._vegetation):
            raise UserError(
                "--vegetation-heights needs a model with LAS's codes: 2 for ground, and 3, 4 or 5 for "
                f"vegetation. This one writes {_listed(self._codes)} for {classes}."
            )
        if self._ground_code in self._recoded(_VEGETATION):
            raise UserError("--recode cannot turn vegetation into the ground that --vegetation-heights uses.")


class Choosing:
    """A `WindowLabeller` that answers by a `Coding`, so that no more than one class leaves a window."""

    def __init__(self, labeller: WindowLabeller, coding: Coding) -> None:
        self.spec, self.window, self.start = labeller.spec, labeller.window, labeller.start
        self._labeller, self._coding = labeller, coding

    @property
    def fingerprint(self) -> str:
        return self._labeller.fingerprint

    def probabilities(
        self, xyz: np.ndarray, features: np.ndarray, context: np.ndarray | None = None
    ) -> np.ndarray:
        return self._labeller.probabilities(xyz, features, context)

    def __call__(
        self, xyz: np.ndarray, features: np.ndarray, context: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        return self._coding.choose(self.probabilities(xyz, features, context))


def _listed(codes: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(set(codes))))
