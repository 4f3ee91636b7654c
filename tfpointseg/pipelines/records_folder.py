"""Replaces a folder's records without touching anything else in it."""

import json
from collections.abc import Mapping
from pathlib import Path

from tfpointseg.atomic import write_whole
from tfpointseg.errors import FileError
from tfpointseg.paths import names_below
from tfpointseg.records.manifest import MANIFEST_NAME, Manifest

_WORK = ".tfpointseg-build"
# Names the shards that are ours while no manifest does.
_LEDGER = f"{_WORK}.json"


class RecordsFolder:
    """An output folder that is empty or that a build wrote. Any other is refused.

    Earlier records stay usable until `publish`. The manifest goes first and comes back last, so a folder
    that has one is complete wherever a build is killed.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.jobs = path / _WORK
        if path.is_file():
            raise FileError(path, "is a file. Give --output a new or empty folder.")
        names = names_below(path)
        if names and MANIFEST_NAME not in names and not any(name.startswith(_WORK) for name in names):
            raise self._foreign(names[0])
        self._our_shards()

    def publish(self, manifest: Manifest, drafts: Mapping[str, Path]) -> None:
        """Moves in the shards, given as each name's draft."""
        old = self._our_shards()
        for name in drafts.keys() - old:
            if (self.path / name).exists():
                raise self._foreign(name)
        # Whatever can fail comes before the first deletion.
        for draft in drafts.values():
            if not draft.exists():
                raise FileError(draft, "was removed, perhaps by another run with the same --output.")
        write_whole(self.jobs / MANIFEST_NAME, manifest.model_dump_json(indent=2).encode())
        write_whole(self.jobs / _LEDGER, json.dumps(sorted({*old, *drafts})).encode())
        (self.jobs / _LEDGER).replace(self.path / _LEDGER)
        for name in (MANIFEST_NAME, *old):
            (self.path / name).unlink(missing_ok=True)
        for name, draft in (*drafts.items(), (MANIFEST_NAME, self.jobs / MANIFEST_NAME)):
            draft.replace(self.path / name)
        (self.path / _LEDGER).unlink()

    def _our_shards(self) -> set[str]:
        shards = set()
        if (ledger := self.path / _LEDGER).exists():
            shards.update(json.loads(ledger.read_bytes()))
        if (manifest := self.path / MANIFEST_NAME).exists():
            try:
                splits = Manifest.parse(manifest.read_bytes(), manifest).splits
            except FileError as error:
                raise self._foreign(f"a {MANIFEST_NAME}") from error
            shards.update(name for split in splits.values() for name in split.shards)
        # Whatever an edited manifest says, only shards in this very folder are ever deleted.
        return {name for name in shards if name.endswith(".tfrecord") and "/" not in name}

    def _foreign(self, name: str) -> FileError:
        return FileError(
            self.path,
            f"holds {name}, which this version's builds did not write. Give --output a new or empty folder.",
        )
