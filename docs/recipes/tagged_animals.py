"""
Do tagged animals keep to fronts?
=================================

An animal near a front today is probably near it tomorrow, so its positions are not independent
evidence. ``association()`` compares each track with copies of itself that take the same steps in
random directions.

The sea and the animals are simulated. Six of them seek fronts, and six wander.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import oceanfront_xr
from oceanfront_xr.plotting import plot
from oceanfront_xr.simulation import simulate_coastal_sea

# Your own file: sst = oceanfront_xr.open_dataset("sst.nc").front.field()
sst = simulate_coastal_sea(days=60)
fronts = sst.front.detect()

# %%
# The tags
# --------
# You need a table with the columns ``animal``, ``date``, ``lon`` and ``lat``, and here also
# ``kind``, which sorts the animals into groups. This block makes one up. If you have your own, put
# ``tags = pd.read_csv("tags.csv")`` in its place.

random = np.random.default_rng(0)
distance = fronts.front.distance().compute()
_, rows, columns = distance.dims
sea_cells = np.argwhere(distance.notnull().all("time").values)


def simulate_track(choices):
    """Each day, try some cells nearby and take the one nearest to a front."""
    cell = random.choice(sea_cells)
    for day in distance:
        nearby = random.choice(sea_cells[abs(sea_cells - cell).max(axis=1) <= 4], choices)
        cell = nearby[day.values[*nearby.T].argmin()]
        yield day.time.values, day[columns].item(cell[1]), day[rows].item(cell[0])


positions = []
for kind, choices in ("seeker", 2), ("wanderer", 1):
    for letter in "ABCDEF":
        positions += [(kind, f"{kind} {letter}", *fix) for fix in simulate_track(choices)]
tags = pd.DataFrame(positions, columns=["kind", "animal", "date", "lon", "lat"])

# %%
# The fronts at each position
# ---------------------------

sampled = fronts.front.sample(tags)
print(sampled[["animal", "date", "front_status", "in_front", "front_distance_km"]].head(3))

often = fronts.front.frequency().front.plot()
for (kind, _), track in tags.groupby(["kind", "animal"]):
    colour = "blue" if kind == "seeker" else "grey"
    often.axes[0].plot(track.lon, track.lat, colour, linewidth=1)

# %%
# Every row is kept. Where a position was under cloud, on land or off the map, ``front_status`` says
# so. The map shows the tracks over how often each cell had a front, with the seekers in blue.
#
# Nearer than by chance?
# ----------------------

tested = fronts.front.association(tags, by="animal")
plot(tested)

# %%
# An effect above zero means that the animal kept nearer to fronts than its copies did. The seekers
# lie to that side, but one track seldom proves much, as the wide intervals show. Test each group as
# a whole, which is the row ``all``.

for kind, group in tags.groupby("kind"):
    together = fronts.front.association(group, by="animal").loc["all"]
    print(f"{kind}: effect {together.effect_km:+.0f} km, p = {together.p_value:.3f}")

plt.show()  # outside a notebook, this opens the figures

# %%
# Anything else that steers an animal, such as a shelf edge along the front, counts as an effect
# too. :doc:`/docs/sampling` has the test's limits.
