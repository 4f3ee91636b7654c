"""Replaces a folder's records without touching anything else in it."""

import json
from collections.abc import Mapping
from pathlib import Path

from apache_beam.io.filesystems import FileSystems

from tfpointseg.errors import FileError
from tfpointseg.pipelines import storage
from tfpointseg.records.manifest import MANIFEST_NAME, Manifest

_WORK = ".tfpointseg-build"
# Names the shards that are ours while no manifest does.
_LEDGER = f"{_WORK}.json"


class RecordsFolder:
    """An output folder that is empty or that a build wrote. Any other is refused.

    Earlier records stay usable until `publish`. The manifest goes first and comes back last, so a folder
    that has one is complete wherever a build is killed.
    """

    def __init__(self, address: str) -> None:
        self.address = storage.resolve(address)
        self.jobs = self._path(_WORK)
        names = storage.names_below(self.address)
        if Path(self.address).is_file():
            raise FileError(self.address, "is a file. Give --output a new or empty folder.")
        if names and MANIFEST_NAME not in names and not any(name.startswith(_WORK) for name in names):
            raise self._foreign(names[0])
        self._our_shards()

    def clear_work(self) -> None:
        """Removes what killed builds left, which also stops any of their workers that still run."""
        storage.delete_folder(self.jobs)

    def publish(self, manifest: Manifest, drafts: Mapping[str, str]) -> None:
        """Moves in the shards, given as the address of each name's draft."""
        old = self._our_shards()
        for name in drafts.keys() - old:
            if FileSystems.exists(self._path(name)):
                raise self._foreign(name)
        # Whatever can fail comes before the first deletion.
        for draft in drafts.values():
            if not FileSystems.exists(draft):
                raise FileError(draft, "was removed, perhaps by another run with the same --output.")
        manifest_draft = storage.unique_name(self.jobs)
        storage.write(manifest_draft, manifest.model_dump_json(indent=2).encode())
        storage.write_whole(self._path(_LEDGER), json.dumps(sorted({*old, *drafts})).encode(), self.jobs)
        for name in (MANIFEST_NAME, *old):
            storage.delete(self._path(name))
        FileSystems.rename(list(drafts.values()), list(map(self._path, drafts)))
        storage.move(manifest_draft, self._path(MANIFEST_NAME))
        storage.delete(self._path(_LEDGER))

    def _our_shards(self) -> set[str]:
        shards = set()
        if FileSystems.exists(ledger := self._path(_LEDGER)):
            shards.update(json.loads(storage.read(ledger)))
        if FileSystems.exists(manifest := self._path(MANIFEST_NAME)):
            try:
                splits = Manifest.parse(storage.read(manifest), manifest).splits
            except FileError as error:
                raise self._foreign(f"a {MANIFEST_NAME}") from error
            shards.update(name for split in splits.values() for name in split.shards)
        # Whatever an edited manifest says, only shards in this very folder are ever deleted.
        return {name for name in shards if name.endswith(".tfrecord") and "/" not in name}

    def _path(self, name: str) -> str:
        return FileSystems.join(self.address, name)

    def _foreign(self, name: str) -> FileError:
        return FileError(
            self.address,
            f"holds {name}, which this version's builds did not write. Give --output a new or empty folder.",
        )
