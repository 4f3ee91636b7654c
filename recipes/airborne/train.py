"""Trains the bundled `airborne` model.

python -m recipes.airborne.train WORK --tiles FOLDER --output tfpointseg/bundled/airborne.keras
"""

from functools import partial
from pathlib import Path

from recipes import bundling
from recipes.airborne import calibration, scans, surveys
from recipes.airborne.hard_places import with_hard_places
from recipes.bundling import Stretch

# Two stretches from one start make other errors, so their mean is better than either.
_SIDE_BY_SIDE = {"learning_rate": 0.002, "frozen_norms": 0.9}
STRETCHES = [
    Stretch(range(1000, 1400), 6, {"learning_rate": 0.008, "frozen_norms": 0.3}),
    Stretch(range(2000, 2600), 8, {"learning_rate": 0.006, "frozen_norms": 0.3}),
    Stretch(range(3000, 3300), 5, {"frozen_norms": 0.4}),
    Stretch(range(4000, 4800), 5, {}),
    Stretch(range(5000, 5900), 4, {"learning_rate": 0.004}, with_hard_places, after=(3, 4)),
    Stretch(range(6000, 6560), 4, {"learning_rate": 0.0025}, with_hard_places),
    Stretch(range(7000, 7800), 6, {"frozen_norms": 0.8}, with_hard_places, after=(4, 5, 6)),
    Stretch(range(8000, 8240), 3, {"learning_rate": 0.001, "frozen_norms": 0.99}, with_hard_places),
    Stretch(range(9000, 9400), 7, _SIDE_BY_SIDE, with_hard_places, after=(7, 8)),
    Stretch(range(10000, 10400), 6, _SIDE_BY_SIDE, with_hard_places, after=(7, 8)),
]
# The held-out tiles alone are easier than most new sites. These scans vary them, and add simulated ones.
CALIBRATION_SEEDS = range(30000, 30080)
# Metres between points at 1,000 and at 0.1 points a square metre.
SPACING = (0.03, 3.2)


def main() -> None:
    parser = bundling.command_line(__doc__)
    parser.add_argument("--tiles", type=Path, required=True, help="holds those that docs/airborne.md lists")
    arguments = parser.parse_args()
    held_out = list(surveys.read_tiles(arguments.tiles, surveys.HELD_OUT).values())
    source = partial(scans.scans, arguments.tiles)
    model = bundling.train_in_stretches(Path(__file__).parent, source, STRETCHES, arguments.work, averaged=4)
    # Fine-tuning takes its crops' size from here, and has only minutes.
    model.window = model.window.model_copy(update={"points": 6000})
    calibration.calibrate(model, (scans.scan(held_out, seed) for seed in CALIBRATION_SEEDS))
    model.roof_consensus = True
    bundling.save(model, arguments.output, SPACING)


if __name__ == "__main__":
    main()
