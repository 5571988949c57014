# The bundled china-seas network; see oceanfront_xr/networks/weights/china-seas.md.
# Train china-seas-first.yaml before it. This stage shows it whole scenes, as detection does.
start_from: china-seas-first.safetensors
data:
  files: [china_seas_2015.nc, china_seas_2016.nc, china_seas_2017.nc]
  training: [2015-01-01, 2017-12-31]
  validation_every: 0
augmentation: {gain: 1.02}
batch_size: 12
steps: 250
learning_rate: 0.0004
weight_decay: 0.1
cutoff: 0.45
smallest_front: 10
checkpoint_every: 50
half_precision: true
