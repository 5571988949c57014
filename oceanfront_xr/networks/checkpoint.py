"""Checkpoints: one safetensors file with the weights and what is needed to rebuild the network."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from oceanfront_xr.errors import InputError
from oceanfront_xr.networks.threshold_net import ThresholdNet
from oceanfront_xr.writing import replacing

FORMAT_VERSION = 1
_KEY = "oceanfront_xr"
ARCHITECTURES = {"threshold-net": ThresholdNet}


def save_checkpoint(
    network: ThresholdNet, architecture: str, settings: dict[str, Any], path: Path
) -> None:
    header = {"format_version": FORMAT_VERSION, "architecture": architecture, "settings": settings}
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    with replacing(path) as temporary:
        temporary.write_bytes(save(tensors, {_KEY: json.dumps(header)}))


def load_checkpoint(path: Path) -> ThresholdNet:
    """The network in a checkpoint, on the CPU and ready to evaluate."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[_KEY])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a later oceanfront_xr. Upgrade the package.")
        network = ARCHITECTURES[header["architecture"]](**header["settings"])
        network.load_state_dict(tensors)
    except (SafetensorError, KeyError, RuntimeError, TypeError, json.JSONDecodeError) as error:
        raise InputError(
            f"{path} is damaged or is not an oceanfront_xr checkpoint ({error}). "
            "Give a .safetensors file that `oceanfront train` wrote."
        ) from error
    return network.eval()
