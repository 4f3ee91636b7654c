"""Builds TFRecords from a dataset: `python pipelines/build_tfrecords.py --dataset npm3d [Beam options]`."""

import sys

from tfpointseg.cli.main import main

if __name__ == "__main__":
    main(["build", *sys.argv[1:]])
