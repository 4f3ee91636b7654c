"""Where labelled copies go, and which of them are due."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpointseg import __version__
from tfpointseg.errors import FileError, UserError, blaming
from tfpointseg.inference.coding import Coding
from tfpointseg.inference.input_checks import as_scans, find_inputs
from tfpointseg.inference.options import InputOptions, OutputOptions
from tfpointseg.inference.scan import Scan
from tfpointseg.inference.scene import Scene
from tfpointseg.inference.window_labeller import WindowLabeller
from tfpointseg.io import PointFile, ReadOptions
from tfpointseg.paths import absolute, as_path, identity, is_within, listing_once, shared_parts
from tfpointseg.receipts import EditedError, Receipt


@dataclass(frozen=True)
class Copy:
    """A labelled copy that is due.

    Attributes:
        fingerprints: Of what it is made from, and of the whole job.
    """

    scan: Scan
    neighbours: list[Scan]
    receipt: Receipt
    fingerprints: tuple[str, str]


class Plan:
    """A job's scans and their outputs. Making one opens no scan.

    Attributes:
        receipts: Of each scan's output.
        skipped: Outputs that are finished.
        edited: Outputs that someone has changed, which are kept.
        refused: Why other outputs may not be written.
    """

    @listing_once()
    def __init__(
        self,
        labeller: WindowLabeller,
        paths: Sequence[Path],
        output: Path,
        reading: ReadOptions | None,
        inputs: InputOptions,
        options: OutputOptions,
        overwrite: bool,
    ) -> None:
        paths, output = list(map(as_path, paths)), as_path(output)
        self.coding = Coding(labeller.spec, options)
        self.coding.warn()
        files = _without_earlier_outputs(find_inputs(paths, labeller.spec, reading), paths, output)
        targets = _mirrored_targets(files, paths, output)
        check_targets(files, targets)
        self.scans = as_scans(files, self.coding, inputs)
        self.receipts = {scan: Receipt(output, targets[scan.file]) for scan in self.scans}
        self.skipped: list[Path] = []
        self.edited: list[Path] = []
        self.refused: list[FileError] = []
        self._overwrite = overwrite
        self._settings = (__version__, labeller.fingerprint, reading or ReadOptions(), inputs, options)
        names = sorted(str(target.relative_to(output)) for target in targets.values())
        self._job = _fingerprint((self._settings, names), self.scans)

    @listing_once()
    def is_finished(self) -> bool:
        """Whether this very job has been done, which spares opening its scans: some have no quick header."""
        if any(self._is_due(receipt, self._job) for receipt in self.receipts.values()) or self.refused:
            self.skipped, self.edited, self.refused = [], [], []
            return False
        for receipt in self.receipts.values():
            receipt.renew(receipt.version.get("fingerprints", ()))
        return True

    @listing_once()
    def due_copies(self, scenes: Iterable[Scene]) -> dict[Scan, Copy]:
        copies = {}
        for scene in scenes:
            for scan in scene.scans:
                neighbours, receipt = scene.neighbours(scan), self.receipts[scan]
                fingerprints = (_fingerprint(self._settings, [scan, *neighbours]), self._job)
                if self._is_due(receipt, fingerprints[0]):
                    copies[scan] = Copy(scan, neighbours, receipt, fingerprints)
                elif receipt.is_current(fingerprints[0]):
                    receipt.renew(fingerprints)
        return copies

    def _is_due(self, receipt: Receipt, fingerprint: str) -> bool:
        if self._overwrite:
            return True
        if receipt.is_current(fingerprint):
            self.skipped.append(receipt.target)
            return False
        try:
            with blaming(receipt.target):
                receipt.check_replaceable()
            return True
        except EditedError:
            self.edited.append(receipt.target)
        except FileError as error:
            self.refused.append(error)
        return False


def check_targets(files: Sequence[PointFile], targets: Mapping[PointFile, Path]) -> None:
    """Refuses a target that is one of `files`, or another's target."""
    inputs = {identity(member) for file in files for member in file.members} - {None}
    owners: dict[Path, PointFile] = {}
    for file, target in targets.items():
        if identity(target) in inputs:
            raise UserError(f"{target} is an input, and would be overwritten. Choose another --output.")
        if owners.setdefault(target, file) is not file:
            raise UserError(
                f"{owners[target].path} and {file.path} would both be written to {target}. Rename one."
            )


def _without_earlier_outputs(
    files: Sequence[PointFile], paths: Sequence[Path], output: Path
) -> list[PointFile]:
    """An output folder inside an input folder must not feed the next run."""
    output = output.resolve()
    if any(is_within(path.resolve(), output) for path in paths):
        return list(files)

    def is_output(path: Path) -> bool:
        return is_within(path, output) and Receipt(output, path).path.exists()

    return [file for file in files if not is_output(file.path.resolve())]


def _mirrored_targets(
    files: Sequence[PointFile], paths: Sequence[Path], output: Path
) -> dict[PointFile, Path]:
    """Mirrors the paths below the inputs' common parent."""
    scans = {absolute(file.path) for file in files}
    folders = [path if path.is_dir() and path not in scans else path.parent for path in map(absolute, paths)]
    shared = shared_parts([*folders, *(scan.parent for scan in scans)])
    if not shared:
        raise UserError("The inputs lie in different buckets, or partly on disk. Label each part on its own.")
    root = as_path(shared[0]).joinpath(*shared[1:])
    return {file: output / file.output_name(absolute(file.path).relative_to(root)) for file in files}


def _fingerprint(settings: object, scans: Iterable[Scan]) -> str:
    """Changes with the settings, and with the name, size or mtime of any scan."""
    stamps = sorted(stamp[:3] for scan in scans for stamp in scan.stamps)
    return hashlib.sha256(repr((settings, stamps)).encode()).hexdigest()
