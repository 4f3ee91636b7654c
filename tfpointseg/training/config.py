"""What `train --config` reads: a model and the recipe that trains it."""

import math
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError

from tfpointseg.errors import FileError
from tfpointseg.paths import as_path
from tfpointseg.records.augmentation import Augmentation

CONFIGS = Path(__file__).parent / "configs"


class Recipe(BaseModel):
    """How any model is trained.

    Attributes:
        batch_size: Crops in a step, over all replicas.
        warmup: The share of the run over which the learning rate rises from zero.
        schedule: After that, a cosine down to zero, or a factor of `decay` each epoch.
        frozen_norms: The last share of the run, in which batch normalisation keeps its statistics fixed.
        class_weight_power: A class's weight in the loss is its frequency to the minus this.
        crop_weight_power: The same power for its frequency within a crop, as of the ground under a canopy.
        crop_balance: The same power for the chance that a crop is centred on the class.
        precision: Of the layers' arithmetic. Coordinates, weights and the saved model are always float32.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    optimizer: Literal["muon", "adamw", "sgd"] = "muon"
    learning_rate: PositiveFloat = 8e-3
    weight_decay: float = Field(default=0.1, ge=0)
    batch_size: PositiveInt = 4
    warmup: float = Field(default=0.07, ge=0, lt=1)
    schedule: Literal["cosine", "exponential"] = "cosine"
    decay: float = Field(default=0.9, gt=0, le=1)
    frozen_norms: float = Field(default=0, ge=0, le=1)
    label_smoothing: float = Field(default=0.05, ge=0, lt=1)
    class_weight_power: float = Field(default=0.35, ge=0)
    crop_weight_power: float = Field(default=0, ge=0)
    crop_balance: float = Field(default=0.5, ge=0)
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16"] = "float32"
    augmentation: Augmentation = Augmentation()

    def rate_at(self, progress: float, epoch: int) -> float:
        """The learning rate when the share `progress` of the run is done."""
        if progress < self.warmup:
            return self.learning_rate * max(progress / self.warmup, 0.02)
        if self.schedule == "exponential":
            return self.learning_rate * self.decay**epoch
        phase = min((progress - self.warmup) / (1 - self.warmup), 1)
        return self.learning_rate * (1 + math.cos(math.pi * phase)) / 2


class TrainingConfig(BaseModel):
    """`options` are constructor arguments of the model, which replace its preset's."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str = "sitenet"
    preset: str = "small"
    options: dict[str, Any] = {}
    recipe: Recipe = Recipe()

    @classmethod
    def load(cls, name_or_path: str) -> "TrainingConfig":
        """Reads a YAML file, or a bundled config by its name."""
        bundled = {path.stem: path for path in sorted(CONFIGS.glob("*.yaml"))}
        path = bundled.get(name_or_path, as_path(name_or_path))
        if not path.is_file():
            raise FileError(path, f"is neither a file nor a bundled config ({', '.join(bundled)}).")
        try:
            return cls.model_validate(yaml.safe_load(path.read_bytes()) or {})
        except yaml.YAMLError as error:
            raise FileError(path, f"is not valid YAML: {error}") from error
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, item['loc'])) or 'top level'}: {item['msg']}" for item in error.errors()
            )
            raise FileError(path, "; ".join(problems)) from error
