"""What a user chooses about a prediction."""

from dataclasses import dataclass

from tfpointseg.datasets.schema import SceneMode


@dataclass(frozen=True)
class InputOptions:
    """How files meet the model.

    Attributes:
        scenes: Replaces the dataset's rule on which files give each other context.
        without: Features to treat as missing.
        any_spacing: Whether to accept a point spacing far from the training data's.
    """

    scenes: SceneMode | None = None
    without: tuple[str, ...] = ()
    any_spacing: bool = False


@dataclass(frozen=True)
class OutputOptions:
    """What labelled copies hold.

    Attributes:
        confidence: Whether to add a field with the model's confidence.
        keep: Codes that points keep if they already have them.
    """

    confidence: bool = False
    keep: tuple[int, ...] = ()
