# The 3D U-Net paper's M(e4) at its published width.
data:
  files: [china_seas_2015.nc, china_seas_2016.nc, china_seas_2017.nc]
  training: [2015-01-01, 2017-12-31]
  validation_every: 8
  region: [118, 24, 126, 32]
  classes: [1]
network:
  architecture: unet3d
  width: 64
  task: multi
  head: e4
augmentation: {turn: 5, zoom: 1.1, bend: 1, gain: 1.05}
batch_size: 4
steps: 2000
learning_rate: 0.001
cutoff: fit
checkpoint_every: 1000
half_precision: true
