# The first stage of the bundled china-seas network.
data:
  files: [china_seas_2015.nc, china_seas_2016.nc, china_seas_2017.nc]
  training: [2015-01-01, 2017-12-31]
  validation_every: 0  # Settings were chosen on held-out days; these weights use them all.
network:
  architecture: region-net
  patch: 2
  widths: [40, 80, 112, 128]
  depth: 2
  members: 3
augmentation: {turn: 15, zoom: 1.2, bend: 2, gain: 1.05, splice: 0.7}
crop: 128
batch_size: 144
steps: 2200
weight_decay: 0.25
cutoff: 0.45
checkpoint_every: 1100
half_precision: true
