"""Six adjacent, labelled tiles of IGN's airborne survey of France, from IGN's own repository."""

import logging
from pathlib import Path

from tfpointseg.atomic import atomic_path
from tfpointseg.errors import FileError

logger = logging.getLogger(__name__)

CREDIT = "LiDAR HD, scanned and classified by IGN (France), under the Etalab Open Licence 2.0."
ADDRESS = (
    "https://raw.githubusercontent.com/IGNF/ign-pdal-tools/ccb4819f4c4a8070f0a93fb1e0c43023d261ed3c/test/data"
)
SHA256_OF_TILE = {
    "train/test_data_77050_627755_LA93_IGN69.laz": (
        "cccc71d7494aa9aff3f48f8d9db02c39a2770ceb8bb292db075123dffa0a63a5"
    ),
    "train/test_data_77050_627760_LA93_IGN69.laz": (
        "fa05060618157a4c4e1b2daf4eec03471c9d0621161f6864a443eeb5c4fc21e8"
    ),
    "train/test_data_77055_627755_LA93_IGN69.laz": (
        "152177670d187233582f76de8bec5deaa6801eed4fea2b05cbff233f4a19fff4"
    ),
    "train/test_data_77055_627760_LA93_IGN69.laz": (
        "9ec2dcda8f64288cdcf5666ed42c528980fc062a9bde00e9f2ee4942259f11f6"
    ),
    "train/test_data_77060_627760_LA93_IGN69.laz": (
        "eca8f64e559a55aa05b1f7d5567253617318dc24729f3049937adad7f87a994f"
    ),
    "val/test_data_77060_627755_LA93_IGN69.laz": (
        "a9249eb7dd24be3a51c0cbce2407b04367a3659cf295c6bee38115fa29fc995a"
    ),
}
_TIMEOUT_SECONDS = 30
_DATASET_FILE = f"""\
# {CREDIT}
name: ign-sample
splits:  # the val tile adjoins training tiles, so its score flatters
  train: train/*.laz
  val: val/*.laz
features: [intensity, return_number, number_of_returns]
classes:  # name: the codes in the files; predictions carry the first
  ground: [2]
  vegetation: [5, 3, 4]
  building: [6]
  other: [1]
ignore: [9, 17, 64, 65, 66, 67]  # water, bridges and IGN's own codes
"""


def download(folder: Path, mirror: str | None = None) -> Path:
    """Fetches the tiles that `folder` lacks, and returns their dataset file. Existing files are kept."""
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    for name, checksum in SHA256_OF_TILE.items():
        path = folder / name
        if path.exists():
            if pooch.file_hash(str(path)) != checksum:
                raise FileError(path, "differs from the published tile. Delete it, or choose another folder.")
            continue
        url = f"{(mirror or ADDRESS).rstrip('/')}/{path.name}"
        logger.info("Fetching %s", path.name)
        try:
            downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
            pooch.retrieve(url, f"sha256:{checksum}", path.name, path.parent, downloader=downloader)
        except (OSError, ValueError) as error:
            raise FileError(
                url, f"cannot be fetched ({error}). Check the connection and run this again, or use --mirror."
            ) from error
    dataset_file = folder / "dataset.yaml"
    if not dataset_file.exists():
        with atomic_path(dataset_file) as partial:
            partial.write_text(_DATASET_FILE, encoding="utf-8")
    return dataset_file
