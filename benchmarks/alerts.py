"""How often the alert rules fire: python benchmarks/alerts.py"""

import tempfile
from pathlib import Path

import xarray as xr
from accuracy import DATA
from operations import LONG_RECORD, catalog
from timing import once

from oceanfront_xr.operations import alert_history, run


def alerts(data, scratch):
    """Alert episodes a year on the 35-year record, for the whole box and for its quarters."""
    regions = {"all": None} | {
        f"{across} {along}": [west, south, west + 4, south + 4]
        for along, west in (("west", 147), ("east", 151))
        for across, south in (("south", -45), ("north", -41))
    }
    entry = catalog(scratch, data / LONG_RECORD, regions=regions, tracks=False)
    print(f"Stored in {once(run, entry, 'sea', scratch / 'store.zarr'):.1f} s")
    table = alert_history(scratch / "store.zarr")
    # The seasonal rules need three earlier years.
    table = table[table.start.dt.year >= 1985]
    rates = table.groupby(["region", "kind"]).size().unstack(fill_value=0) / 32
    print(rates.assign(total=rates.sum(axis=1)).round(1).to_string())
    whole = table[table.region == "all"]
    days = {day for row in whole.itertuples() for day in xr.date_range(row.start, row.end)}
    print(f"Whole box: an alert is active on {len(days) / (32 * 365.25):.1%} of days")
    print("Whole box, by year:", whole.groupby(whole.start.dt.year).size().to_dict())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        alerts(DATA, Path(temporary))
