"""One offline page for a whole job. Its size is bounded, however many files there are."""

import heapq
from collections import Counter
from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
from PIL import Image

from tfpointseg.review import pictures
from tfpointseg.review.file_review import PICTURED_PLACES, UNLIKE, FileReview
from tfpointseg.review.layout import packed, plan_shifts
from tfpointseg.review.settings import Settings
from tfpointseg.terminal import printable
from tfpointseg.viz.colouring import group_legend
from tfpointseg.viz.document import asset, data_element, html_document

_PLAN_PIXELS = 2_500_000
_LISTED_PLACES = 6000
_PICTURED_TILES = 500  # Whose worst place has pictures.
_PICTURED_PLACES = 650
_DOUBT_COLOURS = 16


class Page:
    """Takes the reviews of `count` files one by one, and keeps only what it will show."""

    def __init__(self, settings: Settings, count: int) -> None:
        self._settings = settings
        self._pixels = max(16, _PLAN_PIXELS // max(count, 1))
        self._listed = max(1, min(_LISTED_PLACES // max(count, 1), 5 * PICTURED_PLACES))
        self._tiles: list[dict[str, Any]] = []
        self._plans: list[np.ndarray] = []
        self._frames: list[str] = []
        # Heaps of the pictures of each file's worst place, and of all others.
        self._pictures: tuple[list[tuple[float, int, int, pictures.Pictures]], ...] = ([], [])

    def add(self, name: str, review: FileReview, edited: bool = False) -> None:
        notes = [f"{UNLIKE}: {it}" for it in review.unlike]
        if edited:
            notes.append("edited since it was labelled")
        elif not review.has_confidence:
            notes.append("the model's confidence was not kept, so its doubt is understated")
        reasons: Counter[str] = Counter()
        for place in review.places:
            reasons[place.reasons[0]] += round(place.doubt)
        tile = {
            "name": printable(name),
            "points": review.points,
            "area": round(review.area, 1),
            "doubt": round(review.doubt + review.unlike_doubt, 1),
            "share": round(review.share, 4),
            "reasons": [UNLIKE] * bool(review.unlike) + [reason for reason, _ in reasons.most_common()],
            "notes": notes if review.box else ["holds no point to show"],
            "found": len(review.places),
            "box": review.box,
            "places": [],
        }
        if review.box:
            self._plans.append(self._shrunk(pictures.decode(review.plan)))
            self._frames.append(review.frame)
            tile["places"] = self._places(review, np.array(review.box[:2]))
        self._tiles.append(tile)

    def to_html(self, title: str, polygons: str, failures: Sequence[tuple[str, str]]) -> str:
        """`polygons` names the GeoPackage, and `failures` are files with their problems."""
        worst, others = self._pictures
        for _, tile, number, own in [*worst, *heapq.nlargest(_PICTURED_PLACES - len(worst), others)]:
            self._tiles[tile]["places"][number]["pictures"] = own.model_dump()
        names, colours = group_legend(list(self._settings.classes))
        data = {
            "tiles": self._tiles,
            "failures": [list(map(printable, failure)) for failure in failures],
            "names": list(map(printable, names)),
            "colours": colours,
            "cell": self._settings.cell,
            "pictureCells": pictures.PICTURE_CELLS,
            "hasGround": bool(self._settings.ground),
            "polygons": printable(polygons),
            **self._plan(),
        }
        body = f"<header><h1>{escape(printable(title))}</h1>{asset('page.html', __package__)}"
        script = f"<script>{asset('plan.js', __package__)}{asset('place.js', __package__)}"
        script += f"{asset('page.js', __package__)}</script>"
        return html_document(
            printable(title), asset("page.css", __package__), body + data_element(data) + script
        )

    def _places(self, review: FileReview, corner: np.ndarray) -> list[dict[str, Any]]:
        places = []
        for number, place in enumerate(review.places[: self._listed]):
            # In cells from the plan's corner, which takes few digits.
            outline = np.rint((place.outline - corner) / self._settings.cell).astype(int).ravel().tolist()
            places.append(
                {
                    "doubt": round(place.doubt, 1),
                    "reasons": place.reasons,
                    "at": place.stored_worst,
                    "outline": outline,
                }
            )
            if place.pictures:
                heap, room = self._pictures[number > 0], _PICTURED_PLACES if number else _PICTURED_TILES
                push = heapq.heappush if len(heap) < room else heapq.heappushpop
                push(heap, (place.doubt, len(self._tiles), number, place.pictures))
        return places

    def _shrunk(self, plan: Image.Image) -> np.ndarray:
        scale = min(1, np.sqrt(self._pixels / (plan.width * plan.height)))
        size = (max(1, round(plan.width * scale)), max(1, round(plan.height * scale)))
        layers = np.array(plan.resize(size, Image.Resampling.BOX))
        layers[..., 0] = plan.getchannel(0).resize(size, Image.Resampling.NEAREST)
        return layers

    def _plan(self) -> dict[str, Any]:
        """Packs all files' plans into one image a layer, and tells each file where its own is and goes."""
        if not self._plans:
            return {"layers": {}, "sites": 0}
        shown = [tile for tile in self._tiles if tile["box"]]
        shifts, sites = plan_shifts(np.reshape([tile["box"] for tile in shown], (-1, 2, 2)), self._frames)
        sizes = np.array([plan.shape[1::-1] for plan in self._plans])
        corners = packed(sizes, 0)
        atlas = np.zeros((*(corners + sizes).max(axis=0)[::-1], 3), np.uint8)
        atlas[..., 0] = pictures.NOTHING
        for tile, plan, shift, (x, y) in zip(shown, self._plans, shifts, corners.tolist(), strict=True):
            rows, columns, _ = plan.shape
            atlas[y : y + rows, x : x + columns] = plan
            tile["source"], tile["shift"] = (x, y, columns, rows), shift.round(2).tolist()
        groups, shade, doubt = atlas.transpose(2, 0, 1)
        layers = {
            "classes": pictures.class_image(groups, group_legend(list(self._settings.classes))[1]),
            "hillshade": pictures.shade_image(shade, groups),
            "doubt": _doubt_image(doubt),
        }
        return {"layers": layers, "sites": sites}


def _doubt_image(doubt: np.ndarray) -> str:
    """Red, and clearer the less the doubt."""
    levels = np.ceil(np.interp(np.arange(256), (10, 160), (0, _DOUBT_COLOURS - 1))).astype(np.uint8)
    image = Image.fromarray(levels[doubt])
    image.putpalette([226, 20, 60] * _DOUBT_COLOURS)
    opacities = 235 * np.linspace(0, 1, _DOUBT_COLOURS) ** 0.7
    return pictures.encode(image, transparency=opacities.astype(np.uint8).tobytes())
