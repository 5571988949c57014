# The bundled default network; see oceanfront_xr/networks/weights/default.md. It needs no files.
data:
  simulated_seas: 40
network:
  architecture: denoising-net
steps: 6000
learning_rate: 0.015
weight_decay: 0
keep: last
checkpoint_every: 1000
