# The single-task 3D U-Net for trends, S(e4).
data:
  files: [china_seas_2015.nc, china_seas_2016.nc, china_seas_2017.nc]
  training: [2015-01-01, 2017-12-31]
  validation_every: 8
  region: [118, 24, 126, 32]
  classes: [1]
network:
  architecture: unet3d
  width: 32
  task: trend
  head: e4
augmentation: {turn: 5, zoom: 1.1, bend: 1, gain: 1.05, half_life: 500}
batch_size: 4
steps: 2400
learning_rate: 0.002
checkpoint_every: 800
half_precision: true
