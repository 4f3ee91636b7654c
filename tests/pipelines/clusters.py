"""Clusters on 127.0.0.1, whose workers are processes with a folder each."""

import itertools
import json
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil

# Beam's own servers would listen on every interface.
_JOB_SERVER = """
import sys, grpc
from apache_beam.runners.portability.local_job_service import LocalJobServicer

make_server = grpc.server

def on_loopback(*arguments, **options):
    server = make_server(*arguments, **options)
    bind = server.add_insecure_port
    server.add_insecure_port = lambda address: bind("127.0.0.1:" + address.rpartition(":")[2])
    return server

grpc.server = on_loopback
service = LocalJobServicer()
print(service.start_grpc_server(), flush=True)
sys.stdin.read()
service.stop()
"""


@contextmanager
def portable(folder: Path) -> Iterator[list[str]]:
    """Beam's Python job server, which starts two workers for each job. Yields the Beam options."""
    home = f'cd "$(mktemp -d -p {shlex.quote(str(folder))} worker-XXXXXX)" && HOME=$PWD TMPDIR=$PWD'
    worker = f"{home} exec {shlex.quote(sys.executable)} -m apache_beam.runners.worker.sdk_worker_main"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _JOB_SERVER], cwd=folder, **pipes) as server:
        yield [
            "--runner=PortableRunner",
            f"--job_endpoint=127.0.0.1:{int(server.stdout.readline())}",
            "--environment_type=beam:env:harness_subprocess_python:v1",
            f"--environment_config={worker}",
            "--sdk_location=container",
            "--direct_num_workers=2",
        ]


@contextmanager
def dask(folder: Path, workers: int = 2) -> Iterator[tuple[list[str], list[subprocess.Popen]]]:
    """Yields the Beam options and the workers."""
    with ExitStack() as stack:

        def start(*words: str) -> subprocess.Popen:
            home = tempfile.mkdtemp(dir=folder)
            loopback = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
            command = ["env", f"TMPDIR={home}", sys.executable, "-m", "dask", *words, *loopback]
            process = stack.enter_context(subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        contact = Path(tempfile.mkdtemp(dir=folder), "scheduler.json")
        start("scheduler", "--port=0", f"--scheduler-file={contact}")
        while not (contact.exists() and contact.read_text().endswith("}")):
            time.sleep(0.2)
        address = json.loads(contact.read_bytes())["address"]
        started = [start("worker", address, "--nthreads=1", "--no-nanny") for _ in range(workers)]
        yield ["--runner=DaskRunner", f"--dask_client_address={address}"], started


def killing(workers: list[subprocess.Popen], mark: str, after: int) -> Callable[[dict[str, Any]], bool]:
    """For `S3.drops`: once `after` objects with `mark` in their names are written, kills the next writer."""
    written = itertools.count()

    def watch(request: dict[str, Any]) -> bool:
        if request["REQUEST_METHOD"] != "PUT" or mark not in request["PATH_INFO"] or next(written) != after:
            return False
        for worker in (it for it in workers if it.poll() is None):
            if any(
                it.laddr.port == request["REMOTE_PORT"] for it in psutil.Process(worker.pid).net_connections()
            ):
                worker.kill()
        return True

    return watch
