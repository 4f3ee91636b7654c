"""A file system for `bucket://` addresses that behaves like an object store.

It has no folders, a file appears only once it is closed, and no address is a usable local path.
`bucket://tmp/a/b.laz` is kept as the file `a%2Fb.laz` in the folder that `TEST_BUCKET` names.
"""

import hashlib
import io
import os
import posixpath
import uuid
from pathlib import Path
from urllib.parse import quote, unquote

from apache_beam.io.filesystem import FileMetadata, FileSystem

ROOT = "bucket://tmp/"


def stored(address):
    assert address.startswith(ROOT), address
    return Path(os.environ["TEST_BUCKET"], "o-" + quote(address.removeprefix(ROOT), safe=""))


def put(folder, address):
    """Copies a local folder's files to below `address`."""
    for path in filter(Path.is_file, folder.rglob("*")):
        stored(f"{address}/{path.relative_to(folder)}").write_bytes(path.read_bytes())
    return address


def contents(address):
    """The bytes of each file below `address`, by relative name."""
    files = Bucket(None)._list(address + "/")
    return {file.path[len(address) + 1 :]: stored(file.path).read_bytes() for file in files}


class _Upload(io.BytesIO):
    def __init__(self, path):
        super().__init__()
        self.path = path

    def close(self):
        if not self.closed:
            draft = self.path.with_name(uuid.uuid4().hex)
            draft.write_bytes(self.getvalue())
            draft.replace(self.path)
        super().close()


class Bucket(FileSystem):
    @classmethod
    def scheme(cls):
        return "bucket"

    def join(self, basepath, *paths):
        return posixpath.join(basepath, *paths)

    def split(self, path):
        return posixpath.split(path)

    def mkdirs(self, path):
        pass

    def has_dirs(self):
        return False

    def _list(self, dir_or_prefix):
        for path in Path(os.environ["TEST_BUCKET"]).glob("o-*"):
            address = ROOT + unquote(path.name[2:])
            if address.startswith(dir_or_prefix):
                try:
                    yield self.metadata(address)
                except FileNotFoundError:
                    continue

    def create(self, path, mime_type=None, compression_type=None):
        return _Upload(stored(path))

    def open(self, path, mime_type=None, compression_type=None):
        return io.BytesIO(stored(path).read_bytes())

    def copy(self, source_file_names, destination_file_names):
        for source, destination in zip(source_file_names, destination_file_names, strict=True):
            stored(destination).write_bytes(stored(source).read_bytes())

    def rename(self, source_file_names, destination_file_names):
        for source, destination in zip(source_file_names, destination_file_names, strict=True):
            stored(source).replace(stored(destination))

    def exists(self, path):
        return stored(path).exists()

    def size(self, path):
        return stored(path).stat().st_size

    def last_updated(self, path):
        return stored(path).stat().st_mtime

    def checksum(self, path):
        return hashlib.sha256(stored(path).read_bytes()).hexdigest()

    def metadata(self, path):
        return FileMetadata(path, self.size(path), self.last_updated(path))

    def delete(self, paths):
        for path in paths:
            for address in [file.path for file in self._list(path)] if path.endswith("/") else [path]:
                stored(address).unlink(missing_ok=True)
