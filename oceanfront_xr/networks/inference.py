"""Run a checkpoint on a batch of scenes, from any thread."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, lru_cache
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import nn

from oceanfront_xr.errors import InputError
from oceanfront_xr.networks.architectures.base import Inputs, Network
from oceanfront_xr.networks.checkpoint import Checkpoint, Model
from oceanfront_xr.networks.fusion import PRIVATE_API_ERRORS, fuse

_loading = threading.Lock()
# Apple's GPU has one queue, which torch does not guard against several threads.
_apple_gpu = threading.RLock()
_GPU_STREAMS = 4


def choose_device(name: str) -> str:
    """The torch device for a name; ``auto`` is an NVIDIA or Apple GPU if this process has one."""
    if name == "auto":
        return _best_device()
    try:
        if name != "cpu":
            torch.empty(0, device=name)
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"The device {name!r} is unknown or absent here. Use 'auto', 'cpu', 'cuda' or 'mps'."
        ) from error
    return name


@cache
def _best_device() -> str:
    """A GPU may be too old for this build of torch, lack its libraries, or be full."""
    if not (torch.cuda.is_available() or torch.mps.is_available()):
        return "cpu"
    device = "cuda" if torch.cuda.is_available() else "mps"
    try:
        ones = torch.ones(1, 1, 3, 3, device=device)
        nn.functional.conv2d(ones, ones).cpu()
    except (RuntimeError, AssertionError) as error:
        reason = str(error).partition("\n")[0]
        warnings.warn(f"The GPU cannot run ({reason}), so the CPU is used.", stacklevel=2)
        return "cpu"
    return device


def send(array: np.ndarray, device: str) -> torch.Tensor:
    """Copy to a device. From pinned memory, the copy overlaps other streams' arithmetic."""
    tensor = torch.from_numpy(array)
    if torch.device(device).type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def fetch(tensor: torch.Tensor) -> np.ndarray:
    """Copy back from a device. It waits for this thread's stream alone."""
    if tensor.is_cuda:
        return torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True).copy_(tensor).numpy()
    return tensor.contiguous().cpu().numpy()


def mixed_precision(device: str, wanted: bool = True) -> AbstractContextManager[object]:
    """Convolutions in bfloat16, on a device that has instructions for it."""
    kind = torch.device(device).type
    return torch.autocast(kind, torch.bfloat16) if wanted and has_bfloat16(kind) else nullcontext()


@cache
def has_bfloat16(kind: str) -> bool:
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    try:
        return kind == "cpu" and torch.cpu._is_avx512_bf16_supported()
    except PRIVATE_API_ERRORS:
        return False


def shared_model(checkpoint: Checkpoint, device: str) -> Model:
    """The checkpoint's model, loaded once per process."""
    with _loading:
        return _load(checkpoint, device)


def to_device(network: Network, device: str) -> Network:
    """The network on a device, with its 2-D kernels in the layout that is fastest everywhere."""
    for module in network.to(device).modules():
        if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
            module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


class Answers(NamedTuple):
    """``Outputs`` as probabilities, and for ``classes`` as each cell's likeliest, from 0."""

    front: np.ndarray | None
    classes: np.ndarray | None
    trend: np.ndarray | None


@contextmanager
def running(device: str, reduced: bool) -> Iterator[None]:
    """Torch set up for one task. The settings belong to a thread, so workers need their own."""
    with (
        _openmp().limit(limits=1),
        torch.inference_mode(),
        mixed_precision(device, reduced),
        _own_stream(device),
    ):
        yield


def predict(
    network: Network,
    gradient: np.ndarray,
    device: str,
    reduced: bool,
    season: np.ndarray | None = None,
) -> Answers:
    """Run a batch of samples x days x rows x columns, in mixed precision if ``reduced``."""
    with running(device, reduced):
        dates = None if season is None else send(season, device)
        inputs = Inputs(send(gradient, device), dates)
        front, classes, trend = network(inputs)
        if classes is not None:
            classes = nn.functional.interpolate(classes, gradient.shape[2:], mode="bilinear")
        return Answers(
            None if front is None else fetch(front.sigmoid_()),
            None if classes is None else fetch(classes.argmax(1).byte()),
            None if trend is None else fetch(trend.sigmoid_()),
        )


@contextmanager
def _own_stream(device: str) -> Iterator[None]:
    """On a GPU, one of a few streams: copies overlap arithmetic, and threads cannot fill it up."""
    kind = torch.device(device).type
    if kind != "cuda":
        with _apple_gpu if kind == "mps" else nullcontext():
            yield
        return
    with _loading:
        idle = _streams(device)
    stream = idle.get()
    try:
        stream.wait_stream(torch.cuda.default_stream(device))
        with torch.cuda.stream(stream):
            yield
    finally:
        idle.put(stream)


@cache
def _streams(device: str) -> SimpleQueue[torch.cuda.Stream]:
    idle: SimpleQueue[torch.cuda.Stream] = SimpleQueue()
    for _ in range(_GPU_STREAMS):
        idle.put(torch.cuda.Stream(device))
    return idle


@lru_cache(maxsize=8)
def _load(checkpoint: Checkpoint, device: str) -> Model:
    model = checkpoint.model()
    fuse(model.network, device)
    to_device(model.network, device)
    return model


def _openmp() -> ThreadpoolController:
    # torch sets a thread's team size on first use, which would overwrite the limit.
    torch.get_num_threads()
    return _openmp_libraries()


@cache
def _openmp_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
