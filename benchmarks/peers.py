"""The fastest other way that we know to do each job. Maps have rows and columns last.

fronts-toolbox compiles as it is imported, so it is imported on use and never by dask's workers.
"""

import cv2
import numpy as np
import pymannkendall
from matplotlib import colormaps
from scipy import stats
from scipy.spatial import KDTree


def opencv_sobel(sst):
    """Neither fills gaps nor scales."""
    values = np.ascontiguousarray(sst.values)
    magnitude = np.empty_like(values)
    for scene, out in zip(values, magnitude, strict=True):
        cv2.magnitude(cv2.Sobel(scene, -1, 1, 0), cv2.Sobel(scene, -1, 0, 1), out)
    return magnitude


def opencv_threshold(sst):
    return opencv_sobel(sst) >= 2


def numpy_normalize(sst):
    return (opencv_sobel(sst) / 9).clip(0, 1)


def matplotlib_heatmap(sst):
    return colormaps["jet"](numpy_normalize(sst), bytes=True)


def canny(sst):
    """The thresholds are Sobel's raw sums: at 0.05 degree, our floor and our best threshold."""
    from fronts_toolbox.canny import canny_xarray

    return canny_xarray(sst, dims=sst.dims[-2:], low_threshold=1.3, high_threshold=2.0)


def belkin_oreilly(sst):
    from fronts_toolbox.filters import boa_xarray

    return boa_xarray(sst, iterations=1, dims=sst.dims[-2:])


def cayula_cornillon(sst):
    from fronts_toolbox.cayula_cornillon import cayula_cornillon_xarray

    return cayula_cornillon_xarray(sst, 32, 32, 0.1, bimodal_criteria=0.7, dims=sst.dims[-2:])


def heterogeneity(sst):
    from fronts_toolbox.heterogeneity_index import components_xarray

    return components_xarray(sst, 7, 0.1, bins_shift=False, dims=sst.dims[-2:])


def xarray_intensity(fronts):
    """Knows nothing of clouds."""
    weights = np.cos(np.radians(fronts.lat))
    return fronts.gradient.where(fronts.front_mask).weighted(weights).mean(fronts.gradient.dims[1:])


def xarray_frequency(fronts):
    return fronts.front_mask.sum("time") / fronts.gradient.count("time")


def opencv_distance(fronts):
    """In cells on a plane, not in km on the sphere."""
    return [
        cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        for mask in np.ascontiguousarray(fronts.front_mask.values)
    ]


def scipy_sample(fronts, points):
    """The nearest front cell of each point's day, on a plane."""
    lat, lon = fronts.lat.values, fronts.lon.values
    for day, here in points.groupby("time"):
        rows, columns = marked = np.nonzero(fronts.front_mask.sel(time=day).values)
        cells = np.c_[lon[columns], lat[rows]] if lon.ndim == 1 else np.c_[lon[marked], lat[marked]]
        KDTree(cells, balanced_tree=False).query(here[["lon", "lat"]])


def fronttracker(fronts, tracks=False):
    from fronttracker import FrontTracker

    peer, axes = FrontTracker(), (fronts[name].values for name in ("time", "lon", "lat"))
    peer.identify_fronts(*axes, fronts.gradient.values, treshold=4.425)
    if tracks:
        peer.track()


def mann_kendall(series):
    """With Theil-Sen's slope, on monthly means."""
    monthly = series.resample(time="MS").mean().values
    return [pymannkendall.original_test(each) for each in monthly.reshape(len(monthly), -1).T]


def scipy_textbook(series):
    """Theil-Sen with its interval, and Kendall's test."""
    steps = np.arange(len(series))
    for each in series.values.reshape(len(series), -1).T:
        known = np.isfinite(each)
        if known.any():
            stats.theilslopes(each[known], steps[known])
            stats.kendalltau(steps[known], each[known])


# These keep a dask array lazy, and so can use all cores. The others would only load it.
ON_DASK = canny, belkin_oreilly, cayula_cornillon, heterogeneity, xarray_intensity, xarray_frequency
