"""What ``oceanfront demo`` does. It is apart from the command, since its imports are slow."""

from collections.abc import Iterator
from pathlib import Path

from oceanfront_xr import dashboard, operations
from oceanfront_xr._io.atomic import check_outside_stores, replacing
from oceanfront_xr._io.writing import write_dataset
from oceanfront_xr.detectors import detect
from oceanfront_xr.intensity import intensity
from oceanfront_xr.plotting import plot, save_figure
from oceanfront_xr.simulation import simulate_coastal_sea
from oceanfront_xr.trends.decadal import decadal_trend
from oceanfront_xr.trends.labels import trend_labels
from oceanfront_xr.trends.summary import summary

_SHELF = (0, 26, 5, 34)
_RECORD_DAYS = 7305
_EVERY = 15
STORE = "store.zarr"
_CATALOG = f"""\
sources:
  simulated:
    description: A simulated coastal sea. It is no real place.
    driver: netcdf
    args:
      urlpath: "{{{{ CATALOG_DIR }}}}/simulated_sst.nc"
    metadata:
      product: Simulated coastal sea
      regions:
        Shelf: {list(_SHELF)}
        Offshore eddies: [5, 28, 8, 34]
      transects:
        Across the shelf: [[1.5, 30], [5, 30]]
      alerts:
        stale_after: null  # The simulated year is over.
"""


def run_demo(folder: Path) -> Iterator[str]:
    """Simulate, detect, measure, draw, store and report, yielding what was found along the way."""
    check_outside_stores(folder / STORE)
    sst = simulate_coastal_sea()
    days, rows, columns = sst.shape
    yield f"Simulated {days} days of a coastal sea on {rows} x {columns} cells."

    fronts = detect(sst)
    cover = float(fronts.front_mask.sum() / fronts.gradient.count())
    series = intensity(fronts, _SHELF)
    yield f"Fronts cover {cover:.1%} of the sea; the shelf has one on {int(series.count())} days."
    strongest, weakest = (str(day.values)[:10] for day in (series.idxmax(), series.idxmin()))
    yield (
        f"Its intensity runs from {float(series.min()):.1f} {series.units} on {weakest} "
        f"to {float(series.max()):.1f} on {strongest}."
    )
    labels = trend_labels(series)
    rising, falling, unresolved = (int((labels == value).sum()) for value in (1, -1, 0))
    yield f"It strengthens on {rising} days and weakens on {falling}; {unresolved} are unresolved."

    record = simulate_coastal_sea(_RECORD_DAYS, start="2002-01-01", every=_EVERY)
    decadal = decadal_trend(intensity(detect(record), _SHELF))
    yield ""
    yield f"Simulated 20 years of it, a scene every {_EVERY} days. The front grows 10% a decade."
    yield summary(decadal)
    yield ""

    datasets = {
        "sst": sst.to_dataset(),
        "fronts": fronts,
        "intensity": series.to_dataset().assign(trend=labels),
        "decadal": decadal,
    }
    for name, dataset in datasets.items():
        write_dataset(dataset.assign_attrs(source="simulated"), folder / f"simulated_{name}.nc")
    figures = {
        "fronts": plot(fronts, strongest),
        "intensity": plot(series),
        "trend": plot(labels),
        "decadal": plot(decadal),
    }
    for name, figure in figures.items():
        figure.suptitle("Simulated coastal sea")
        save_figure(figure, folder / f"simulated_{name}.png")

    catalog = folder / "simulated_catalog.yaml"
    with replacing(catalog) as temporary:
        temporary.write_text(_CATALOG, "utf-8")
    yield f"Ran {catalog.name} into {STORE}. {operations.run(catalog, 'simulated', folder / STORE)}"
    dashboard.write_report(folder / STORE, folder / "report.html")
    yield ""
    yield f"Outputs are in {folder.resolve()}:"
    yield from (f"  {path.name}" for path in sorted(folder.glob("simulated_*")))
    yield from (f"  {name}" for name in (STORE, "report.html"))
