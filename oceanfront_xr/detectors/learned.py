"""Methods that are networks: the bundled ones and users' checkpoints."""

import warnings
from os import PathLike
from pathlib import Path
from typing import Any

import xarray as xr

from oceanfront_xr.errors import InputError
from oceanfront_xr.fields import Field
from oceanfront_xr.grid.coordinates import grid_mapping
from oceanfront_xr.scale import (
    GRADIENT_FLOOR,
    REFERENCE_KM,
    averaging_steps,
    effective_scale,
    gain,
    trust,
)

BUNDLED = {"default": Path(__file__).parents[1] / "networks" / "weights" / "default.safetensors"}


def find_weights(method: str | PathLike[str], other_methods: list[str]) -> Path:
    path = BUNDLED.get(str(method), Path(str(method)).expanduser())
    if not path.is_file():
        raise InputError(
            f"Unknown method {str(method)!r}. Use one of {[*BUNDLED, *other_methods]}, or the path "
            "of a checkpoint that exists."
        )
    return path.resolve()


def by_network(
    field: Field,
    weights: Path,
    scale: float | None,
    sensitivity: float,
    device: str,
    precision: str,
) -> tuple[dict[str, xr.DataArray], dict[str, Any]]:
    """The result's variables, and the parameters to record."""
    from oceanfront_xr.detectors.network import Settings, detect_with_network

    if precision not in ("auto", "float32"):
        raise InputError(f"precision must be 'auto' or 'float32', not {precision!r}.")
    scale = REFERENCE_KM if scale is None else scale
    seen_km = effective_scale(field.grid, scale)
    factor = float(sensitivity) * gain(field.quantity, seen_km)
    steps = averaging_steps(field.grid, scale)
    if field.is_gradient and steps != (1, 1):
        warnings.warn(
            "This gradient is finer than the detection scale, and averaging magnitudes does not "
            "cancel their noise, so too much may be marked. Detect on the field itself instead.",
            stacklevel=3,
        )
    settings = Settings(steps, factor, trust(seen_km), device, precision == "auto")
    (mask, gradient, probability), digest = detect_with_network(field, weights, settings)
    probability.attrs = {
        "long_name": "front probability",
        "units": "1",
        **grid_mapping(field.source),
    }
    return {"front_mask": mask, "gradient": gradient, "front_probability": probability}, {
        "scale_km": round(seen_km, 3),
        "gradient_floor": GRADIENT_FLOOR / factor,
        "precision": precision,
        "weights_sha256": digest,
    }


def days_around(method: str | PathLike[str]) -> int:
    """How many days before and after a date can change that date's result from ``detect``."""
    path = BUNDLED.get(str(method), Path(str(method)).expanduser())
    if not path.is_file():
        return 0
    from oceanfront_xr.networks.checkpoint import Checkpoint

    return Checkpoint.read(path).network().days_around
