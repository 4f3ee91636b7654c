"""All that a report says of one labelled copy. It is kept beside the copy's receipt, for reruns."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel, ValidationError

from tfpointseg import __version__
from tfpointseg.atomic import write_whole
from tfpointseg.datasets.finding import open_scan
from tfpointseg.errors import FileError, blaming
from tfpointseg.io import PointFile, ReadOptions
from tfpointseg.receipts import Receipt, stamp
from tfpointseg.review.confidence import Levels, recorded_levels
from tfpointseg.review.grid import Grid
from tfpointseg.review.patches import Patches
from tfpointseg.review.pictures import Pictures, encode, pictures_of, plan_of
from tfpointseg.review.places import find_places
from tfpointseg.review.settings import Settings

PICTURED_PLACES = 20
UNLIKE = "unlike the training data"
_SPARSER = 1.25
_DENSER = 4.0
_MOST_UNSURE = 0.2
_UNLIKE_SHARE = 0.05  # Of a file's area, which is added to its doubt.

Ring = list[tuple[float, float]]


class PlaceReview(BaseModel):
    """A place.

    Attributes:
        doubt: Its part of the file's.
        outline: In metres, as the plan is.
        stored_outline, stored_worst: Its outline and its worst spot in the file's own coordinates.
    """

    doubt: float
    reasons: list[str]
    outline: Ring
    stored_outline: Ring
    stored_worst: tuple[float, float]
    pictures: Pictures | None = None


class FileReview(BaseModel):
    """A file. Without points it has no plan.

    Attributes:
        fingerprint: A hash of the copy's stamp and of the settings.
        area: In square metres.
        doubt: The square metres that are likely to be wrong, with spikes and steps counted by their height.
        share: Of the area, that is likely to be wrong.
        unlike: How the file differs from the training data.
        has_confidence: Whether the model's confidence was known.
        crs: Of the file's own coordinates, as WKT.
        frame: Equal for files whose metres can share a plan.
        box: Of the plan: west, south, east and north, in metres.
        stored_outline: That box in the file's own coordinates.
        plan: An image file in base64, whose channels are the class, the hillshade and the doubt.
        places: The worst first.
    """

    fingerprint: str = ""
    points: int = 0
    area: float = 0
    doubt: float = 0
    share: float = 0
    unlike: list[str] = []
    has_confidence: bool = True
    crs: str | None = None
    frame: str = ""
    box: tuple[float, float, float, float] | None = None
    stored_outline: Ring = []
    plan: str = ""
    places: list[PlaceReview] = []

    @property
    def unlike_doubt(self) -> float:
        return _UNLIKE_SHARE * self.area * bool(self.unlike)


@dataclass(frozen=True)
class ReviewTask:
    """A copy to review, here or on a worker. `reading` is how its input was read."""

    output: Path
    target: Path
    reading: ReadOptions
    settings: Settings

    @property
    def name(self) -> str:
        return str(self.target.relative_to(self.output))

    def kept(self) -> FileReview | None:
        """The review that an earlier run made, if it still holds."""
        with suppress(OSError, ValidationError):
            review = FileReview.model_validate_json(self._path.read_bytes())
            return review if review.fingerprint == self._fingerprint() else None
        return None

    def run(self, patches: Patches | None = None) -> FileReview:
        """Raises `FileError` if the copy cannot be read. Its `patches`, if they are at hand, spare that."""
        if review := self.kept():
            return review
        with blaming(self.target):
            fingerprint = self._fingerprint()
            file, levels = self.opened()
            review = review_file(file, patches or Patches.of(file, levels, self.settings), levels is not None)
            review.fingerprint = fingerprint
            write_whole(self._path, review.model_dump_json().encode())
        return review

    def opened(self) -> tuple[PointFile, Levels | None]:
        receipt = Receipt(self.output, self.target)
        # A copy may have more columns than its input.
        columns = tuple(receipt.version.get("columns", ())) or self.reading.columns
        file = open_scan(self.target, self.reading.model_copy(update={"columns": columns}))
        if not file.info.has_labels:  # The input lacked the field, so the class went into the usual one.
            file = open_scan(self.target, file.options.model_copy(update={"label": None}))
        if file.info.points and not file.info.has_labels:
            raise FileError(self.target, "holds no classes to review. Label it again with --overwrite.")
        return file, recorded_levels(receipt)

    @property
    def _path(self) -> Path:
        return Receipt(self.output, self.target).path.with_suffix(".review")

    def _fingerprint(self) -> str:
        facts = (__version__, stamp(self.target), self.reading, self.settings)
        return hashlib.sha256(repr(facts).encode()).hexdigest()


def review_file(file: PointFile, patches: Patches, has_confidence: bool) -> FileReview:
    if not patches.boxes:
        return FileReview(points=file.info.points)
    grid, cell = Grid(patches), patches.settings.cell
    sums = {
        name: sum(float(cells[name].sum(dtype=np.float64)) for *_, cells in grid.parts())
        for name in ("covered", "doubt", "weight", "unsure", "points")
    }
    places, (box, plan) = find_places(grid), plan_of(grid)
    pictures = dict(enumerate(pictures_of(grid, places[:PICTURED_PLACES])))

    def stored(xy: np.ndarray) -> Ring:
        return file.to_stored(xy).round(2).tolist()

    return FileReview(
        points=file.info.points,
        area=sums["covered"] * cell**2,
        doubt=sums["weight"] * cell**2,
        share=sums["doubt"] / sums["covered"],
        unlike=_differences(patches.settings, patches.spacing, sums["unsure"] / sums["points"]),
        has_confidence=has_confidence,
        crs=file.stored_crs.to_wkt() if file.stored_crs else None,
        frame=file.info.crs.name if file.info.crs else "",
        box=box.ravel().tolist(),
        stored_outline=stored(np.column_stack([box[[0, 1, 1, 0], 0], box[[0, 0, 1, 1], 1]])),
        plan=encode(Image.fromarray(plan), compress_level=1),
        places=[
            PlaceReview(
                doubt=place.weight * cell**2,
                reasons=place.reasons,
                outline=(place.outline * cell).tolist(),
                stored_outline=stored(place.outline * cell),
                stored_worst=stored((place.worst[None] + 0.5) * cell)[0],
                pictures=pictures.get(number),
            )
            for number, place in enumerate(places)
        ],
    )


def _differences(settings: Settings, spacing: float | None, unsure: float) -> list[str]:
    found = []
    if spacing and settings.spacing:
        finest, coarsest = settings.spacing
        # Detail below half a voxel is thinned away, so it is no loss.
        if not finest / _DENSER <= spacing <= _SPARSER * max(coarsest, settings.voxel_size / 2):
            found.append(
                f"points {spacing:.2g} m apart, against {finest:.2g} to {coarsest:.2g} m in training"
            )
    if settings.lacking:
        found.append(f"labelled without {', '.join(settings.lacking)}")
    if unsure > _MOST_UNSURE:
        found.append("the model is unsure throughout")
    return found
