import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from tfpointseg.datasets.schema import UNLABELLED
from tfpointseg.inference.tile_labeller import label_tile
from tfpointseg.inference.window_labeller import WindowLabeller
from tfpointseg.io import Chunk
from tfpointseg.tiling import Spill, Tile, point_dtype, tile_chunk

_ANSWER = np.dtype(
    [("chunk", np.uint32), ("row", np.uint32), ("class", np.int16), ("confidence", np.float32)]
)
_ORIGINAL = np.dtype([("code", np.int64), ("withheld", np.bool_)])

# One window's serial steps overlap with the other's matrix products.
_CONCURRENT_WINDOWS = 2


class Prediction(NamedTuple):
    """For each row of a chunk: its class index or `UNLABELLED`, the confidence, and what the file held."""

    classes: np.ndarray
    confidence: np.ndarray
    withheld: np.ndarray
    old_codes: np.ndarray | None = None


class Scene:
    """Points from one or more sources that lend each other context.

    Chunks go in with `add`, tiles are labelled with `label`, and answers come out with `take`, in the
    chunks' own order. In between, both wait in spill files, so memory follows the tile.

    Attributes:
        waiting: The sources that have points in the core of each tile not yet labelled.
    """

    def __init__(self, labeller: WindowLabeller) -> None:
        self.labeller = labeller
        self.grid = labeller.window.grid(labeller.spec.voxel_size)
        self.waiting: dict[Tile, set[int]] = {}
        self._points: Spill[Tile] = Spill(
            point_dtype(len(labeller.spec.features), chunk=np.uint32, row=np.uint32)
        )
        self._answers: Spill[int] = Spill(_ANSWER, budget_bytes=32 * 2**20)
        # Keeping the file's own codes spares decoding it once more.
        self._originals: Spill[int] = Spill(_ORIGINAL, budget_bytes=32 * 2**20)
        self._chunks_of: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        self._chunks_added = 0
        self._wanted_chunks: set[int] = set()
        self._core_points: Counter[Tile] = Counter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for spill in (self._points, self._answers, self._originals):
            spill.close()

    def add(self, source: int, chunk: Chunk, wanted: bool = True) -> None:
        """Adds a source's next chunk. One that is not `wanted` is context only."""
        number = self._chunks_added
        self._chunks_added += 1
        if wanted:
            self._chunks_of[source].append((number, len(chunk)))
            self._wanted_chunks.add(number)
            if chunk.codes is not None:
                originals = np.empty(len(chunk), _ORIGINAL)
                originals["code"] = chunk.codes
                originals["withheld"] = False if chunk.withheld is None else chunk.withheld
                self._originals.append(number, originals)
        rows = np.arange(len(chunk), dtype=np.uint32)
        for tile, points in tile_chunk(self.grid, chunk, self._points.dtype, chunk=number, row=rows):
            self._points.append(tile, points)
            sources = self.waiting.setdefault(tile, set())
            if wanted and (own := np.count_nonzero(self.grid.in_core(tile, points["xyz"]))):
                sources.add(source)
                self._core_points[tile] += int(own)

    def label(self, tiles: Iterable[Tile], advance: Callable[[int], None]) -> None:
        """Labels tiles that will get no more points, calling `advance` with the points done."""
        tiles = list(tiles)
        needed = [tile for tile in tiles if self.waiting[tile]]
        pool = ThreadPoolExecutor(_CONCURRENT_WINDOWS)
        lock = threading.Lock()

        def work(tile: Tile) -> None:
            pieces = partial(self._points.pieces, tile)
            for labelled in label_tile(self.labeller, tile, self._points.counts[tile], pieces):
                with lock:
                    self._store(*labelled)
            advance(self._core_points[tile])

        try:
            list(pool.map(work, needed))
        finally:
            pool.shutdown(cancel_futures=True)
        for tile in tiles:
            self._points.drop(tile)
            del self.waiting[tile], self._core_points[tile]

    def take(self, source: int) -> Iterator[Prediction]:
        """The answers for each chunk of a source, once none of its tiles is waiting."""
        for number, size in self._chunks_of[source]:
            prediction = Prediction(
                np.full(size, UNLABELLED, np.int16), np.zeros(size, np.float32), np.zeros(size, bool)
            )
            for answers in self._answers.pieces(number):
                rows = answers["row"].astype(np.intp)
                prediction.classes[rows], prediction.confidence[rows] = (
                    answers["class"],
                    answers["confidence"],
                )
            if self._originals.counts[number]:
                originals = np.concatenate(list(self._originals.pieces(number)))
                prediction = prediction._replace(old_codes=originals["code"], withheld=originals["withheld"])
            yield prediction

    def forget(self, source: int) -> None:
        """Frees a source's answers, and stops working them out."""
        for number, _ in self._chunks_of.pop(source, ()):
            self._wanted_chunks.remove(number)
            self._answers.drop(number)
            self._originals.drop(number)
        for sources in self.waiting.values():
            sources.discard(source)

    def _store(self, points: np.ndarray, classes: np.ndarray, confidence: np.ndarray) -> None:
        answers = np.empty(len(points), _ANSWER)
        answers["chunk"], answers["row"] = points["chunk"], points["row"]
        answers["class"], answers["confidence"] = classes, confidence
        # A tile's rows are still in the order added, so each chunk's are adjacent.
        for part in np.split(answers, np.flatnonzero(np.diff(answers["chunk"])) + 1):
            if len(part) and int(part["chunk"][0]) in self._wanted_chunks:
                self._answers.append(int(part["chunk"][0]), part.copy())
