"""Checkpoints: one safetensors file with the weights and what is needed to rebuild the network."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from oceanfront_xr.errors import InputError
from oceanfront_xr.networks.threshold_net import ThresholdNet
from oceanfront_xr.writing import replacing

FORMAT_VERSION = 1
_LARGEST_BYTES = 2**30
_KEY = "oceanfront_xr"
ARCHITECTURES = {"threshold-net": ThresholdNet}


def save_checkpoint(
    network: ThresholdNet, architecture: str, settings: dict[str, Any], path: Path
) -> None:
    header = {"format_version": FORMAT_VERSION, "architecture": architecture, "settings": settings}
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    with replacing(path) as temporary:
        temporary.write_bytes(save(tensors, {_KEY: json.dumps(header)}))


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint's bytes, so that dask workers need not see the file. Equal if they are."""

    name: str = field(compare=False)
    content: bytes = field(compare=False, repr=False)
    sha256: str

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        if path.stat().st_size > _LARGEST_BYTES:
            raise InputError(f"{path} is over 1 GiB, too large to be a checkpoint. Check the path.")
        content = path.read_bytes()
        return cls(str(path), content, hashlib.sha256(content).hexdigest())

    def network(self) -> ThresholdNet:
        """The network, on the CPU and ready to evaluate."""
        try:
            tensors = load(self.content)
            # safetensors gives metadata from files only: 8 bytes of length, then this JSON.
            index = json.loads(self.content[8 : 8 + int.from_bytes(self.content[:8], "little")])
            header = json.loads(index["__metadata__"][_KEY])
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(f"{self.name} is of a later oceanfront_xr. Upgrade the package.")
            with torch.device("meta"):
                network = ARCHITECTURES[header["architecture"]](**header["settings"])
            network.load_state_dict(tensors, assign=True)
        except (SafetensorError, KeyError, RuntimeError, TypeError, json.JSONDecodeError) as error:
            raise InputError(
                f"{self.name} is damaged or is not an oceanfront_xr checkpoint ({error}). "
                "Give a .safetensors file that `oceanfront train` wrote."
            ) from error
        return network.eval()
