"""Trains the bundled `airborne` model.

python recipes/airborne/train.py TILES WORK --output tfpointseg/bundled/airborne.keras
"""

import argparse
import logging
from pathlib import Path

import tfpointseg

RECIPE = Path(__file__).parent
# Metres between points at 100 and at 1 point a square metre.
SPACING = (0.1, 1.6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tiles", help="a folder that holds the tiles which docs/airborne.md lists")
    parser.add_argument("work", type=Path, help="for the records and the run")
    parser.add_argument("--output", type=Path, required=True, help="the .keras file to write")
    parser.add_argument("--epochs", type=int, default=160)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO)

    records = str(arguments.work / "records")
    tfpointseg.build_records(str(RECIPE / "dataset.yaml"), records, input_folder=arguments.tiles)
    config = tfpointseg.TrainingConfig.load(str(RECIPE / "config.yaml"))
    run = arguments.work / "run"
    model = tfpointseg.train(tfpointseg.Records(records), run, config, epochs=arguments.epochs)
    # The augmentation has taught it more than the records hold.
    model.spec = model.spec.model_copy(update={"spacing": SPACING, "optional_features": model.spec.features})
    model.save(arguments.output)


if __name__ == "__main__":
    main()
