"""Compiled loops over plain arrays, which know nothing of xarray or dask."""
