"""A worker's part of bulk prediction: a block of files, with their neighbours as context."""

import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from tfpointseg.errors import FileError
from tfpointseg.inference.failures import Failures
from tfpointseg.inference.options import OutputOptions
from tfpointseg.inference.outputs import Copy
from tfpointseg.inference.prediction import PredictionSummary, write_copies
from tfpointseg.inference.scene import Scene
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.model_file import MODEL_NAME
from tfpointseg.paths import as_path
from tfpointseg.pipelines.job import Job

_loading = threading.Lock()
_load_labeller = lru_cache(maxsize=1)(LocalLabeller)


@dataclass(frozen=True)
class Block:
    """`scene` holds the scans of `copies` and their neighbours."""

    scene: Scene
    copies: list[Copy]


class _Unlogged(Failures):
    """The launcher logs them."""

    def report(self, errors: Iterable[FileError]) -> None:
        self.extend(errors)


def label_block(job: Job, options: OutputOptions, overwrite: bool, _: str, block: Block) -> dict[str, Any]:
    """Writes the block's copies, and returns its summary as JSON."""
    with _loading:
        labeller = _load_labeller(str(job.folder / MODEL_NAME))
    summary, copies = PredictionSummary(failures=_Unlogged()), {copy.scan: copy for copy in block.copies}
    write_copies(labeller, [block.scene], copies, options, overwrite, summary, show_progress=False)
    return vars(summary) | {
        "written": list(map(str, summary.written)),
        "failures": [(str(error.path), error.problem) for error in summary.failures],
        "codes": list(summary.codes.items()),
        "replaced": list(summary.replaced.items()),
    }


def add_result(summary: PredictionSummary, result: dict[str, Any]) -> None:
    """Adds what `label_block` returned."""
    summary.failures.report(FileError(*failure) for failure in result.pop("failures"))
    written: list[Path] = list(map(as_path, result.pop("written")))
    codes, replaced = (Counter(dict(result.pop(name))) for name in ("codes", "replaced"))
    summary.add(PredictionSummary(written=written, codes=codes, replaced=replaced, **result))
