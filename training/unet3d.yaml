# The bundled unet3d network; see oceanfront_xr/networks/weights/unet3d.md.
# Train unet3d-first.yaml before it.
start_from: unet3d-first.safetensors
data:
  files: [china_seas_2015.nc, china_seas_2016.nc, china_seas_2017.nc]
  training: [2015-01-01, 2017-12-31]
  validation_every: 8
  region: [118, 24, 126, 32]
  classes: [1]
loss: iou
habit_days: 366
augmentation: {turn: 8, zoom: 1.15, bend: 2, gain: 1.05}
batch_size: 2
steps: 600
learning_rate: 0.0005
cutoff: fit
smallest_front: 10
keep: last
checkpoint_every: 300
half_precision: true
