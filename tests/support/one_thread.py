"""A fixture for the folders whose tests run torch."""

import pytest
import torch


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """These networks are too small to gain from more, and idle threads spin."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
