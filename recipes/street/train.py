"""Trains the bundled `street` model.

python -m recipes.street.train WORK --output tfpointseg/bundled/street.keras
"""

from pathlib import Path

from recipes import bundling
from recipes.street import scans

STRETCHES = [
    bundling.Stretch(range(100, 330), 8, {}),
    bundling.Stretch(range(1000, 1500), 9, {"learning_rate": 0.005}),
]
# Metres between points.
SPACING = (0.01, 0.2)


def main() -> None:
    arguments = bundling.command_line(__doc__).parse_args()
    model = bundling.train_in_stretches(Path(__file__).parent, scans.scans, STRETCHES, arguments.work)
    bundling.save(model, arguments.output, SPACING)


if __name__ == "__main__":
    main()
