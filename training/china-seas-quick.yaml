# The china-seas design at a size that trains in minutes on two cores.
data:
  files: [china_seas_2015.nc, china_seas_2016.nc, china_seas_2017.nc]
  training: [2015-01-01, 2017-12-31]
  validation_every: 0  # Settings were chosen on held-out days; these weights use them all.
network:
  architecture: region-net
  widths: [24, 48, 64]
augmentation: {turn: 10, zoom: 1.15, gain: 1.05}
crop: 128
batch_size: 16
steps: 2000
learning_rate: 0.01
weight_decay: 0.1
cutoff: 0.45
checkpoint_every: 500
