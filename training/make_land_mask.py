"""Make the bundled land mask: ``pip install global-land-mask``, then run this file.

That package carries the sea of NOAA's GLOBE elevation model, at 30 seconds of arc.
"""

from pathlib import Path

import numpy as np
from global_land_mask import globe

CELLS = 6  # to 0.05 degree

sea = globe._mask
# A cell with any land in it is land, which keeps the small islands.
sea = sea.reshape(-1, CELLS, sea.shape[1]).all(axis=1)
sea = sea.reshape(len(sea), -1, CELLS).all(axis=2)
path = Path(__file__).parents[1] / "oceanfront_xr" / "_grid" / "land.npz"
np.savez_compressed(path, land=np.packbits(~sea, axis=1))
