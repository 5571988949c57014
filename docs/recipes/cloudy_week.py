"""
Where are the fronts in a cloudy week?
======================================

The sharpest SST comes from infrared sensors, which cannot see through cloud. ``detect()`` reports
only what was seen. There are two ways to fill the gaps: join what several days saw, or estimate
today's sea.

Here a simulated sea is seen through simulated clouds.
"""

import matplotlib.pyplot as plt

import oceanfront_xr
from oceanfront_xr.simulation import Instrument, observe, simulate_ocean

sea = simulate_ocean(days=8, size=128, seed=11)
# Your own file: sst = oceanfront_xr.open_dataset("sst.nc").front.field()
sst = observe(sea, Instrument(noise=0.1, clouds=0.4), seed=0)

# %%
# What was seen
# -------------

week = sst.isel(time=slice(-8, None))  # today, and the seven days before it
fronts = week.front.detect()
fronts.front.plot([-3, -2, -1], field=week)

# %%
# Grey is cloud. No front is drawn along a cloud's edge, and no single day shows the whole jet.
#
# What the week saw
# -----------------
# A mean of the SST would smear a front that moves. ``composite()`` joins each day's fronts instead,
# and counts a cell only on the days that saw it.

weekly = fronts.front.composite("7D", rolling=True)
weekly.front.plot()

# %%
# This is a summary of observations, with nothing estimated. A cell is a front if it was one on at
# least half of its clear days, so a fast front may drop out: lower ``min_frequency`` to keep it.
#
# The best guess for today
# ------------------------
# ``nowcast()`` estimates the hidden SST and its fronts, from today and the seven days before.

now = week.front.nowcast()
now.front.plot(field=week.name)
seen = fronts.front.intensity().observed_share[-1]
print(f"{float(seen):.0%} of the sea was observed today.")

# %%
# The observed cells are unchanged. The estimated ones are hatched. They are smoother than the sea,
# and less sure the longer ago they were seen: ``days_since_seen`` has that age. Sea that none of
# the eight days saw stays missing.
#
# And tomorrow?
# -------------

ahead = week.front.forecast(days=1)
ahead.sel(lead=1).front.plot()

plt.show()  # outside a notebook, this opens the figures
# sphinx_gallery_thumbnail_number = 3

# %%
# This is the chance of a front in each cell. The forecast knows nothing of currents or weather, so
# read it as today's fronts with tomorrow's doubt added. :doc:`/docs/clouds` says more, and
# :doc:`/docs/accuracy` has the skill on real clouds.
