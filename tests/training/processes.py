"""Real training processes on 127.0.0.1."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

PATIENCE = 900


class Process(subprocess.Popen):
    def __init__(self, arguments, log, tf_config="{}"):
        self.log = log
        with log.open("wb") as output:
            super().__init__(
                [sys.executable, "-m", *map(str, arguments)],
                cwd=Path(__file__).parents[2],
                env={
                    **os.environ,
                    "TF_CONFIG": tf_config,
                    "CUDA_VISIBLE_DEVICES": "",
                    "TF_NUM_INTRAOP_THREADS": "1",
                },
                stdout=output,
                stderr=subprocess.STDOUT,
            )

    @property
    def output(self):
        return self.log.read_text()

    def succeed(self):
        assert self.wait(PATIENCE) == 0, self.output

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self.poll() is None and time.monotonic() < deadline, self.output
            time.sleep(0.02)

    def __exit__(self, *error):
        self.kill()
        super().__exit__(*error)


@contextmanager
def cluster(commands, logs):
    """Runs each command as one worker, and leaves none behind."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in commands]
        addresses = [f"127.0.0.1:{held.getsockname()[1]}" for held in sockets]
    with ExitStack() as stack:
        workers = []
        for index, command in enumerate(commands):
            config = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}
            workers.append(stack.enter_context(Process(command, logs / f"{index}.log", json.dumps(config))))
        yield workers
