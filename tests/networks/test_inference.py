"""The quick ways to run a network give what its plain ``forward`` gives."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from seas import turbulence, with_clouds

from oceanfront_xr.detectors.learned import BUNDLED
from oceanfront_xr.networks.architectures.base import Inputs
from oceanfront_xr.networks.checkpoint import Checkpoint, build
from oceanfront_xr.networks.fusion import fuse
from oceanfront_xr.networks.inference import has_bfloat16, predict, shared_model
from oceanfront_xr.networks.probability import front_probability

THRESHOLD_NET = Checkpoint.read(BUNDLED["default-0.2"])
PLAIN = THRESHOLD_NET.model().network


def gradients(shape, seed=0):
    return with_clouds(np.abs(turbulence(shape, seed, strength=15) - 20)).astype(np.float32)


@given(
    seed=st.integers(0, 9),
    columns=st.sampled_from([16, 48]),
    gain=st.floats(0.05, 3),
    trust=st.floats(0, 1),
    cutoff=st.floats(0.1, 0.9),
    # Any name but "cpu" takes the way of a GPU.
    device=st.sampled_from(["cpu", "cpu:0"]),
)
def test_scene_probabilities_are_those_of_forward(seed, columns, gain, trust, cutoff, device):
    gradient, model = gradients((2, 32, columns), seed), shared_model(THRESHOLD_NET, "cpu")
    model = model._replace(processing=model.processing._replace(cutoff=cutoff))
    strength = gradient * np.float32(gain)
    with torch.no_grad():
        logits = PLAIN(Inputs(torch.from_numpy(strength)[:, None], trust=trust)).front[:, 0]
    shifted = (logits - np.log(cutoff / (1 - cutoff))).sigmoid().numpy()
    expected = np.where(strength >= 3, shifted, strength * 0)
    found = front_probability(model, gradient, gain, trust, device, reduced=False)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*BUNDLED, "unet", "lsenet"])
def test_fusing_changes_no_answer(name):
    torch.manual_seed(0)
    if name in BUNDLED:
        network = Checkpoint.read(BUNDLED[name]).model().network
    else:
        settings = {"shape": (64, 64), "classes": 2, "width": 4, "colours": "jet", "vmax": 13}
        network = build(name, settings).eval()
    days = network.windows(np.arange(20)).shape[1]
    inputs = Inputs(torch.from_numpy(gradients((1, days, 64, 64))), torch.zeros(1))
    with torch.inference_mode():
        expected = network(inputs)
        fuse(network, "cpu")
        torch.testing.assert_close(network(inputs), expected, atol=2e-3, rtol=1e-4)


def failing(error):
    def operator(*arguments):
        raise error("changed in this release of torch")

    operator.default = operator
    return operator


@pytest.mark.slow
@pytest.mark.parametrize("name", ["default-0.2", "china-seas"])
@pytest.mark.parametrize("broken", ["_convolution_pointwise", "_reorder_convolution_weight"])
@pytest.mark.parametrize("error", [None, RuntimeError, TypeError], ids=["absent", "fails", "other"])
def test_without_torchs_private_operators_the_answers_are_the_same(
    monkeypatch, name, broken, error
):
    names = {"_convolution_pointwise", "_reorder_convolution_weight"} - {broken}
    operators = {each: getattr(torch.ops.mkldnn, each) for each in names}
    if error is not None:
        operators[broken] = failing(error)
    monkeypatch.setattr(torch.ops, "mkldnn", SimpleNamespace(**operators))
    plain, fused = (Checkpoint.read(BUNDLED[name]).model().network for _ in range(2))
    fuse(fused, "cpu")
    batch = gradients((1, 2 * plain.days_around + 1, 64, 64))
    expected, found = (
        predict(network, batch, "cpu", False, np.zeros(1, np.float32)) for network in (plain, fused)
    )
    np.testing.assert_allclose(found.front, expected.front, atol=1e-4)


@pytest.mark.skipif(
    not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="Packing is for x86."
)
def test_with_this_torch_no_convolution_falls_back():
    """The fallback is silent, so only this shows that a release of torch has cost us speed."""
    network = THRESHOLD_NET.model().network
    fuse(network, "cpu")
    with torch.profiler.profile() as profile:
        predict(network, gradients((1, 1, 32, 32)), "cpu", reduced=False)
    names = {event.name for event in profile.events()}
    assert "mkldnn::_convolution_pointwise" in names and "aten::conv2d" not in names


@pytest.mark.parametrize("is_absent", [True, False])
def test_a_processor_that_torch_cannot_be_asked_about_runs_in_float32(monkeypatch, is_absent):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", failing(RuntimeError))
    if is_absent:
        monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    monkeypatch.setattr("oceanfront_xr.networks.inference.has_bfloat16", has_bfloat16.__wrapped__)
    batch = gradients((1, 1, 32, 32))
    found, expected = (predict(PLAIN, batch, "cpu", reduced).front for reduced in (True, False))
    np.testing.assert_array_equal(found, expected)
