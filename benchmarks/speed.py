"""Time the accessor beside its peers, in one run: python benchmarks/speed.py [gradient|detect]."""

import sys
import time

import cv2
import numpy as np
import xarray as xr
from accuracy import DATA, series
from fronts_toolbox.canny import canny_xarray
from fronts_toolbox.cayula_cornillon import cayula_cornillon_xarray

import oceanfront_xr


def milliseconds(function, seconds=1.5):
    """The median of repeated calls, after one to warm up."""
    function()
    times, end = [], time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        function()
        times.append(1000 * (time.perf_counter() - start))
    return float(np.median(times))


def on_grid(values):
    """Scenes on a 0.05 degree grid centred on the equator."""
    rows, columns = values.shape[-2:]
    coords = {
        "lat": (np.arange(rows) - (rows - 1) / 2) * 0.05,
        "lon": (np.arange(columns) + 0.5) * 0.05,
    }
    return xr.DataArray(values, coords, ("time", "lat", "lon"), "sst", {"units": "degC"})


def in_chunks(sst):
    """At least four chunks of about a million cells, along time if there are several scenes."""
    dim = sst.dims[0] if len(sst) > 1 else sst.dims[-2]
    return sst.chunk({dim: -(-sst.sizes[dim] // max(min(sst.size // 2**20, 8), 4))})


def opencv(values):
    magnitude = np.empty_like(values)
    for scene, out in zip(values, magnitude, strict=True):
        cv2.magnitude(cv2.Sobel(scene, cv2.CV_32F, 1, 0), cv2.Sobel(scene, cv2.CV_32F, 0, 1), out)


def time_gradient(shape):
    sst = on_grid(20 + np.random.default_rng(0).random(shape, np.float32))
    latitude, longitude = xr.broadcast(
        0.9 * sst.lat + 0.01 * sst.lon, -0.01 * sst.lat + 0.9 * sst.lon
    )
    curved = sst.rename(lat="j", lon="i").drop_vars(["j", "i"])
    curved = curved.assign_coords(
        lat=(("j", "i"), latitude.values), lon=(("j", "i"), longitude.values)
    )
    lazy = in_chunks(sst)
    ours = milliseconds(lambda: sst.front.gradient())
    peer = milliseconds(lambda: opencv(sst.values))
    print(
        f"gradient {shape}: {ours:.1f} ms; OpenCV {peer:.2f} ms ({peer / ours:.2f}x); "
        f"a copy {milliseconds(sst.values.copy):.2f} ms; "
        f"dask {milliseconds(lambda: lazy.front.gradient().compute()):.1f} ms; "
        f"curvilinear {milliseconds(lambda: curved.front.gradient()) / ours:.1f} times as long"
    )


def time_detect(name, sst):
    lazy, dims = in_chunks(sst), sst.dims[-2:]

    def fastest(peer, **options):
        """The peer in memory or on both cores through dask, whichever is quicker."""
        # Its hysteresis cannot work on a scene that is cut into chunks.
        inputs = (sst, lazy) if len(sst) > 1 else (sst,)
        return min(
            milliseconds(lambda x=x: peer(x, dims=dims, **options).compute()) for x in inputs
        )

    ours = milliseconds(lambda: sst.front.detect())
    fronts = sst.front.detect()
    # Canny's thresholds, in its own units, are our floor and our best single threshold.
    canny = fastest(canny_xarray, low_threshold=1.3, high_threshold=2.0)
    slow_peer = ""
    if "Geo-Polar" in name:  # It takes minutes on the larger inputs.
        cayula = fastest(cayula_cornillon_xarray)
        slow_peer = f"Cayula-Cornillon {cayula:.0f} ms ({cayula / ours:.1f}x); "
    print(
        f"detect {name} {sst.shape}: {ours:.1f} ms ({sst.size / ours / 1e3:.0f} Mcell/s); "
        f"Canny {canny:.1f} ms ({canny / ours:.2f}x); {slow_peer}"
        f"float32 {milliseconds(lambda: sst.front.detect(precision='float32')):.1f} ms; "
        f"dask {milliseconds(lambda: lazy.front.detect().compute()):.1f} ms; "
        f"intensity {milliseconds(lambda: fronts.front.intensity()):.1f} ms"
    )


def real_scenes():
    geopolar = series("gulf_stream_geopolar")
    yield "Geo-Polar, 0.05 degree", geopolar
    yield "one Geo-Polar scene", geopolar[:1]
    mosaic = np.tile(geopolar.values[:38].transpose(1, 0, 2).reshape(181, -1), (20, 1))
    yield "a global mosaic of them", on_grid(mosaic[None, :3600, :7200].copy())
    med = oceanfront_xr.open_dataset(DATA / "series" / "mediterranean_daily").thetao
    yield "Mediterranean, 1/24 degree", med.squeeze("depth").load()
    yield "cloudy, 0.02 degree", series("gulf_stream_cloudy")
    yield "MUR, 0.01 degree", series("hatteras_mur_1km")
    yield "OISST, 0.25 degree", series("tasmania_oisst_35yr")


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["gradient", "detect"]
    if "gradient" in wanted:
        for shape in ((365, 160, 160), (1, 3600, 7200), (30, 700, 900), (1, 160, 160)):
            time_gradient(shape)
    if "detect" in wanted:
        for name, sst in real_scenes():
            time_detect(name, sst)
