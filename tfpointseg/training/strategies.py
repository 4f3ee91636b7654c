"""Chooses the devices to train on, and keeps the processes of a cluster in agreement."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import tensorflow as tf

from tfpointseg.errors import UserError
from tfpointseg.models.distributed_fit import spans_workers

STRATEGIES = ("auto", "mirrored", "multi-worker")

_EXAMPLE = '{"cluster": {"worker": ["host1:2222", "host2:2222"]}, "task": {"type": "worker", "index": 0}}'
_LOST_WORKER = (
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
    tf.errors.UnavailableError,
)


def choose_strategy(name: str = "auto") -> tf.distribute.Strategy:
    """`"auto"` takes the cluster in `TF_CONFIG` if there is one, and otherwise every local GPU."""
    if name not in STRATEGIES:
        raise UserError(f"There is no strategy {name!r}. Choose one of: {', '.join(STRATEGIES)}.")
    if name == "multi-worker" or (name == "auto" and os.environ.get("TF_CONFIG", "{}") not in ("", "{}")):
        _check_cluster()
        try:
            return tf.distribute.MultiWorkerMirroredStrategy()
        except (RuntimeError, ValueError, tf.errors.OpError) as error:
            raise UserError(
                f"Cannot join the cluster in TF_CONFIG: {str(error).splitlines()[0]} "
                "Check its addresses, and join before TensorFlow runs anything else."
            ) from error
    gpus = tf.config.list_logical_devices("GPU")
    if name == "auto" and len(gpus) < 2:
        return tf.distribute.get_strategy()
    return tf.distribute.MirroredStrategy(gpus or tf.config.list_logical_devices("CPU"))


def _check_cluster() -> None:
    # TensorFlow would train alone without a word, or wait for ever for a task that nobody runs.
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        cluster, task = config["cluster"], config["task"]
        valid = set(cluster) <= {"chief", "worker"} and int(task["index"]) in range(
            len(cluster[task["type"]])
        )
    except (KeyError, TypeError, ValueError):
        valid = False
    if not valid:
        raise UserError(
            f"TF_CONFIG must list the workers and say which of them this process is, such as '{_EXAMPLE}'."
        )


class Workers:
    """The processes that train one model. All of them must make the same calls in the same order.

    Without a cluster there is one, the chief, and agreeing costs nothing.
    """

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self.strategy = strategy
        self.alone = not spans_workers(strategy)
        self.is_chief = self.alone or strategy.extended.should_checkpoint
        self._broadcast = tf.function(self._first_replicas, autograph=False)

    def chiefs_number(self, value: float) -> float:
        return value if self.alone else float(self._broadcast(tf.constant(value, tf.float64)))

    def ask_chief(self, question: Callable[[], bytes | None]) -> bytes:
        """Calls `question` on the chief alone. Every worker gets its answer, if any, or its error."""
        if self.alone:
            return question() or b""
        answer, failed = b"", False
        if self.is_chief:
            try:
                answer = question() or b""
            except (UserError, OSError) as error:
                answer, failed = str(error).encode(errors="replace"), True
        size = int(self.chiefs_number(len(answer)))
        words = np.frombuffer(answer.ljust(8 * (size // 8 + 1), b"\0"), np.int64)
        answer = self._broadcast(tf.constant(words)).numpy().tobytes()[:size]
        if self.chiefs_number(failed):
            raise UserError(answer.decode())
        return answer

    @contextmanager
    def naming_lost_workers(self) -> Iterator[None]:
        """Turns the error that a dead worker causes in the others into one that says what to do."""
        try:
            yield
        except _LOST_WORKER as error:
            if self.alone:
                raise
            raise UserError(
                "Another worker has stopped or cannot be reached. "
                "Run the same command again on every worker, and training resumes."
            ) from error

    def _first_replicas(self, value: tf.Tensor) -> tf.Tensor:
        def share() -> tf.Tensor:
            replica = tf.distribute.get_replica_context().replica_id_in_sync_group
            return value * tf.cast(tf.equal(replica, 0), value.dtype)

        return self.strategy.reduce("SUM", self.strategy.run(share), axis=None)
