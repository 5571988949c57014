# The bundled default network; see oceanfront_xr/networks/weights/default.md.
data:
  files: [china_seas_2015.nc, china_seas_2016.nc, china_seas_2017.nc]
  annotated: annotated
  validation_every: 0  # Settings were chosen with 5; the bundled weights use every day.
network:
  widths: [16, 48, 96]
augmentation:
  shrink: 0.25
  noise: 0.25
  clouds: 0.25
consistency: 0.1
steps: 32000
checkpoint_every: 4000
