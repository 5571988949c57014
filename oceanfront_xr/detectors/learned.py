"""Methods that are networks: the bundled ones and users' checkpoints."""

import hashlib
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from oceanfront_xr._core.result import SCALE, TRAINED_REGION
from oceanfront_xr._core.scale import (
    BEST_THRESHOLD,
    REFERENCE_KM,
    averaging_steps,
    effective_scale,
    gain,
    smallest_front,
    trust,
)
from oceanfront_xr._grid.coordinates import grid_mapping
from oceanfront_xr.errors import InputError
from oceanfront_xr.fields import Field

_FOLDER = (Path(__file__).parents[1] / "networks" / "weights").resolve()
_NAMES = "default", "default-0.2", "china-seas", "sqnet", "unet3d"
BUNDLED = {name: _FOLDER / f"{name}.safetensors" for name in _NAMES}
# It serves ``nowcast`` and ``forecast``, and is no method of ``detect``.
_NOWCAST = {"nowcast": _FOLDER / "nowcast.safetensors"}


def bundled_with_hash(sha256: str) -> str | None:
    """The name of the bundled network that a result's ``weights_sha256`` stands for, if any."""
    for name, path in BUNDLED.items():
        if hashlib.sha256(path.read_bytes()).hexdigest() == sha256:
            return name
    return None


def weights_path(method: str | PathLike[str]) -> Path:
    """Where a method's checkpoint would be. For a method without weights, no such file exists."""
    return (BUNDLED | _NOWCAST).get(str(method), Path(str(method)).expanduser())


def find_weights(method: str | PathLike[str], other_methods: list[str]) -> Path:
    path = weights_path(method)
    if not path.is_file():
        raise InputError(
            f"Unknown method {str(method)!r}. Use one of {[*BUNDLED, *other_methods]}, or the path "
            "of a checkpoint that exists."
        )
    return path if path.parent == _FOLDER else path.resolve()


def by_network(
    field: Field,
    weights: Path,
    scale: float | None,
    sensitivity: float,
    device: str,
    precision: str,
) -> tuple[dict[str, xr.DataArray], dict[str, Any]]:
    """The result's variables, and the parameters to record."""
    from oceanfront_xr.networks.checkpoint import Checkpoint
    from oceanfront_xr.networks.inference import shared_model

    if precision not in ("auto", "float32"):
        raise InputError(f"precision must be 'auto' or 'float32', not {precision!r}.")
    checkpoint = Checkpoint.read(weights)
    _, architecture, _, processing = shared_model(checkpoint, "cpu")
    if architecture == "denoising-net" and device == "auto":
        # Its ``forward`` moves 10 kB of memory for each cell, where a CPU's loops stay in cache.
        device = "cpu"
    name = repr(weights.stem if weights.parent == _FOLDER else weights.name)
    if architecture == "nowcast-net":
        raise InputError(f"{name} is for nowcast() and forecast(). Give it to one of those.")
    if scale is not None and processing.canvas is not None:
        raise InputError(f"{name} works on the grid it was trained on. Leave scale out.")
    # That network is kept to continue older results, whatever they were made from.
    if field.is_gradient and scale is None and weights != BUNDLED["default-0.2"]:
        _check_not_finer(field, processing.scale_km, processing.canvas is None)
    scale = processing.scale_km if scale is None else scale
    seen_km, steps = effective_scale(field.grid, scale), averaging_steps(field.grid, scale)
    factor = float(sensitivity) * processing.sensitivity * gain(field.quantity, seen_km)
    parameters = {
        SCALE: round(seen_km, 3),
        "gradient_floor": processing.floor / factor,
        "precision": precision,
        "weights_sha256": checkpoint.sha256,
    }
    if not processing.floor:
        parameters["threshold"] = BEST_THRESHOLD / factor
    if processing.canvas is None:
        from oceanfront_xr.detectors.network import NetworkRun, detect_in_tiles

        # As the network's own scale is to it, so this is to the usual one.
        relative_km = seen_km * REFERENCE_KM / processing.scale_km
        smallest = smallest_front(relative_km, processing.smallest_front)
        settings = NetworkRun(
            steps, factor, trust(relative_km), smallest, device, precision == "auto"
        )
        arrays = detect_in_tiles(field, checkpoint, settings)
        variables = dict(zip(("front_mask", "gradient", "front_probability"), arrays, strict=True))
    else:
        from oceanfront_xr.detectors.regional import detect_in_region

        variables = detect_in_region(field, checkpoint, name, factor, device, precision == "auto")
        parameters[TRAINED_REGION] = list(processing.canvas.bounds)
    for key, attrs in _attributes(field, processing.classes).items():
        if key in variables:
            variables[key].attrs = attrs
    return variables, parameters


def _check_not_finer(gradient: Field, scale: float, takes_scale: bool) -> None:
    if averaging_steps(gradient.grid, scale) != (1, 1):
        raise InputError(
            f"This gradient's cells of {gradient.grid.spacing_km:.2g} km are finer than the "
            f"detection scale of {scale:.3g} km. Averaging magnitudes does not cancel their noise, "
            "so too much would be marked. Detect on the field itself"
            + (f", or give scale={scale:.3g} to average them anyway." if takes_scale else ".")
        )


def days_around(method: str | PathLike[str]) -> int:
    """How many days before and after a date can change that date's result from ``detect``."""
    path = weights_path(method)
    if not path.is_file():
        return 0
    from oceanfront_xr.networks.checkpoint import Checkpoint
    from oceanfront_xr.networks.inference import shared_model

    return shared_model(Checkpoint.read(path), "cpu").days_around


def _attributes(field: Field, classes: tuple[tuple[int, str], ...]) -> dict[str, dict[str, Any]]:
    mapping = grid_mapping(field.source)
    strengthening = "probability that the front strengthened since the day before"
    return {
        "front_probability": {"long_name": "front probability", "units": "1", **mapping},
        TRAINED_REGION: {"long_name": "the sea that the network answers for"},
        "front_class": {
            "long_name": "named front",
            "flag_values": np.array([0, *(value for value, _ in classes)], np.uint8),
            "flag_meanings": " ".join(["background", *(name for _, name in classes)]),
            **mapping,
        },
        "trend": {
            "long_name": "trend label",
            "flag_values": np.array([-1, 0, 1], np.int8),
            "flag_meanings": "weakening unresolved strengthening",
        },
        "trend_probability": {"long_name": strengthening, "units": "1"},
        "head_trend_probability": {
            "long_name": f"{strengthening}, by the paper's head",
            "units": "1",
        },
    }
