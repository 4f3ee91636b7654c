"""LAS 1.0 to 1.4, LAZ and COPC."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfpointseg.errors import FileError
from tfpointseg.io.batches import Columns, LabelQueue
from tfpointseg.io.field_file import Edit, FieldFile
from tfpointseg.io.fields import Fields, plain
from tfpointseg.io.las_header import CLASSIFICATION, UNDESCRIBED, LasHeader, read_header
from tfpointseg.io.las_points import read_points
from tfpointseg.io.las_writer import corrupts_wave_packets, write_las
from tfpointseg.io.point_file import NOISE_CODES, Chunk
from tfpointseg.io.units import Frame

if TYPE_CHECKING:
    from tfpointseg.io.ground_frame import GroundFrame

_SAMPLE_POINTS = 1000
_WAVEFORM_SUFFIXES = (".wdp", ".WDP", ".wdz", ".WDZ")
# Earlier point formats are decompressed whole, whichever fields are wanted.
_FIRST_LAYERED = 6
_RECORDS = "\0records"  # No field can have this name.
_XYZ = ("X", "Y", "Z")
_MEASUREMENTS = {"intensity", "return_number", "number_of_returns", "red", "green", "blue", "nir"}
_OTHER_FIELDS = {"scan_angle", "scan_angle_rank", "user_data", "point_source_id", CLASSIFICATION}
_WAVE_PACKETS = (
    "has wave packets from several scanner channels, which cannot be compressed again intact. "
    "Decompress it to LAS, for example with `laszip`, and label that."
)


class LasFile(FieldFile):
    """The class is in `classification`, unless `options.label` names another field that the file has."""

    @cached_property
    def _header(self) -> LasHeader:
        return read_header(self.path)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_header"}

    @property
    def members(self) -> list[Path]:
        """The file, and then its waveforms if they lie beside it."""
        return [self.path, *self._waveforms]

    @cached_property
    def _waveforms(self) -> list[Path]:
        beside = (self.path.with_suffix(suffix) for suffix in _WAVEFORM_SUFFIXES)
        return list(islice((path for path in beside if path.is_file()), 1))

    @property
    def dtypes(self) -> dict[str, np.dtype]:
        return {
            field.name: np.dtype(np.float64 if field.scales is not None else field.dtype or np.uint8)
            for field in self._header.point_format.dimensions
            if field.name in {*_XYZ, *_MEASUREMENTS, *_OTHER_FIELDS}
            or (not field.is_standard and field.num_elements == 1 and field.name != UNDESCRIBED)
        }

    @cached_property
    def fields(self) -> Fields:
        label = self.options.label or CLASSIFICATION
        fields = Fields.among(self.dtypes, label)
        return (
            replace(fields, label=CLASSIFICATION)
            if fields.label is None and plain(label) == "class"
            else fields
        )

    def field_names(self) -> Iterable[str]:
        return self._header.point_format.dimension_names

    def read_frame(self) -> Frame:
        if all(record.key[0] != b"LASF_Projection" for record in (*self._header.vlrs, *self._header.evlrs)):
            return Frame()
        from tfpointseg.io.las_crs import read_frame

        return read_frame(self._header, self.options.units)

    @cached_property
    def ground(self) -> "GroundFrame | None":
        if self.frame.crs is None:
            return None
        from tfpointseg.io.ground_frame import ground_frame

        def sample() -> np.ndarray | None:
            scales, offsets = (values[:2] * self.frame.metres[:2] for values in self.scales_and_offsets())
            first = next(read_points(self._header, _SAMPLE_POINTS, _XYZ), None)
            return None if first is None else np.median([first["X"], first["Y"]], axis=1) * scales + offsets

        return ground_frame(self.frame.crs, self._stored_bounds.mean(axis=0)[:2], sample)

    @property
    def _stored_bounds(self) -> np.ndarray:
        return np.array([self._header.parsed.mins, self._header.parsed.maxs]) * self.frame.metres

    def read_extent(self) -> tuple[int, np.ndarray | None]:
        """The header's bounds, which may be stale. They are measured only where they are plainly unset."""
        parsed, stored = self._header.parsed, self._stored_bounds
        if (
            parsed.point_count
            and np.isfinite(stored).all()
            and (parsed.mins <= parsed.maxs).all()
            and stored.any()
        ):
            stored = np.sort(stored, axis=0)
            if (bounds := self.ground.bounds(stored) if self.ground else stored) is not None:
                return parsed.point_count, bounds
        return super().read_extent()

    def read_columns(self, names: Sequence[str], size: int) -> Iterator[Columns]:
        names = list(dict.fromkeys([*names, "withheld", CLASSIFICATION])) if "X" in names else names
        for points in read_points(self._header, size, names):
            columns = {name: np.asarray(points[name]) for name in names}
            # A class keeps its stored code, which `ignore` can name and a copy can hold.
            for name in (self._header.no_data.keys() & columns) - {self.fields.label}:
                columns[name] = np.where(
                    points.array[name] == self._header.no_data[name], np.nan, columns[name]
                )
            if self._header.parsed.are_points_compressed and self._header.point_format.id < _FIRST_LAYERED:
                columns[_RECORDS] = points.array.view(f"V{points.array.itemsize}")
            yield columns

    def scales_and_offsets(self) -> tuple[np.ndarray, np.ndarray]:
        return self._header.parsed.scales, self._header.parsed.offsets

    def make_chunk(self, columns: Columns, features: np.ndarray) -> Chunk:
        withheld, noise = columns["withheld"].astype(bool), np.isin(columns[CLASSIFICATION], NOISE_CODES)
        chunk = replace(
            super().make_chunk(columns, features),
            withheld=withheld,
            noise=noise,
            records=columns.get(_RECORDS),
        )
        return chunk if self.fields.label else replace(chunk, codes=columns[CLASSIFICATION].astype(np.int64))

    def code_range(self) -> tuple[int, int]:
        field = self._header.point_format.dimension_by_name(self.fields.label or CLASSIFICATION)
        if field.scales is not None:
            ends = np.array([field.min, field.max]) * field.scales[0] + field.offsets[0]
            return int(np.ceil(ends.min())), int(ends.max())
        return (0, int(field.max)) if field.name == CLASSIFICATION else super().code_range()

    def code_advice(self) -> str:
        if self.code_range() == (0, 31):
            return "Convert it to LAS 1.4, point format 6 or later (0 to 255), or use other codes."
        return "Give the classes codes in that range."

    @property
    def writes_classification(self) -> bool:
        return self.fields.label in (None, CLASSIFICATION)

    @cached_property
    def _copy_would_corrupt(self) -> bool:
        return corrupts_wave_packets(self._header, self.fields.label or CLASSIFICATION)

    def check_codes(self, codes: Iterable[int]) -> None:
        super().check_codes(codes)
        if self._copy_would_corrupt:
            raise FileError(self.path, _WAVE_PACKETS)

    def holds_floats(self, name: str) -> bool:
        stored = self._header.point_format.dimension_by_name(name)
        return stored.scales is None and super().holds_floats(name)

    def check_height(self) -> None:
        super().check_height()
        if self.height_field and corrupts_wave_packets(self._header, self.height_field):
            raise FileError(self.path, _WAVE_PACKETS)

    def output_name(self, relative: Path) -> Path:
        if relative.name.lower().endswith(".copc.laz"):
            return relative.with_name(Path(relative.stem).stem + relative.suffix)
        return relative

    def write_copy(self, output: Path, edit: Edit, labels: LabelQueue) -> None:
        if edit.label_is_new:
            edit = replace(edit, label=CLASSIFICATION, label_is_new=False)
        with output.open("w+b") as stream:
            write_las(self._header, stream, edit, labels)
