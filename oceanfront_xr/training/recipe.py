"""A recipe: everything that a training run depends on, as a YAML file."""

import math
from pathlib import Path
from typing import Annotated, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError

from oceanfront_xr.errors import InputError

Share = Annotated[float, Field(ge=0, le=1)]
Factor = Annotated[float, Field(ge=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Data(_Section):
    """Labelled files. Every ``validation_every``-th block of days is held out; 0 holds out none."""

    files: list[Path] = Field(min_length=1)
    label: str = "label"
    annotated: str | None = None
    validation_every: int = Field(5, ge=0)
    validation_block_days: PositiveInt = 20


class Network(_Section):
    architecture: Literal["threshold-net"] = "threshold-net"
    widths: tuple[PositiveInt, PositiveInt, PositiveInt] = (16, 32, 64)


class Augmentation(_Section):
    """How crops are drawn and changed; docs/training.md has the meanings."""

    shrink: Share = 0.0
    shrink_factors: tuple[Factor, Factor] = (1.5, 4.0)
    noise: Share = 0.0
    clouds: Share = 0.0
    front_weight: PositiveFloat = 1.0
    half_life: PositiveFloat = math.inf


class Recipe(_Section):
    data: Data
    network: Network = Network()
    augmentation: Augmentation = Augmentation()
    steps: PositiveInt = 8000
    batch_size: PositiveInt = 12
    crop: int = Field(128, ge=32, multiple_of=16)
    learning_rate: PositiveFloat = 6e-3
    weight_decay: float = Field(0.02, ge=0)
    consistency: float = Field(0.0, ge=0)
    checkpoint_every: PositiveInt = 2000
    seed: int = Field(0, ge=0)


def load_recipe(path: Path) -> Recipe:
    """Read and check a recipe."""
    try:
        return Recipe.model_validate(yaml.safe_load(path.read_bytes()))
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, f['loc'])) or 'recipe'}: {f['msg']}" for f in error.errors()]
        raise InputError(f"{path} is not a valid recipe. {'; '.join(faults)}.") from error
