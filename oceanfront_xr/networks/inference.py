"""Run a checkpoint on a batch of scenes, from any thread."""

import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache, lru_cache

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from oceanfront_xr.errors import InputError
from oceanfront_xr.networks.checkpoint import Checkpoint
from oceanfront_xr.networks.threshold_net import ThresholdNet

_loading = threading.Lock()


def choose_device(name: str) -> str:
    """The torch device for a name; ``auto`` is a GPU if this process has one."""
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.empty(0, device=name)
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"The device {name!r} is unknown or absent here. Use 'auto', 'cpu' or 'cuda'."
        ) from error
    return name


def mixed_precision(device: str, wanted: bool = True) -> AbstractContextManager[object]:
    """Convolutions in bfloat16, on a device that has instructions for it."""
    kind = torch.device(device).type
    return torch.autocast(kind, torch.bfloat16) if wanted and has_bfloat16(kind) else nullcontext()


@cache
def has_bfloat16(kind: str) -> bool:
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return kind == "cpu" and torch.cpu._is_avx512_bf16_supported()


def shared_network(checkpoint: Checkpoint, device: str) -> ThresholdNet:
    """The checkpoint's network, loaded once per process."""
    with _loading:
        return _load(checkpoint, device)


def predict(
    network: ThresholdNet,
    gradient: np.ndarray,
    device: str,
    trust: float = 1.0,
    reduced: bool = False,
) -> np.ndarray:
    """Front probabilities for scenes x rows x columns, in mixed precision if ``reduced``."""
    # All three settings belong to the calling thread, so a caller's own would not reach a worker.
    with (
        _openmp().limit(limits=1),
        torch.inference_mode(),
        mixed_precision(device, reduced),
    ):
        return network(torch.from_numpy(gradient).to(device), trust).sigmoid_().cpu().numpy()


@lru_cache(maxsize=8)
def _load(checkpoint: Checkpoint, device: str) -> ThresholdNet:
    # Once it has freed a block this large, glibc reuses the activations' memory between batches
    # instead of returning it to the system and faulting it in again.
    np.empty(2**25 - 2**16, np.uint8)
    network = checkpoint.network()
    for module in list(network.modules()):
        if isinstance(module, nn.Sequential) and isinstance(module[1], nn.BatchNorm2d):
            module[0], module[1] = fuse_conv_bn_eval(module[0], module[1]), nn.Identity()  # type: ignore[type-var]
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _openmp() -> ThreadpoolController:
    # torch sets a thread's team size on first use, which would overwrite the limit.
    torch.get_num_threads()
    return _openmp_libraries()


@cache
def _openmp_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
