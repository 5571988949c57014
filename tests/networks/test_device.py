"""Which device ``auto`` is."""

import pytest
import torch

from oceanfront_xr.networks import inference


@pytest.mark.parametrize("gpu", ["cuda", "mps"])
@pytest.mark.parametrize("error", [None, "no kernel image"])
def test_a_gpu_is_chosen_unless_it_cannot_run(monkeypatch, recwarn, gpu, error):
    def ones(*shape, device):
        if error:
            raise RuntimeError(f"CUDA error: {error}")
        return torch.zeros(shape)

    for kind in ("cuda", "mps"):
        monkeypatch.setattr(getattr(torch, kind), "is_available", lambda kind=kind: kind == gpu)
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(inference, "_best_device", inference._best_device.__wrapped__)
    assert inference.choose_device("auto") == ("cpu" if error else gpu)
    assert any("GPU cannot run" in str(each.message) for each in recwarn) == bool(error)
