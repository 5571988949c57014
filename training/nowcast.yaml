# The bundled nowcast network; see oceanfront_xr/networks/weights/nowcast.md, which says what the
# files are. Without them it learns from the simulation alone.
data:
  simulated_seas: 20
  files: [series/nw_pacific_march.nc, series/nw_pacific_summer.nc]
network:
  architecture: nowcast-net
steps: 4000
batch_size: 6
learning_rate: 0.008
weight_decay: 0.01
keep: last
checkpoint_every: 500
