"""Builds TFRecords from a dataset: `python pipelines/build_tfrecords.py --dataset npm3d [Beam options]`."""

import sys

from tfpointseg.cli.main import main

if __name__ == "__main__":
    sys.argv.insert(1, "build")
    main()
