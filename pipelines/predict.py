"""Labels files in bulk: `python pipelines/predict.py RUN PATH... --output DIR [Beam options]`."""

import sys

from tfpointseg.cli.main import main

if __name__ == "__main__":
    sys.argv.insert(1, "predict-beam")
    main()
