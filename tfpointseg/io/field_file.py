"""The part of reading and writing that is the same in every format with named fields."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfpointseg.atomic import atomic_path
from tfpointseg.errors import FileError
from tfpointseg.io.batches import Columns, LabelQueue, finite_bounds, row_count
from tfpointseg.io.fields import COLOURS, Fields, plain, role_of, unused_name
from tfpointseg.io.point_file import CHUNK_SIZE, Chunk, FileInfo, Labels, PointFile
from tfpointseg.io.units import Frame, in_degrees, looks_like_degrees
from tfpointseg.paths import copy_file, identity

if TYPE_CHECKING:
    import pyproj

    from tfpointseg.io.ground_frame import GroundFrame

# The code of a row whose class is blank or NaN.
MISSING_CODE = -1
# Rows that stay in the CPU's cache while their three coordinates are interleaved.
_CACHED_ROWS = 8192
CLASS_DTYPE = np.dtype("<i4")
# Of the confidence and the height.
FLOAT_DTYPE = np.dtype("<f4")
# As PDAL names it.
HEIGHT = "HeightAboveGround"
# To the file's unit. Finer steps would be noise, which compresses badly.
_HEIGHT_STEPS = 1024


@dataclass(frozen=True)
class Edit:
    """The fields that a labelled copy sets.

    Attributes:
        height_unit: The metres in the file's vertical unit.
    """

    label: str
    label_is_new: bool
    confidence: str | None
    height: str | None = None
    height_is_new: bool = False
    height_unit: float = 1.0

    @property
    def added(self) -> dict[str, np.dtype]:
        """The fields that follow the file's own."""
        label = {self.label: CLASS_DTYPE} if self.label_is_new else {}
        floats = (self.confidence, self.height if self.height_is_new else None)
        return label | {name: FLOAT_DTYPE for name in floats if name}

    @property
    def added_bytes(self) -> int:
        return sum(dtype.itemsize for dtype in self.added.values())

    def values(self, labels: Labels) -> Columns:
        values = {self.label: labels.codes}
        if self.confidence and labels.confidence is not None:
            values[self.confidence] = labels.confidence
        if self.height and labels.height is not None:
            # Adding zero takes the sign from a negative one.
            steps = np.rint(labels.height * (_HEIGHT_STEPS / self.height_unit)) + 0
            values[self.height] = steps / _HEIGHT_STEPS
        return values


class FieldFile(PointFile):
    """A format supplies `dtypes`, `read_columns` and `write_copy`."""

    # Ends the message about a missing field.
    naming_advice = ""

    @property
    @abstractmethod
    def dtypes(self) -> dict[str, np.dtype]:
        """The fields that hold one number a point."""

    @abstractmethod
    def read_columns(self, names: Sequence[str], size: int) -> Iterator[Columns]:
        """Yields the named fields, `size` rows at a time."""

    @abstractmethod
    def write_copy(self, output: Path, edit: Edit, labels: LabelQueue) -> None:
        """Writes the file again with the edit applied."""

    @cached_property
    def fields(self) -> Fields:
        fields = Fields.among(self.dtypes, self.options.label)
        if len(fields.xyz) == 3:
            return fields
        if "longitude" in fields.features:
            raise in_degrees(self.path, f"it has a field {fields.features['longitude']!r}")
        names = ", ".join(self.dtypes) or "none"
        raise FileError(self.path, f"needs numeric fields x, y and z, but has: {names}.{self.naming_advice}")

    @cached_property
    def frame(self) -> Frame:
        return self.read_frame().with_units(self.options.units, self.path)

    def read_frame(self) -> Frame:
        return Frame.of_names(self.fields.xyz)

    def read_extent(self) -> tuple[int, np.ndarray | None]:
        """The number of rows, and their bounds in metres."""
        points, corners = 0, []
        for columns in self.read_columns(self.fields.xyz, _CACHED_ROWS * 8):
            points += row_count(columns)
            corners.append(finite_bounds([self.metres(columns)]))
        return points, finite_bounds(bounds for bounds in corners if bounds is not None)

    def read_info(self) -> FileInfo:
        frame = self.frame
        points, bounds = self.read_extent()
        if frame.across is None and points > 100 and looks_like_degrees(bounds):
            raise in_degrees(self.path, "judging by their range; if they are metres, pass `--units m`")
        features, has_labels = tuple(self.fields.features), self.fields.label is not None
        info = FileInfo(
            points, bounds, frame.crs, frame.across is not None, features, has_labels, frame.units
        )
        if self.ground and frame.crs:
            return replace(info, crs=self.ground.crs, reprojected_from=frame.crs.name)
        return info

    def scales_and_offsets(self) -> tuple[np.ndarray, np.ndarray]:
        """What turns stored coordinates into the file's units."""
        return np.ones(3), np.zeros(3)

    def metres(self, columns: Columns) -> np.ndarray:
        xyz = np.empty((row_count(columns), 3))
        scales, offsets = (values * self.frame.metres for values in self.scales_and_offsets())
        for first in range(0, len(xyz), _CACHED_ROWS):
            rows = slice(first, first + _CACHED_ROWS)
            for axis, name in enumerate(self.fields.xyz):
                values = columns[name][rows]
                if scales[axis] != 1 or offsets[axis]:
                    values = values.astype(np.float64) * scales[axis] + offsets[axis]
                xyz[rows, axis] = values
            if self.ground:
                self.ground.move(xyz[rows])
        return xyz

    @cached_property
    def ground(self) -> "GroundFrame | None":
        """The frame to read in, where the projection's metres are not ground metres."""
        return None

    @property
    def stored_crs(self) -> "pyproj.CRS | None":
        return self.frame.crs

    def to_stored(self, xy: np.ndarray) -> np.ndarray:
        return (self.ground.back(*xy.T).T if self.ground else xy) / self.frame.metres[:2]

    def missing_features(self, features: Sequence[str]) -> list[str]:
        return [feature for feature in features if self.fields.feature(feature) is None]

    def chunks(self, features: Sequence[str] = (), size: int = CHUNK_SIZE) -> Iterator[Chunk]:
        if missing := self.missing_features(features):
            present = ", ".join(self.fields.features) or "only coordinates"
            raise FileError(
                self.path,
                f"has no {', '.join(missing)} (it has: {present}). "
                f"Export it with that, or use a model trained without it.{self.naming_advice}",
            )
        sources = [self.fields.feature(feature) or "" for feature in features]
        names = [*self.fields.xyz, *sources, *([self.fields.label] if self.fields.label else [])]
        for columns in self.read_columns(list(dict.fromkeys(names)), size):
            values = np.empty((row_count(columns), len(sources)), np.float32)
            for index, name in enumerate(sources):
                values[:, index] = self._colour(columns[name]) if name in self._colours else columns[name]
            yield self.make_chunk(columns, values)

    def make_chunk(self, columns: Columns, features: np.ndarray) -> Chunk:
        codes = self._codes(columns[self.fields.label]) if self.fields.label else None
        return Chunk(self.metres(columns), features, codes)

    def code_range(self) -> tuple[int, int]:
        """The lowest and highest code that the labelled copy can hold."""
        dtype = self.dtypes[self.fields.label] if self.fields.label else CLASS_DTYPE
        if dtype.kind == "f":
            exact = 2 ** (np.finfo(dtype.str).nmant + 1)
            return -exact, exact
        return np.iinfo(dtype).min, np.iinfo(dtype).max

    def code_advice(self) -> str:
        return f"Store {self.fields.label or 'class'!r} in a wider type, or use other codes."

    def check_codes(self, codes: Iterable[int]) -> None:
        low, high = self.code_range()
        if unfit := sorted({int(code) for code in codes if not low <= code <= high}):
            raise FileError(
                self.path,
                f"cannot hold class code {', '.join(map(str, unfit))}: its field takes {low} to {high}. "
                + self.code_advice(),
            )

    def field_names(self) -> Iterable[str]:
        """Every name in use, numeric or not."""
        return self.dtypes

    @property
    def height_field(self) -> str | None:
        """The file's own heights. New ones replace them, since programs find the field by its name."""
        return next((name for name in self.field_names() if plain(name) == plain(HEIGHT)), None)

    def holds_floats(self, name: str) -> bool:
        return name in self.dtypes and self.dtypes[name].kind == "f"

    def check_height(self) -> None:
        if self.height_field and not self.holds_floats(self.height_field):
            raise FileError(
                self.path,
                f"has a field {self.height_field!r} that holds no floating-point numbers, so it cannot take "
                "new heights. Rename or remove it.",
            )

    def edit(self, confidence: bool, height: bool = False) -> Edit:
        return Edit(
            label=self.fields.label or unused_name(self.options.label or "class", self.field_names()),
            label_is_new=self.fields.label is None,
            confidence=unused_name("confidence", self.field_names()) if confidence else None,
            height=(self.height_field or HEIGHT) if height else None,
            height_is_new=self.height_field is None,
            height_unit=abs(float(self.frame.metres[2])),
        )

    def write_labelled(
        self,
        output: Path,
        labels: Iterator[Labels],
        size: int = CHUNK_SIZE,
        confidence: bool = False,
        height: bool = False,
    ) -> None:
        if identity(output) == (identity(self.path) or self.path):
            raise FileError(
                self.path, "would be overwritten by its labelled copy. Choose another output folder."
            )
        if height:
            self.check_height()
        queue = LabelQueue(labels, self.check_codes, confidence, height)
        with atomic_path(output) as partial:
            self.write_copy(partial, self.edit(confidence, height), queue)
            queue.finish()
            for companion in self.members[1:]:
                with atomic_path(output.with_suffix(companion.suffix)) as copy:
                    copy_file(companion, copy)

    def _codes(self, values: np.ndarray) -> np.ndarray:
        if values.dtype.kind != "f":
            return values.astype(np.int64)
        with np.errstate(invalid="ignore"):
            codes = values.astype(np.int64)
        if (odd := codes != values).any():
            if len(fractions := values[odd & ~np.isnan(values)]):
                raise FileError(
                    self.path,
                    f"has {fractions[0]:g} in {self.fields.label!r}, but class codes are whole numbers. "
                    f"If another field holds the class, name it with `label:`.{self.naming_advice}",
                )
            codes[odd] = MISSING_CODE
        return codes

    @cached_property
    def _colours(self) -> list[str]:
        return [
            name for feature, name in self.fields.features.items() if role_of(feature) == feature in COLOURS
        ]

    @cached_property
    def colour_bits(self) -> int:
        """8, 16, or 0 for fractions of 1. The values decide, since LAS files often hold 8 bits in 16."""
        dtypes = [self.dtypes[name] for name in self._colours]
        if all(dtype.itemsize == 1 for dtype in dtypes):
            return 8
        brightest = 0.0
        for columns in self.read_columns(self._colours, CHUNK_SIZE // 10):
            brightest = max(brightest, *(np.fmax.reduce(columns[name], initial=0) for name in self._colours))
            if brightest > 255:
                return 16
        return 0 if brightest <= 1 and dtypes[0].kind == "f" else 8

    def _colour(self, values: np.ndarray) -> np.ndarray:
        if self.colour_bits == 0:
            return values
        # Writers widen 8 bits by a factor of 256 or of 257; the high byte is the same either way.
        return (values // 256 if self.colour_bits == 16 else values).astype(np.float32) / np.float32(255)
