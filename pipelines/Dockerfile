# A Beam worker. From the repository's root: docker build -f pipelines/Dockerfile -t tfpointseg-worker .
# The launcher must have the same Python minor version, Beam version and tfpointseg version.
FROM python:3.11-bookworm AS build
ARG BEAM_EXTRAS=gcp
WORKDIR /source
COPY pyproject.toml setup.py MANIFEST.in README.md LICENSE ./
COPY custom_ops custom_ops
COPY tfpointseg tfpointseg
# Not from the lock file, whose protobuf is too new for Beam's cloud libraries.
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir ".[dask,gcs,s3]" "apache-beam[${BEAM_EXTRAS}]==2.79.0"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/venv /opt/venv
COPY --from=apache/beam_python3.11_sdk:2.79.0 /opt/apache/beam /opt/apache/beam
# Otherwise Beam's entry point makes an environment of its own, without these packages.
ENV PATH=/opt/venv/bin:$PATH RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1
ENTRYPOINT ["/opt/apache/beam/boot"]
