"""The state of an unfinished run, kept beside its checkpoint so that the same command continues."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError

from oceanfront_xr.errors import InputError
from oceanfront_xr.networks.checkpoint import read_tensors, write_tensors

_FORMAT_VERSION = 1


def state_path(checkpoint: Path) -> Path:
    return checkpoint.with_name(f"{checkpoint.name}.resume")


class RunState(NamedTuple):
    """What changes during training. ``identity`` names the recipe and the data."""

    identity: str
    network: torch.nn.Module
    optimizer: torch.optim.Optimizer
    random: np.random.Generator

    def save(self, path: Path, history: list[Any]) -> None:
        tensors = {f"network/{name}": each for name, each in self.network.state_dict().items()}
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": each for name, each in moments.items()}
        header = {
            "format_version": _FORMAT_VERSION,
            "identity": self.identity,
            "random": self.random.bit_generator.state,
            "history": history,
        }
        write_tensors(tensors, header, path)

    def restore(self, path: Path) -> list[Any]:
        """Take up the saved state, and give its history."""
        try:
            tensors, header = read_tensors(path.read_bytes())
        except (SafetensorError, KeyError, json.JSONDecodeError) as error:
            raise InputError(f"{path} is damaged ({error}). Delete it to start again.") from error
        if (
            header.get("format_version") != _FORMAT_VERSION
            or header.get("identity") != self.identity
        ):
            raise InputError(
                f"{path} is an unfinished run of another recipe or other data. Restore those to "
                "continue it, choose another output, or add --overwrite to start again."
            )
        parts: dict[str, dict[str, torch.Tensor]] = {}
        for key, tensor in tensors.items():
            owner, name = key.split("/")
            parts.setdefault(owner, {})[name] = tensor
        self.network.load_state_dict(parts.pop("network"))
        parameters = self.optimizer.param_groups[0]["params"]
        for index, moments in parts.items():
            # Fused Adam needs each moment laid out as its parameter is.
            parameter = parameters[int(index)]
            self.optimizer.state[parameter] = {
                name: torch.empty_like(parameter).copy_(each)
                if name != "step"
                else each.to(parameter.device)
                for name, each in moments.items()
            }
        self.random.bit_generator.state = header["random"]
        return header["history"]
