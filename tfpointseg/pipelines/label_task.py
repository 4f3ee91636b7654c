"""A worker's part of bulk prediction: one file, with its neighbours as context."""

import threading
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from apache_beam.io.filesystems import FileSystems

from tfpointseg.errors import blaming
from tfpointseg.inference.labelling import label_scenes
from tfpointseg.inference.options import InputOptions, OutputOptions
from tfpointseg.inference.outputs import Copy
from tfpointseg.inference.prediction import PredictionSummary, write_copy
from tfpointseg.inference.scan import Scan
from tfpointseg.inference.scene import Scene
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.model_file import MODEL_NAME
from tfpointseg.pipelines import storage
from tfpointseg.pipelines.job import Job
from tfpointseg.pipelines.mirror import Mirror, PackedFile, mirrored
from tfpointseg.receipts import Receipt

_loading = threading.Lock()


class Task(NamedTuple):
    """A `Copy` on its way to a worker.

    Attributes:
        scans: The file and then its neighbours, each with the features that the model does without.
    """

    scans: list[tuple[PackedFile, frozenset[str]]]
    target: str
    fingerprints: tuple[str, str]

    @classmethod
    def of(cls, copy: Copy, mirror: Mirror) -> "Task":
        scans = [(mirror.pack(scan.file), scan.without) for scan in (copy.scan, *copy.neighbours)]
        return cls(scans, mirror.restore(copy.receipt.target), copy.fingerprints)

    def summary(self, result: dict[str, Any]) -> PredictionSummary:
        """Of what `Worker.label` returned."""
        if not result:
            return PredictionSummary(edited=[self.target])
        counts: dict[str, Any] = {
            name: Counter(dict(it)) if isinstance(it, list) else it for name, it in result.items()
        }
        return PredictionSummary(written=[Path(self.target)], **counts)


@dataclass(frozen=True)
class Worker:
    job: Job
    output: str
    inputs: InputOptions
    options: OutputOptions
    overwrite: bool

    def label(self, mirror: Mirror, _: int, task: Task) -> dict[str, Any]:
        """Writes the task's target and returns its counts as JSON; none if it has been edited meanwhile."""
        with _loading:
            labeller = _load_labeller(self.job.path(MODEL_NAME))
        spec, receipt = labeller.spec, Receipt(mirror.path(self.output), mirror.path(task.target))
        scans = [
            Scan(mirror.unpack(file), spec, without, self.inputs.any_spacing) for file, without in task.scans
        ]
        copy = Copy(scans[0], scans[1:], receipt, task.fingerprints)
        scene = Scene(scans, labeller.window.grid(spec.voxel_size))
        if remote := storage.is_remote(self.output):
            self._fetch_receipt(mirror, receipt)
        with (
            blaming(copy.scan.path),
            label_scenes(labeller, [scene], [copy.scan], show_progress=False) as labelled,
        ):
            summary = write_copy(copy, next(labelled)[1], self.options, self.overwrite)
        if remote:
            self._send(mirror, copy)
        counts = {
            name: it for name, it in vars(summary).items() if summary.written and not isinstance(it, list)
        }
        return {name: list(it.items()) if isinstance(it, Counter) else it for name, it in counts.items()}

    @staticmethod
    def _fetch_receipt(mirror: Mirror, receipt: Receipt) -> None:
        if FileSystems.exists(address := mirror.restore(receipt.path)):
            mirror.fetch(address)

    def _send(self, mirror: Mirror, copy: Copy) -> None:
        """In the order of a local write. The output's time in the bucket is known only afterwards."""
        receipt = copy.receipt
        inputs = {member for scan in (copy.scan, *copy.neighbours) for member in scan.file.members}
        beside = {path for path in receipt.target.parent.iterdir() if path.is_file()}
        for path in (receipt.path, *(beside - inputs - {receipt.target}), receipt.target):
            mirror.send(path, self.job.folder)
        receipt.renew(copy.fingerprints)
        mirror.send(receipt.path, self.job.folder)


@lru_cache(maxsize=1)
def _load_labeller(address: str) -> LocalLabeller:
    with mirrored() as mirror:
        return LocalLabeller(mirror.fetch(address))
