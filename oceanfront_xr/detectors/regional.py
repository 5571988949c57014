"""Detection by a network that was trained for one region, from any grid that covers it."""

import operator
from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np
import xarray as xr

from oceanfront_xr._core.blocks import Halo, as_floats, unpacked, with_halo
from oceanfront_xr._core.scale import averaging_steps
from oceanfront_xr._core.time import checked_time, day_numbers, find_time, seasons
from oceanfront_xr._grid.canvas import Canvas, Footprint, from_canvas
from oceanfront_xr._grid.regions import extent
from oceanfront_xr._kernels.screen import Screen
from oceanfront_xr._kernels.sobel import scene_gradients
from oceanfront_xr.errors import InputError
from oceanfront_xr.fields import Field
from oceanfront_xr.gradient import gradient_magnitude
from oceanfront_xr.networks.checkpoint import Checkpoint, Model
from oceanfront_xr.networks.inference import choose_device, shared_model
from oceanfront_xr.networks.records import Record, predict_record

_LEAST_COVERED = 0.98
# Long enough that the days borrowed from the chunks on either side add little work.
_CELLS_PER_CHUNK = 2**22
_STEP = "only_step"


def canvas_gradient(field: Field, canvas: Canvas, scale_km: float) -> xr.Variable:
    """The gradient on a canvas, lazily, with the map's dimensions last.

    A finer field is averaged first, so that its noise cancels. Any other keeps its own gradient.
    """
    averages = not field.is_gradient and averaging_steps(field.grid, scale_km) != (1, 1)
    footprint = Footprint.of(field.grid, canvas.with_rim() if averages else canvas)
    values = field.values if averages else gradient_magnitude(field)
    scenes = field.grid.arrange(values.variable)[..., footprint.rows, :][..., footprint.columns]
    array = da.asarray(scenes.data)
    array = array.rechunk({array.ndim - 2: -1, array.ndim - 1: -1})
    array = array.map_blocks(
        _to_canvas,
        dask.delayed(footprint, pure=True, traverse=False),
        field.screen if averages else None,
        chunks=(*array.chunks[:-2], *canvas.shape),
        meta=np.empty((0,) * array.ndim, np.float32),
    )
    return xr.Variable(scenes.dims, array)


def detect_in_region(
    field: Field, checkpoint: Checkpoint, name: str, gain: float, device: str, reduced: bool
) -> dict[str, xr.DataArray]:
    """The mask, gradient and probability, and the classes and trend where the model has them."""
    model = shared_model(checkpoint, choose_device(device))
    grid, processing, canvas = field.grid, model.processing, model.processing.canvas
    assert canvas is not None
    _check_cover(field, model, name)
    gradient = gradient_magnitude(field)
    step_dim, days, season = _dates(field, model, name)
    order = np.argsort(days, kind="stable")

    def in_order(variable: xr.Variable) -> xr.Variable:
        variable = (
            variable if step_dim in variable.dims else variable.set_dims((step_dim, *variable.dims))
        )
        return _taken(variable.transpose(..., step_dim, *grid.dims), step_dim, order)

    scenes = in_order(canvas_gradient(field, canvas, processing.scale_km))
    sorted_gradient = da.asarray(in_order(grid.arrange(gradient.variable)).data)
    job = _Job(checkpoint, days[order], season[order], gain, device, reduced)
    probability, classes, head, ours = _predicted(scenes.data, job, model.days_around)

    chunks = sorted_gradient.chunks
    position = canvas.locate(grid.latitude, grid.longitude)
    index = tuple(range(scenes.ndim))
    on_canvas = (*index[:-2], -2, -1)
    rows, columns = (
        da.from_array(
            np.broadcast_to(each, sorted_gradient.shape[-2:]),
            chunks[-2:],
            name=f"{axis}-{dask.base.tokenize(each, chunks[-2:])}",
        )
        for axis, each in zip(("rows", "columns"), position, strict=True)
    )
    both = da.blockwise(
        _to_grid,
        index,
        *(sorted_gradient, index),
        *(probability.rechunk((*chunks[:-2], -1, -1)), on_canvas),
        *(classes.rechunk((*chunks[:-2], -1, -1)), on_canvas),
        *(rows, index[-2:], columns, index[-2:]),
        concatenate=True,
        meta=np.empty((0,) * scenes.ndim),
    )
    probability, classes = unpacked(both, (np.float32, np.uint8))
    arrays = {"front_mask": probability > 0.5, "front_probability": probability}
    if len(processing.classes) > 1:
        arrays["front_class"] = classes
    if model.network.has_trend:
        trend = head if processing.trend_from == "head" else ours
        arrays["trend"] = (trend > 0.5).astype(np.int8) - (trend < 0.5)
        arrays |= {"trend_probability": trend, "head_trend_probability": head}
    if gradient.chunks is None:
        (arrays,) = dask.compute(arrays, scheduler="threads")

    results = {"front_mask": gradient, "gradient": gradient}
    for key, array in arrays.items():
        variable = _taken(xr.Variable(scenes.dims[: array.ndim], array), step_dim, order.argsort())
        variable = variable.squeeze(_STEP) if step_dim == _STEP else variable
        is_map = array.ndim == scenes.ndim
        results[key] = grid.restore(variable, gradient) if is_map else xr.DataArray(variable)
    return results


@dataclass(frozen=True)
class _Job:
    checkpoint: Checkpoint
    days: np.ndarray
    seasons: np.ndarray
    gain: float
    device: str
    reduced: bool


def _check_cover(field: Field, model: Model, name: str) -> None:
    canvas, grid = model.processing.canvas, field.grid
    assert canvas is not None
    judged = model.network.get_buffer("judged").cpu().numpy()
    share = Footprint.of(grid, canvas).covered()[judged].mean()
    if share < _LEAST_COVERED:
        raise InputError(
            f"{name} was trained for the region {canvas.bounds} (west, south, east, north), and "
            f"the data cover {share:.0%} of its sea: they span {extent(grid)}. Give it the whole "
            "region, or use method='default', which works anywhere."
        )


def _dates(field: Field, model: Model, name: str) -> tuple[Any, np.ndarray, np.ndarray]:
    """The dimension of time, and each step's day number and season."""
    network, time = model.network, find_time(field.values)
    if not (network.needs_season or network.days_around):
        return _STEP, np.zeros(1, int), np.zeros(1, np.float32)
    if time is None:
        raise InputError(
            f"{name} needs to know the date. Add one, data.assign_coords(time=dates), or use "
            "method='default', which needs none."
        )
    days = day_numbers(checked_time(time, field.values, name) if time.ndim else time)
    if network.days_around and len(np.unique(days)) < len(days):
        raise InputError(
            f"{name} looks at adjacent days, but some days have several scenes. Keep one a day: "
            "data.resample(time='1D').mean()."
        )
    return time.dims[0] if time.ndim else _STEP, days, seasons(time)


def _taken(variable: xr.Variable, dim: Any, order: np.ndarray) -> xr.Variable:
    return variable if (np.diff(order) > 0).all() else variable.isel({dim: order})


def _to_canvas(block: np.ndarray, footprint: Footprint, screen: Screen | None) -> np.ndarray:
    scenes = as_floats(block).reshape(-1, *block.shape[-2:])
    if screen is None:
        gradient = footprint.to_canvas(scenes)
    else:
        means = footprint.to_canvas(screen.apply(scenes).astype(np.float64))
        gradient = scene_gradients(means, footprint.canvas.metrics)[:, 1:-1, 1:-1]
    return gradient.reshape(*block.shape[:-2], *gradient.shape[1:])


def _predicted(scenes: da.Array, job: _Job, days_around: int) -> tuple[da.Array, ...]:
    """Probability, class values and trend, in chunks of days that borrow their neighbours."""
    *others, steps, rows, columns = scenes.shape
    length = max(min(_CELLS_PER_CHUNK // (rows * columns), -(-steps // dask.system.CPU_COUNT)), 1)
    first = max(length // steps, 1)
    scenes = scenes.rechunk((*[1] * (len(others) - 1), *[first][: len(others)], length, -1, -1))
    blocks, halo = with_halo(scenes, (*[0] * len(others), days_around, 0, 0), periodic=False)
    results = da.map_blocks(
        _predict_block,
        blocks,
        dask.delayed((job, halo), pure=True, traverse=False),
        chunks=halo.chunks,
        meta=np.empty((0,) * scenes.ndim),
        token="fronts",
    )
    per_day = {
        "chunks": (*halo.chunks[:-2], 1, 1),
        "meta": np.empty((0,) * scenes.ndim, np.float32),
    }
    trends = (results.map_blocks(operator.itemgetter(i), **per_day)[..., 0, 0] for i in (2, 3))
    return *unpacked(results, (np.float32, np.uint8)), *trends


def _predict_block(
    block: np.ndarray, shared: tuple[_Job, Halo], block_id: tuple[int, ...] = ()
) -> tuple[np.ndarray, ...]:
    job, halo = shared
    device = choose_device(job.device)
    model = shared_model(job.checkpoint, device)
    origin, own = halo.locate(block_id)
    held = slice(origin[-3], origin[-3] + block.shape[-3])
    wanted = slice(own[-3].start - held.start, own[-3].stop - held.start)
    found = [
        predict_record(
            model,
            Record(scenes * np.float32(job.gain), job.days[held], job.seasons[held]),
            device,
            job.reduced,
            wanted,
        )
        for scenes in block.reshape(-1, *block.shape[-3:])
    ]
    probability, classes, *trends = (
        np.reshape(parts, (*block.shape[:-3], *parts[0].shape))
        for parts in zip(*found, strict=True)
    )
    values = np.array([value for value, _ in model.processing.classes], np.uint8)
    return probability, values[classes], *(trend[..., None, None] for trend in trends)


def _to_grid(
    gradient: np.ndarray,
    probability: np.ndarray,
    classes: np.ndarray,
    row: np.ndarray,
    column: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    *_, rows, columns = probability.shape
    found = from_canvas(probability.reshape(-1, rows, columns), row, column).reshape(gradient.shape)
    found[np.isnan(gradient)] = np.nan
    named = np.zeros(found.shape, np.uint8)
    *scene, i, j = np.nonzero(found > 0.5)
    nearest = np.rint(row[i, j]).clip(0, rows - 1), np.rint(column[i, j]).clip(0, columns - 1)
    named[(*scene, i, j)] = classes[(*scene, *(each.astype(int) for each in nearest))]
    return found, named
