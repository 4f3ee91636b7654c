"""Object stores that others wrote, on 127.0.0.1: moto for S3, and gcp-storage-emulator for GCS."""

import logging
import os
import socket
import sys
import threading
from collections import Counter
from contextlib import contextmanager
from pathlib import Path


def isolate_clients():
    """Gives the cloud clients dummy keys and no way off this machine. Subprocesses inherit it.

    Call before fsspec is imported. The ports stay closed until a server is started.
    """
    assert "fsspec" not in sys.modules, "fsspec has read its settings already."
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_", "GOOGLE_"))]:
        del os.environ[name]
    s3, gcs = (f"127.0.0.1:{_free_port()}" for _ in range(2))
    os.environ.update(
        AWS_ACCESS_KEY_ID="dummy",
        AWS_SECRET_ACCESS_KEY="dummy",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ENDPOINT_URL=f"http://{s3}",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        STORAGE_EMULATOR_HOST=f"http://{gcs}",
        FSSPEC_GCS='{"token": "anon", "project": "dummy"}',
        GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT="false",  # It would call Google's own gRPC service.
        GCE_METADATA_HOST=gcs,
        GCE_METADATA_IP=gcs,
        GCSFS_NO_TELEMETRY="true",  # It would probe for a metadata server.
        NO_GCE_CHECK="true",
        no_proxy="127.0.0.1," + os.environ.get("no_proxy", ""),
    )


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _port(variable):
    return int(os.environ[variable].rpartition(":")[2])


class S3:
    """moto behind a meter.

    Attributes:
        traffic: Counts `requests`, and the bytes `read` and `written`.
        drops: Takes a request's WSGI environment, and says whether to close its connection unanswered.
    """

    def __init__(self):
        from moto.server import create_backend_app

        self._app = create_backend_app("s3")
        self._lock = threading.Lock()
        self.traffic = Counter()
        self.drops = lambda _: False

    def __call__(self, request, start_response):
        with self._lock:  # moto's objects share one file position.
            if self.drops(request):
                request["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
                raise ConnectionError
            body = b"".join(self._app(request, start_response))
            written = int(
                request.get("CONTENT_LENGTH") or request.get("HTTP_X_AMZ_DECODED_CONTENT_LENGTH", 0)
            )
            self.traffic.update(requests=1, read=len(body), written=written)
        return [body]


@contextmanager
def s3_server(bucket):
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", _port("AWS_ENDPOINT_URL"), store := S3(), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        _client("s3://").mkdir(bucket)
        yield store
    finally:
        server.shutdown()


@contextmanager
def gcs_server(bucket):
    from gcp_storage_emulator.server import create_server

    server = create_server("127.0.0.1", _port("STORAGE_EMULATOR_HOST"), in_memory=True, default_bucket=bucket)
    server.start()
    try:
        yield
    finally:
        server.stop()


def _client(address):
    """The plain client, so that the tests see a bucket without the code under test."""
    import fsspec

    return fsspec.filesystem(address.partition(":")[0], use_listings_cache=False)


def write(address, content):
    _client(address).pipe_file(address, content)


def delete(address):
    _client(address).rm_file(address)


def put(folder, address):
    """Copies a local folder's files to below `address`."""
    for path in Path(folder).rglob("*"):
        if path.is_file():
            write(f"{address}/{path.relative_to(folder)}", path.read_bytes())
    return address


def contents(address):
    client, start = _client(address), address.partition("://")[2] + "/"
    return {name.removeprefix(start): client.cat_file(name) for name in client.find(address)}
