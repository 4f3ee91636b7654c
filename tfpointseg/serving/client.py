"""Labels windows through TensorFlow Serving's gRPC API."""

import logging
import re
import time
from pathlib import Path
from typing import Self

import grpc
import numpy as np
import pydantic
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tfpointseg.errors import UserError
from tfpointseg.serving.protocol import (
    DESCRIBE_SIGNATURE,
    PROBABILITIES_SIGNATURE,
    Description,
    label_request,
)

logger = logging.getLogger(__name__)

_ADDRESS = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+):(?P<port>[0-9]{1,5})")
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 8.0
_CHANNEL_OPTIONS = (
    # The answer for a dense tile exceeds the default limit of 4 MiB.
    ("grpc.max_receive_message_length", -1),
    # A channel reconnects on its own schedule, which must not lag behind the retries.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
)


class RemoteLabeller:
    """A `WindowLabeller` whose model runs on a server, which also says how to read and tile files for it.

    Every window goes to the version that answered first, so a new export cannot change a job midway.

    Args:
        address: `HOST:PORT` of the server's gRPC API.
        name: The model's name on the server; its `--model_name`.
        version: The model's version; the latest if omitted.
        tls: Encrypt, and verify the server against the public certificate authorities.
        ca_file: Encrypt, and verify the server against the PEM certificates in this file.
        timeout: Seconds allowed for each request.
        retries: How often a request is repeated while the server is unavailable.

    Raises:
        UserError: Here or on a call, if the server cannot be reached or refuses.
    """

    def __init__(
        self,
        address: str,
        name: str = "default",
        version: int | None = None,
        tls: bool = False,
        ca_file: Path | None = None,
        timeout: float = 120.0,
        retries: int = 4,
    ) -> None:
        parts = _ADDRESS.fullmatch(address)
        if not parts or not 0 < int(parts["port"]) < 2**16:
            raise UserError(
                f"The server's address must be HOST:PORT, such as localhost:8500; got {address!r}."
            )
        if not timeout > 0 or retries < 0:
            raise UserError(f"Expected a timeout above 0 and 0 or more retries, got {timeout} and {retries}.")
        self.address = address
        self.name = name
        self.version = version
        self.timeout = timeout
        self.retries = retries
        if tls or ca_file:
            credentials = grpc.ssl_channel_credentials(Path(ca_file).read_bytes() if ca_file else None)
            self._channel = grpc.secure_channel(address, credentials, _CHANNEL_OPTIONS)
        else:
            self._channel = grpc.insecure_channel(address, _CHANNEL_OPTIONS)
        self._service = PredictionServiceStub(self._channel)
        try:
            description = self._describe()
        except BaseException:
            self.close()
            raise
        self.spec = description.spec
        self.window = description.window
        self.fingerprint = description.fingerprint
        self._has_probabilities = description.has_probabilities

    def start(self) -> None:
        """The server has done that."""

    def __call__(
        self, xyz: np.ndarray, features: np.ndarray, context: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        # No output filter: another set of outputs would make the server redo its warm-up.
        outputs = self._predict(label_request(xyz, features, context if self.window.reach else None)).outputs
        return tf.make_ndarray(outputs["classes"]), tf.make_ndarray(outputs["confidence"])

    def probabilities(
        self, xyz: np.ndarray, features: np.ndarray, context: np.ndarray | None = None
    ) -> np.ndarray:
        if not self._has_probabilities:
            raise UserError(
                f"Model {self.name!r} at {self.address} gives no probabilities, which --only-to, --recode "
                "and --vegetation-heights need. Export it again."
            )
        context = np.zeros((0, 3)) if context is None else context
        request = label_request(xyz, features, context if self.window.reach else None)
        request.model_spec.signature_name = PROBABILITIES_SIGNATURE
        return tf.make_ndarray(self._predict(request).outputs["probabilities"])

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _describe(self) -> Description:
        response = self._predict(PredictRequest(model_spec={"signature_name": DESCRIBE_SIGNATURE}))
        if response.model_spec.HasField("version"):
            self.version = response.model_spec.version.value
        try:
            return Description.model_validate_json(b"".join(response.outputs["description"].string_val))
        except pydantic.ValidationError as error:
            raise UserError(
                f"Model {self.name!r} at {self.address} was not exported by this version of tfpointseg. "
                "Export it again."
            ) from error

    def _predict(self, request: PredictRequest) -> PredictResponse:
        request.model_spec.name = self.name
        if self.version is not None:
            request.model_spec.version.value = self.version
        attempt = 0
        while True:
            try:
                return self._service.Predict(request, timeout=self.timeout)
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.UNAVAILABLE or attempt == self.retries:
                    raise UserError(self._explain(error, request)) from error
            pause = min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE)
            logger.warning("The server at %s is unavailable; trying again in %g s.", self.address, pause)
            time.sleep(pause)
            attempt += 1

    def _explain(self, error: grpc.RpcError, request: PredictRequest) -> str:
        model = f"model {self.name!r}" + ("" if self.version is None else f", version {self.version}")
        problems = {
            grpc.StatusCode.UNAVAILABLE: (
                "cannot be reached. Check that it is running, that this is its gRPC port (8500 by default), "
                "and that both sides agree on TLS."
            ),
            grpc.StatusCode.DEADLINE_EXCEEDED: f"gave no answer in {self.timeout:g} s. Raise the timeout.",
            grpc.StatusCode.NOT_FOUND: (
                f"does not serve {model}. Give its --model_name, and a version that it has loaded."
            ),
        }
        problem = f"refused a request to {model}."
        if request.model_spec.signature_name == DESCRIBE_SIGNATURE:
            problem += " It must serve a model from `tfpointseg export`, without --enable_batching."
        return f"The server at {self.address} {problems.get(error.code(), problem)} ({error.details()})"
