# The bundled sqnet network; see oceanfront_xr/networks/weights/sqnet.md.
data:
  files: [china_seas_2015.nc, china_seas_2016.nc, china_seas_2017.nc]
  training: [2015-01-01, 2017-12-31]
  validation_every: 8
network:
  architecture: sqnet
  widths: [16, 48, 96]
augmentation: {flip: 0.1, tint: 0.03}
habit_days: 366
crop: 160
batch_size: 16
steps: 5000
learning_rate: 0.004
weight_decay: 0.1
cutoff: fit
checkpoint_every: 2500
half_precision: true
