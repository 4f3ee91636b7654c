"""The tables' scores as a CSV file, which outlasts the runs' folders and can move to another machine."""

import csv
from pathlib import Path
from typing import NamedTuple


class Trial(NamedTuple):
    data: str
    variant: str
    steps: int
    seed: int


class Score(NamedTuple):
    """`moved` is the largest change of the first val scene's mIoU with its position, if that is known."""

    miou: float
    moved: float | None


class Sheet:
    """Without a path, it is kept only in memory."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.scores: dict[Trial, Score] = {}
        rows = csv.reader(path.read_text().splitlines()[1:]) if path and path.exists() else ()
        for data, variant, steps, seed, miou, moved in rows:
            trial = Trial(data, variant, int(steps), int(seed))
            self.scores[trial] = Score(float(miou), float(moved) if moved else None)

    def add(self, trial: Trial, miou: float, moved: float) -> None:
        self.scores[trial] = score = Score(round(miou, 4), round(moved, 4))
        if self._path:
            with self._path.open("a", newline="") as file:
                header = [] if file.tell() else [Trial._fields + Score._fields]
                csv.writer(file, lineterminator="\n").writerows([*header, trial + score])
