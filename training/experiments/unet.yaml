# The plain U-Net at half its published width.
data:
  files: [china_seas_2015.nc, china_seas_2016.nc, china_seas_2017.nc]
  training: [2015-01-01, 2017-12-31]
  validation_every: 8
network:
  architecture: unet
  width: 32
augmentation: {flip: 0.1, tint: 0.03}
habit_days: 366
crop: 224
batch_size: 8
steps: 2000
learning_rate: 0.002
weight_decay: 0.1
cutoff: fit
checkpoint_every: 1000
