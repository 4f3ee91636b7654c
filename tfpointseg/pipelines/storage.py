"""Files and folders behind Beam's `FileSystems`. An address is a local path or a URL such as `gs://...`."""

import glob
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from apache_beam.io.filesystem import CompressionTypes, FileMetadata
from apache_beam.io.filesystems import FileSystems

from tfpointseg.datasets.finding import absolute
from tfpointseg.errors import FileError

_COPY_BYTES = 8 * 2**20


def is_remote(address: str) -> bool:
    return FileSystems.get_scheme(address) is not None


def resolve(address: str) -> str:
    """The address as it holds on every worker, whatever its working directory."""
    if not is_remote(address):
        return str(absolute(address))
    try:
        FileSystems.get_filesystem(address)
    except ValueError as error:
        raise FileError(
            address, "has a scheme that Beam cannot reach. Install apache-beam[gcp], [aws] or [azure]."
        ) from error
    return address.rstrip("/")


def open_to_read(address: str) -> BinaryIO:
    return FileSystems.open(address, compression_type=CompressionTypes.UNCOMPRESSED)


def open_to_write(address: str) -> BinaryIO:
    return FileSystems.create(address, compression_type=CompressionTypes.UNCOMPRESSED)


def read(address: str) -> bytes:
    with open_to_read(address) as file:
        return file.read()


def write(address: str, content: bytes) -> None:
    with open_to_write(address) as file:
        file.write(content)


def write_whole(address: str, content: bytes, scratch: str) -> None:
    """Writes a file that appears complete or not at all, by way of the folder `scratch`."""
    draft = unique_name(scratch)
    write(draft, content)
    move(draft, address)


def move(source: str, address: str) -> None:
    folder = FileSystems.split(address)[0]
    if FileSystems.get_filesystem(address).has_dirs() and not FileSystems.exists(folder):
        with suppress(OSError):  # Another worker may just have made it.
            FileSystems.mkdirs(folder)
    FileSystems.rename([source], [address])


def download(address: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_to_read(address) as source, path.open("wb") as copy:
        shutil.copyfileobj(source, copy, _COPY_BYTES)


def upload(path: Path, address: str) -> None:
    with path.open("rb") as source, open_to_write(address) as copy:
        shutil.copyfileobj(source, copy, _COPY_BYTES)


def unique_name(folder: str) -> str:
    """Runners may repeat a task, even while it still runs, so no two attempts may share a file."""
    return FileSystems.join(folder, uuid.uuid4().hex)


def files_starting_with(prefix: str) -> list[FileMetadata]:
    found = FileSystems.match([glob.escape(prefix) + "**"])[0].metadata_list
    return [file for file in found if not file.path.endswith("/")]  # Buckets mark folders with such names.


def names_below(folder: str) -> list[str]:
    """The files at any depth, relative to `folder`."""
    return sorted(file.path[len(folder) + 1 :] for file in files_starting_with(folder + "/"))


def delete(address: str) -> None:
    """Deletes a file if it exists. Several workers may do so at once."""
    try:
        if FileSystems.exists(address):
            # Only the local file system reads its argument as a pattern.
            FileSystems.delete([address if is_remote(address) else glob.escape(address)])
    except OSError:
        if FileSystems.exists(address):
            raise


def delete_folder(folder: str) -> None:
    if not is_remote(folder):
        shutil.rmtree(folder, ignore_errors=True)  # Stopped workers may still be writing.
    elif names_below(folder):
        FileSystems.delete([folder + "/"])


def delete_empty_folder(folder: str) -> None:
    if not is_remote(folder):
        with suppress(OSError):
            Path(folder).rmdir()
