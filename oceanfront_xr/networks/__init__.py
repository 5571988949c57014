"""Architectures, bundled weights and inference. Only this and training import torch."""
