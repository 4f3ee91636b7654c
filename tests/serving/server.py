"""A stand-in for tensorflow_model_server, for tests: `python server.py BASE_PATH [options]`.

It implements PredictionService.Predict as TensorFlow Serving's predict_util.cc does, by running a
session by the names in the signature. It listens on 127.0.0.1 only, and never imports tfpointseg.
"""

import argparse
import functools
import itertools
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

Status = grpc.StatusCode


@functools.cache
def load(folder):
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        return session, tf.compat.v1.saved_model.load(session, ["serve"], str(folder)).signature_def


class Service(prediction_service_pb2_grpc.PredictionServiceServicer):
    """Serves the versions in `base_path`. `before(context)` runs ahead of each request, to stage faults."""

    def __init__(self, base_path, name="default", before=lambda context: None):
        self.base_path, self.name, self.before = Path(base_path), name, before

    def Predict(self, request, context):
        self.before(context)
        wanted = request.model_spec
        versions = [int(path.name) for path in self.base_path.iterdir() if path.name.isdecimal()]
        version = wanted.version.value if wanted.HasField("version") else max(versions)
        if wanted.name != self.name or version not in versions:
            context.abort(Status.NOT_FOUND, f"Servable not found for request: {wanted.name}")
        session, signatures = load((self.base_path / str(version)).resolve())
        key = wanted.signature_name or "serving_default"
        if key not in signatures:
            context.abort(Status.FAILED_PRECONDITION, f'Serving signature key "{key}" not found.')
        inputs, outputs = signatures[key].inputs, signatures[key].outputs
        if {name: each.dtype for name, each in request.inputs.items()} != {
            name: each.dtype for name, each in inputs.items()
        } or not set(request.output_filter) <= set(outputs):
            context.abort(Status.INVALID_ARGUMENT, "the request does not match the signature")
        feeds = {inputs[name].name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        try:
            results = session.run(
                {name: outputs[name].name for name in request.output_filter or outputs}, feeds
            )
        except tf.errors.InvalidArgumentError as error:
            context.abort(Status.INVALID_ARGUMENT, error.message[-1024:])
        return predict_pb2.PredictResponse(
            model_spec={"name": self.name, "signature_name": key, "version": {"value": version}},
            outputs={name: tf.make_tensor_proto(result) for name, result in results.items()},
        )


def start(service, port=0, credentials=None):
    """Returns the running server and its address."""
    server = grpc.server(ThreadPoolExecutor(4), options=[("grpc.max_receive_message_length", -1)])
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(service, server)
    address = f"127.0.0.1:{port}"
    port = server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
    server.start()
    return server, f"127.0.0.1:{port}"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("base_path")
    parser.add_argument("--die-at", type=int, help="exit abruptly during this request, counting from 1")
    options = parser.parse_args()
    sys.modules["tfpointseg"] = None  # Makes any import of it fail.
    requests = itertools.count(1)

    def maybe_die(context):
        if next(requests) == options.die_at:
            os._exit(1)

    server, address = start(Service(options.base_path, before=maybe_die))
    print(address, flush=True)
    sys.stdin.read()  # Ends when the test closes the pipe, or dies.
    server.stop(0)


if __name__ == "__main__":
    main()
