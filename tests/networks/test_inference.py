"""The quick ways to run a network give what its plain ``forward`` gives."""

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
from oceanfront_xr.networks.inference import shared_model, with_cutoff
from oceanfront_xr.networks.probability import front_probability

DEFAULT = Checkpoint.read(BUNDLED["default"])
PLAIN = DEFAULT.model().network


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
    gradient, model = gradients((2, 32, columns), seed), shared_model(DEFAULT, "cpu")
    model = model._replace(processing=model.processing._replace(cutoff=cutoff))
    strength = gradient * np.float32(gain)
    with torch.no_grad():
        logits = PLAIN(Inputs(torch.from_numpy(strength)[:, None], trust=trust)).front[:, 0]
    expected = np.where(strength >= 3, with_cutoff(logits.sigmoid().numpy(), cutoff), strength * 0)
    found = front_probability(model, gradient, gain, trust, device, reduced=False)
    np.testing.assert_allclose(found, expected, atol=1e-4)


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


def test_a_checkpoint_written_again_is_read_again(tmp_path):
    model, path = DEFAULT.model(), tmp_path / "own.safetensors"
    for floor in (3.0, 4.0):
        model._replace(processing=model.processing._replace(floor=floor)).save(path)
        assert Checkpoint.read(path).model().processing.floor == floor
