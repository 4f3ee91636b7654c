"""Labels files in bulk: `python pipelines/predict.py RUN PATH... --output DIR [Beam options]`."""

import sys

from tfpointseg.cli.main import main
from tfpointseg.quiet import silence_tensorflow_import

if __name__ == "__main__":
    silence_tensorflow_import()
    main(["predict-beam", *sys.argv[1:]])
