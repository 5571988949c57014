"""Rewrite a trained network so that it gives the same answers sooner."""

from functools import lru_cache, partial
from typing import Any

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

# A global grid has tiles of about this many sizes.
_SIZES_KEPT = 16
# How a private function of torch fails in a release that has removed or changed it.
PRIVATE_API_ERRORS = AttributeError, RuntimeError, TypeError


def fuse(network: nn.Module, device: str) -> None:
    """Fold each BatchNorm into its convolution, and on an x86 processor each ReLU too.

    The network can no longer be trained or saved.
    """
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    packs = torch.device(device).type == "cpu" and is_x86 and torch.backends.mkldnn.is_available()
    for module in list(network.modules()):
        match list(module.children()):
            case [nn.Conv2d() as convolution, nn.BatchNorm2d() as norm, *rest]:
                assert isinstance(module, nn.Sequential)
                module[0] = folded = fuse_conv_bn_eval(convolution, norm)
                del module[1]
                if packs and rest and isinstance(rest[0], nn.ReLU):
                    module[0] = _Packed(folded, "relu")
                    del module[1]
        if not packs:
            continue
        for name, child in module.named_children():
            if isinstance(child, nn.Conv2d):
                module.add_module(name, _Packed(child, "none"))
            elif isinstance(child, nn.ConvTranspose2d) and child.kernel_size == child.stride:
                module.add_module(name, _Spread(child))


class _Packed(nn.Module):
    """A convolution whose weights are laid out for oneDNN once, not at each call.

    These are the operators that ``torch.compile`` emits, which itself would need a C++ compiler.
    They are private to torch, so once they are missing or fail, the plain layer runs.
    """

    def __init__(self, layer: nn.Conv2d, activation: str) -> None:
        super().__init__()
        self.layer, self.activation = layer, activation
        self.geometry = layer.padding, layer.stride, layer.dilation, layer.groups
        self.packed = lru_cache(_SIZES_KEPT)(partial(_pack, layer, self.geometry))
        self.packing_works = True

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if self.packing_works:
            try:
                return self._packed_forward(features)
            except PRIVATE_API_ERRORS:
                self.packing_works = False
        result = self.layer(features)
        return result.relu_() if self.activation == "relu" else result

    def _packed_forward(self, features: torch.Tensor) -> torch.Tensor:
        dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
        weight, bias = self.packed(dtype, features.shape[1:])
        return torch.ops.mkldnn._convolution_pointwise.default(
            features.to(dtype), weight, bias, *self.geometry, self.activation, [], ""
        )


def _pack(
    layer: nn.Conv2d, geometry: tuple[Any, ...], dtype: torch.dtype, size: torch.Size
) -> tuple[torch.Tensor, torch.Tensor | None]:
    """The best layout depends on the size of the map."""
    weight = layer.weight.to(dtype)
    packed = torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, [1, *size])
    return packed, None if layer.bias is None else layer.bias.to(dtype)


class _Spread(nn.Module):
    """A transposed convolution whose patches do not overlap, as the quicker 1 x 1 one."""

    def __init__(self, layer: nn.ConvTranspose2d) -> None:
        super().__init__()
        self.rows, self.columns = layer.stride
        weight = layer.weight.permute(2, 3, 1, 0).flatten(0, 2)[..., None, None]
        cells = nn.Conv2d(layer.in_channels, len(weight), 1, bias=False, device="meta")
        cells.weight = nn.Parameter(weight.contiguous())
        if layer.bias is not None:
            cells.bias = nn.Parameter(layer.bias.repeat(self.rows * self.columns))
        self.cells = _Packed(cells, "none")

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        samples, _, rows, columns = features.shape
        patches = self.cells(features).permute(0, 2, 3, 1).unflatten(3, (self.rows, -1))
        spread = patches.transpose(2, 3).reshape(
            samples, rows * self.rows, columns * self.columns, -1
        )
        return spread.permute(0, 3, 1, 2)
