"""A grid of tiles to records, a run and labelled tiles: on this machine's disk, and through S3 on Dask.

    python -m benchmarks.cluster [--tiles 100] [--side 40] [--model sitenet] [--no-kill]

It starts moto's S3 server, a scheduler and two workers on 127.0.0.1, each worker in a folder of its own. It
fails unless both ways give the same files. Processor time counts the command, the scheduler and the workers,
but not the S3 server. A last round kills a worker in the middle of each pipeline.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import zipfile
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import psutil

from tests import scenes, stores
from tests.pipelines.cases import contents, labelled, shards, write_yaml
from tests.pipelines.clusters import dask, killing

BUCKET = "s3://survey"


def write_site(folder: Path, tiles: int, side: float) -> None:
    columns = math.ceil(math.sqrt(tiles))
    for number in range(tiles):
        xyz, features, codes = scenes.town(number, side)
        xyz[:, :2] += [side * place for place in divmod(number, columns)]
        split = "val" if number < columns else "train"
        scenes.write_las(folder / f"tiles/{split}/{number:03}.laz", xyz, features, codes)
    write_yaml(folder, splits={"train": "tiles/train", "val": "tiles/val"})


def processor_seconds() -> float:
    """Of all that this process has started, running or ended."""
    own = psutil.Process()
    seconds = sum(own.cpu_times()[2:4])
    for child in own.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(child.cpu_times()[:4])
    return seconds


def weights(run: dict[str, bytes]) -> bytes:
    return zipfile.ZipFile(BytesIO(run["model.keras"])).read("model.weights.h5")


def compare(folder: Path, tiles: int, side: float, config: dict[str, Any], s3: stores.S3, kill: bool) -> None:
    def measure(title: str, *words: object) -> None:
        s3.traffic.clear()
        start = processor_seconds()
        command = [sys.executable, "-m", "tfpointseg", *map(str, words)]
        result = subprocess.run(command, capture_output=True, text=True)
        assert not result.returncode, result.stderr
        requests, read, written = (s3.traffic[name] / tiles for name in ("requests", "read", "written"))
        seconds = processor_seconds() - start
        print(
            f"| {title} | {seconds:.1f} | {requests:.0f} | {read / 1e3:.0f} | {written / 1e3:.0f} |",
            flush=True,
        )

    write_site(site := folder / "site", tiles, side)
    (folder / "config.yaml").write_text(json.dumps(config))
    stores.put(site, f"{BUCKET}/site")
    print(f"{tiles} tiles of {sum(map(len, contents(site / 'tiles').values())) / tiles / 1e3:.0f} kB\n")
    print(
        "| | processor seconds | requests a tile | kB read a tile | kB written a tile |\n" + "|---" * 5 + "|"
    )

    def build(title: str, root: object, name: str, *options: str) -> None:
        measure(title, "build", "--dataset", f"{root}/site", "--output", f"{root}/{name}", *options)

    def train(title: str, root: object) -> None:
        options = ("--config", folder / "config.yaml", "--epochs", 1)
        measure(title, "train", "--records", f"{root}/records", "--output", f"{root}/run", *options)

    def predict(title: str, command: str, root: object, name: str, *options: str) -> None:
        measure(title, command, f"{root}/run", f"{root}/site/tiles", "--output", f"{root}/{name}", *options)

    def check(records: str, copies: str) -> None:
        assert shards(stores.contents(f"{BUCKET}/{records}")) == shards(contents(folder / "records"))
        assert labelled(stores.contents(f"{BUCKET}/{copies}")) == labelled(contents(folder / "labelled"))

    build("build, disk", folder, "records")
    train("train, disk", folder)
    predict("predict, disk", "predict", folder, "labelled")
    predict("predict-beam, disk", "predict-beam", folder, "beam")
    assert labelled(contents(folder / "beam")) == labelled(contents(folder / "labelled"))
    with dask(folder) as (options, workers):
        build("build, Dask and S3", BUCKET, "records", *options)
        train("train, S3", BUCKET)
        assert weights(stores.contents(f"{BUCKET}/run")) == weights(contents(folder / "run"))
        predict("predict-beam, Dask and S3", "predict-beam", BUCKET, "labelled", *options)
        check("records", "labelled")
        if not kill:
            return
        s3.drops = killing(workers, ".laz.json", tiles // 2)
        predict("predict-beam, a worker killed", "predict-beam", BUCKET, "labelled-again", *options)
        assert any(worker.poll() for worker in workers)
    with dask(folder) as (options, workers):
        s3.drops = killing(workers, "/source-", tiles // 2)
        build("build, a worker killed", BUCKET, "records-again", *options)
        assert any(worker.poll() for worker in workers)
    check("records-again", "labelled-again")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tiles", type=int, default=100)
    parser.add_argument("--side", type=float, default=40, help="of a tile, in metres")
    parser.add_argument("--model", help="by default a tiny gridnet")
    parser.add_argument("--no-kill", action="store_true")
    options = parser.parse_args()
    config = (
        {"model": options.model} if options.model else {"model": "gridnet", "options": scenes.TINY_GRIDNET}
    )
    stores.isolate_clients()
    with tempfile.TemporaryDirectory() as folder, stores.s3_server("survey") as s3:
        compare(Path(folder), options.tiles, options.side, config, s3, not options.no_kill)
    print("\nThe records, the weights and the labelled tiles are the same, byte for byte.")


if __name__ == "__main__":
    main()
