"""Which device ``auto`` is."""

import pytest
import torch

from oceanfront_xr.networks import inference


@pytest.mark.parametrize(("error", "device"), [(None, "cuda"), ("no kernel image", "cpu")])
def test_a_gpu_that_cannot_run_is_passed_over(monkeypatch, recwarn, error, device):
    def ones(*shape, device):
        if error:
            raise RuntimeError(f"CUDA error: {error}")
        return torch.zeros(shape)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(inference, "_cuda_runs", inference._cuda_runs.__wrapped__)
    assert inference.choose_device("auto") == device
    assert any("GPU cannot run" in str(each.message) for each in recwarn) == bool(error)
