"""Labels scenes of any size, in bounded memory and on every core.

One thread reads scan after scan, and a pool cuts the chunks into tiles. A tile that no unread scan reaches
goes to a second pool, which labels it. The calling thread starts the model meanwhile, and then takes the
answers chunk by chunk. Points and answers wait in spills.
"""

import importlib
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np

from tfpointseg.cores import usable_cores
from tfpointseg.datasets.schema import UNLABELLED
from tfpointseg.errors import FileError, blaming
from tfpointseg.inference.codes import narrowed
from tfpointseg.inference.coding import Choosing, Coding
from tfpointseg.inference.heights import Heights, Measure, Patch
from tfpointseg.inference.input_checks import check_points
from tfpointseg.inference.scan import Scan
from tfpointseg.inference.scene import Scene
from tfpointseg.inference.tile_labeller import TileLabeller
from tfpointseg.inference.window_labeller import WindowLabeller
from tfpointseg.io import Chunk
from tfpointseg.io.statistics import Statistics
from tfpointseg.progress import progress_bar
from tfpointseg.tiling import Tile, point_dtype, tile_chunk
from tfpointseg.tiling.spill import Spill, Spilled

_ANSWER = np.dtype([("row", np.uint32), ("confidence", np.float32), ("class", np.int16)])
_POINT_BYTES = 128 * 2**20
_ANSWER_BYTES = 48 * 2**20
# Each takes memory. Further cores serve the ops inside the windows, and the decoder.
_MOST_WINDOWS = 8
_MOST_TILERS = 4
_CHUNKS_AHEAD = 4
# How far reading may run ahead of writing: enough to fill the time that TensorFlow takes to start.
_POINTS_AHEAD = 16_000_000


class Prediction(NamedTuple):
    """The answers for the rows of a chunk.

    Attributes:
        classes: Class indices, or `UNLABELLED`.
        hidden: Each row's `Hidden`.
        old_codes: What the file held.
        heights: Metres above the ground that is written, where they were asked for.
        xyz, records: The chunk's own, if they were kept.
    """

    classes: np.ndarray
    confidence: np.ndarray
    hidden: np.ndarray
    old_codes: np.ndarray | None
    heights: np.ndarray | None = None
    xyz: np.ndarray | None = None
    records: Spilled | None = None


Labelled = Iterator[tuple[Scan, Iterator[Prediction]]]


@contextmanager
def label_scenes(
    labeller: WindowLabeller,
    scenes: Sequence[Scene],
    wanted: Collection[Scan],
    show_progress: bool = True,
    coding: Coding | None = None,
    keep: Callable[[Scan], Collection[str]] = lambda _: (),
) -> Iterator[Labelled]:
    """Gives each wanted scan with its predictions, which raise `FileError` if the scan is at fault.

    `keep` names the fields of a scan's `Chunk`s to hold on to, which spares decoding it once more.
    """
    sizes = [scan.file.info.points for scene in scenes for scan in scene.scans if scan in wanted]
    if not sizes:
        yield iter(())
        return
    # `Statistics` needs it, and two threads must not import it at once.
    importlib.import_module("scipy.spatial")
    coding = coding or Coding(labeller.spec)
    labeller = Choosing(labeller, coding) if coding.chooses else labeller
    with progress_bar("Labelling", sum(sizes), shown=show_progress) as update:
        sweep = _Sweep(labeller, coding, wanted, keep, max(_POINTS_AHEAD // max(*sizes, 1), 2), update)
        reader = threading.Thread(target=sweep.read, args=(scenes,))
        reader.start()
        try:
            labeller.start()
            sweep.model_started.set()
            yield sweep.results()
        finally:
            sweep.stop()
            reader.join()


@dataclass(eq=False)
class _Window:
    """A tile's points, and then its answers by the number of their chunk."""

    tile: Tile
    due: int
    pieces: list[Spilled] = field(default_factory=list)
    context: list[Spilled] = field(default_factory=list)
    wanted_points: int = 0
    wanted_chunks: set[int] = field(default_factory=set)
    wanted_scans: set[Scan] = field(default_factory=set)
    answers: Future[dict[int, list[Spilled]]] = field(init=False)


@dataclass
class _TiledChunk:
    """What is kept of a chunk. Holding on to the file's own codes spares decoding it once more."""

    number: int
    hidden: Spilled
    codes: Spilled | None
    kept: dict[str, Spilled]
    pieces: list[tuple[Tile, Spilled, int | None]]  # With the number of core points; None for context.
    windows: list[_Window] = field(default_factory=list)


_Outcome = deque[_TiledChunk] | FileError


class _Sweep:
    """One pass over some scenes. `read` runs on a thread of its own, and `results` on the caller's."""

    def __init__(
        self,
        labeller: WindowLabeller,
        coding: Coding,
        wanted: Collection[Scan],
        keep: Callable[[Scan], Collection[str]],
        scans_ahead: int,
        update: Callable[..., None],
    ) -> None:
        self.model_started = threading.Event()
        self._labeller = labeller
        self._coding = coding
        self._wanted = wanted
        self._keep = keep
        self._update = update
        self._grid = labeller.window.grid(labeller.spec.voxel_size)
        tags = {"locked": np.bool_, "was_ground": np.bool_} if coding.options.needs_heights else {}
        self._dtype = point_dtype(len(labeller.spec.features), chunk=np.uint32, row=np.uint32, **tags)
        self._points, self._answers = Spill(_POINT_BYTES), Spill(_ANSWER_BYTES)
        self._tiles = TileLabeller(labeller, self._points)
        self._tiler_count = min(usable_cores(), _MOST_TILERS)
        self._tilers = ThreadPoolExecutor(self._tiler_count)
        self._labellers = ThreadPoolExecutor(min(usable_cores(), _MOST_WINDOWS))
        self._gatherer = ThreadPoolExecutor(1)
        self._ready: SimpleQueue[tuple[Scan, Iterator[Prediction]] | BaseException | None] = SimpleQueue()
        self._lead = threading.Semaphore(scans_ahead)
        self._chunks_read = 0
        self._stopped = False

    def read(self, scenes: Sequence[Scene]) -> None:
        try:
            for scene in scenes:
                for ready in self._read_scene(scene):
                    self._ready.put(ready)
                    self._lead.acquire()
                    self._check_running()
            self._ready.put(None)
        except BaseException as error:
            self._ready.put(error)

    def results(self) -> Labelled:
        while ready := self._ready.get():
            if isinstance(ready, BaseException):
                raise ready
            yield ready
            self._lead.release()

    def stop(self) -> None:
        self._stopped = True
        self.model_started.set()
        self._lead.release()
        for pool in (self._tilers, self._labellers, self._gatherer):
            pool.shutdown(cancel_futures=True)

    def _check_running(self) -> None:
        if self._stopped:
            raise CancelledError

    def _read_scene(self, scene: Scene) -> Labelled:
        """Yields each wanted scan once all of its tiles are with the labellers."""
        windows: dict[Tile, _Window] = {}
        waiting: defaultdict[int, list[tuple[Scan, _Outcome]]] = defaultdict(list)
        heights = Heights(scene, self._wanted, self._answers) if scene.ground_reach else None
        for step, scan in enumerate(scene.scans):
            chunks, fault = self._read_scan(scan, heights)
            wanted = scan in self._wanted and not fault
            due = max(step, scene.last_neighbour(scan)) if heights else step
            for chunk in chunks:
                for tile, piece, core_points in chunk.pieces:
                    if tile not in windows:
                        windows[tile] = _Window(tile, max(step, scene.last_to_reach(tile)))
                    window = windows[tile]
                    (window.context if core_points is None else window.pieces).append(piece)
                    if wanted and core_points:
                        window.wanted_points += core_points
                        window.wanted_chunks.add(chunk.number)
                        window.wanted_scans.add(scan)
                        chunk.windows.append(window)
                        due = max(due, window.due)
                chunk.pieces.clear()
            if scan in self._wanted:
                waiting[due].append((scan, fault or chunks))
            # In the order in which chunks met them, so a copy's start is written while its end is labelled.
            for window in [window for window in windows.values() if window.due == step]:
                del windows[window.tile]
                patch = heights.patch(window.tile, window.wanted_scans) if heights and window.pieces else None
                if window.wanted_points or patch:
                    window.answers = self._labellers.submit(self._label, window, patch)
                if patch:
                    patch.labelling.append(window.answers)
            for ready, outcome in waiting.pop(step, ()):
                yield ready, self._predictions(outcome, heights.hand_over(ready) if heights else None)

    def _read_scan(self, scan: Scan, heights: Heights | None) -> tuple[deque[_TiledChunk], FileError | None]:
        """A scan that fails a check still gives context, as it would if it were only a neighbour."""
        tiled: deque[Future[_TiledChunk]] = deque()
        chunks: deque[_TiledChunk] = deque()
        statistics = Statistics(scan.file.info.units_known)
        try:
            with blaming(scan.path), scan.unchanged():
                for chunk, hidden in scan.chunks():
                    self._check_running()
                    if len(tiled) >= self._tiler_count:
                        chunks.append(tiled.popleft().result())
                    tiled.append(
                        self._tilers.submit(self._tile, self._chunks_read, scan, chunk, hidden, heights)
                    )
                    self._chunks_read += 1
                    if scan in self._wanted:
                        statistics.add(chunk)
        except FileError as error:
            return deque(), FileError(error.path, error.problem)
        chunks.extend(future.result() for future in tiled)
        try:
            if scan in self._wanted:
                check_points(scan, statistics)
        except FileError as error:
            return chunks, FileError(error.path, error.problem)
        return chunks, None

    def _tile(
        self, number: int, scan: Scan, chunk: Chunk, hidden: np.ndarray, heights: Heights | None
    ) -> _TiledChunk:
        tags = {"row": np.arange(len(chunk), dtype=np.uint32)}
        codes = None if chunk.codes is None else narrowed(chunk.codes)
        if heights:
            old = self._coding.old_codes(codes, len(chunk))
            tags |= {
                "locked": self._coding.locked(old, scan.file),
                "was_ground": self._coding.was_ground(old),
            }
        pieces: list[tuple[Tile, Spilled, int | None]] = []
        for tile, points, is_context in tile_chunk(self._grid, chunk, self._dtype, chunk=number, **tags):
            core_points = (
                None if is_context else int(np.count_nonzero(self._grid.in_core(tile, points["xyz"])))
            )
            pieces.append((tile, self._points.put(points), core_points))
        old_codes = None if codes is None else self._answers.put(codes)
        names = {*self._keep(scan), *["xyz"] * bool(heights)} if scan in self._wanted else ()
        arrays = {name: getattr(chunk, name) for name in names}
        kept = {name: self._points.put(it.ravel()) for name, it in arrays.items() if it is not None}
        return _TiledChunk(number, self._answers.put(hidden), old_codes, kept, pieces)

    def _label(self, window: _Window, patch: Patch | None) -> dict[int, list[Spilled]]:
        self.model_started.wait()
        self._check_running()
        pieces, window.pieces = window.pieces, []
        context = np.concatenate([np.empty((0, 3)), *(piece.read()["xyz"] for piece in window.context)])
        window.context.clear()
        by_chunk = defaultdict(list)
        for points, classes, confidence in self._tiles.label(self._grid, window.tile, pieces, context):
            if patch:
                ground = self._coding.ends_as_ground(classes, points["locked"], points["was_ground"])
                patch.add_ground(points["xyz"].compress(ground, axis=0), self._answers)
            answers = np.empty(len(points), _ANSWER)
            answers["row"], answers["class"], answers["confidence"] = points["row"], classes, confidence
            # A tile's rows are still in the order read, so each chunk's are adjacent.
            numbers = points["chunk"]
            starts = np.flatnonzero(np.diff(numbers, prepend=-1))
            for number, part in zip(numbers[starts].tolist(), np.split(answers, starts)[1:], strict=True):
                if number in window.wanted_chunks:
                    by_chunk[number].append(self._answers.put(part))
        self._update(advance=window.wanted_points)
        return by_chunk

    def _predictions(self, outcome: _Outcome, measure: Measure | None) -> Iterator[Prediction]:
        """Gathered a little ahead, so that heights are measured while the last chunk is written."""
        if isinstance(outcome, FileError):
            raise outcome
        ahead: deque[Future[Prediction]] = deque()
        while outcome or ahead:
            while outcome and len(ahead) < _CHUNKS_AHEAD:
                ahead.append(self._gatherer.submit(_gather, outcome.popleft(), measure))
            yield ahead.popleft().result()


def _gather(chunk: _TiledChunk, measure: Measure | None) -> Prediction:
    hidden = chunk.hidden.read()
    classes, confidence = np.full(len(hidden), UNLABELLED, np.int16), np.zeros(len(hidden), np.float32)
    for window in chunk.windows:
        for answers in map(Spilled.read, window.answers.result().pop(chunk.number)):
            rows = answers["row"].astype(np.intp)
            classes[rows], confidence[rows] = answers["class"], answers["confidence"]
    codes = None if chunk.codes is None else chunk.codes.read()
    xyz = chunk.kept["xyz"].read().reshape(-1, 3) if "xyz" in chunk.kept else None
    heights = measure(xyz) if measure and xyz is not None else None
    return Prediction(classes, confidence, hidden, codes, heights, xyz, chunk.kept.get("records"))
