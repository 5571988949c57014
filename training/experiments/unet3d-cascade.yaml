# The cascade C(e2). Train unet3d-mask.yaml first.
data:
  files: [china_seas_2015.nc, china_seas_2016.nc, china_seas_2017.nc]
  training: [2015-01-01, 2017-12-31]
  validation_every: 8
  region: [118, 24, 126, 32]
  classes: [1]
start_from: unet3d-mask.safetensors
network:
  architecture: unet3d
  width: 32
  task: cascade
  head: e2
augmentation: {turn: 5, zoom: 1.1, bend: 1, gain: 1.05}
batch_size: 4
steps: 2000
learning_rate: 0.002
checkpoint_every: 1000
half_precision: true
