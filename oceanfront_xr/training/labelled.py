"""A field and its labels, from the files that users have, on one regular canvas."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from oceanfront_xr.errors import InputError
from oceanfront_xr.fields import Field, prepare
from oceanfront_xr.fields.preparation import chunk_dataset
from oceanfront_xr.grid import Grid, find_grid, find_time
from oceanfront_xr.grid.canvas import Canvas, Footprint
from oceanfront_xr.grid.coordinates import with_positions_as_coordinates
from oceanfront_xr.grid.time import checked_time, day_numbers
from oceanfront_xr.reading import open_dataset
from oceanfront_xr.regions import region_mask
from oceanfront_xr.training.lsenet_folder import is_lsenet_folder, open_lsenet_folder
from oceanfront_xr.training.recipe import Data, Period

_MOST_CELLS = 2**31
_MOST_CLASSES = 64
_PREDICTIONS = ("front_class", "front_probability", "front_mask")
_POLYGON_FILES = {".geojson", ".json", ".gpkg", ".shp"}


class Labelled(NamedTuple):
    """Arrays are scenes x the canvas's rows x its columns.

    ``steps`` picks those scenes from the field's, in order of ``time`` (None if undated). ``label``
    is 0 or a number from 1 in ``classes``, which lists their values and names. ``known`` cells
    have a label, and ``annotated`` ones were looked at.
    """

    dataset: xr.Dataset
    field: Field
    canvas: Canvas
    steps: np.ndarray
    time: xr.DataArray | None
    label: np.ndarray
    known: np.ndarray
    annotated: np.ndarray
    classes: tuple[tuple[int, str], ...]

    def pick(self, array: xr.DataArray) -> np.ndarray:
        """An array on the field's grid and times, as these scenes."""
        return on_canvas(array, self.field.grid, self.canvas)[self.steps]


def open_labelled(data: Data, folder: Path, period: Period | None = None) -> Labelled:
    """Read and check the data within a period. File names are relative to ``folder``."""
    masks = _within(_open(data, folder), period)
    dataset = masks.drop_vars([data.label, data.annotated or "annotated"], errors="ignore")
    field = prepare(dataset, data.variable)
    grid = field.grid
    inside = None if data.region is None else region_mask(data.region, grid, field.values)
    canvas = Canvas.around(grid, inside)
    count = field.values.size // (grid.y.size * grid.x.size)
    if count * canvas.rows * canvas.columns > _MOST_CELLS:
        raise InputError(
            f"{count} scenes of {canvas.rows} x {canvas.columns} cells are over the limit of "
            f"{_MOST_CELLS:,} cells, which are held in memory. Choose a region or a shorter period."
        )
    time = _time_of_scenes(field.values)
    paths = [folder / path for path in data.labels]
    if paths and paths[0].suffix.lower() in _POLYGON_FILES:
        from oceanfront_xr.training.polygons import rasterise

        label = rasterise(paths, canvas, time)
    else:
        masks = _within(open_dataset(paths), period) if paths else masks
        label = _variable(masks, data.label, only=bool(paths))
        check_same_grid(label, grid)
    steps, label_steps = common_steps(time, _time_of_scenes(label), count, label)
    values = on_canvas(label, find_grid(label), canvas)[label_steps]
    annotated = np.ones((1, *canvas.shape), bool)
    if data.annotated is not None or "annotated" in masks:
        looked_at = _variable(masks, data.annotated or "annotated")
        check_same_grid(looked_at, grid)
        annotated = on_canvas(looked_at > 0, find_grid(looked_at), canvas)
        annotated = annotated[label_steps] if len(annotated) > 1 else annotated
    numbers, classes = _numbered(values, label.attrs, data)
    known = ~np.isnan(values) & Footprint.of(grid, canvas).covered()
    time = None if time is None else time[steps]
    annotated = np.broadcast_to(annotated, values.shape)
    return Labelled(dataset, field, canvas, steps, time, numbers, known, annotated, classes)


def read_masks(path: Path, labelled: Labelled) -> np.ndarray:
    """Predicted masks or classes from a file, for the same scenes as the labels."""
    dataset = open_dataset(path)
    name = next((key for key in _PREDICTIONS if key in dataset), "label")
    masks = _variable(dataset, name, only=True)
    check_same_grid(masks, labelled.field.grid)
    count = len(labelled.steps)
    steps, their_steps = common_steps(labelled.time, _time_of_scenes(masks), count, masks)
    if len(steps) < count:
        raise InputError(
            f"{path} has {len(steps)} of the {count} labelled days. Set start and end."
        )
    return on_canvas(masks, find_grid(masks), labelled.canvas)[their_steps]


def on_canvas(array: xr.DataArray, grid: Grid, canvas: Canvas) -> np.ndarray:
    """The nearest cell's value for each of the canvas's, as scenes x rows x columns."""
    footprint = Footprint.of(grid, canvas)
    window = grid.arrange(array.variable)[..., footprint.rows, :][..., footprint.columns]
    row, column = np.broadcast_arrays(*footprint.cells[:2])
    places = np.nan_to_num(np.stack([row.ravel(), column.ravel()], 1), nan=-1e9)
    _, nearest = KDTree(places).query(np.moveaxis(np.indices(canvas.shape), 0, -1))
    return window.values.reshape(-1, row.size).take(nearest, axis=1)


def check_same_grid(masks: xr.DataArray, grid: Grid) -> None:
    theirs, ours = Canvas.around(find_grid(masks)), Canvas.around(grid)
    if theirs.shape != ours.shape or not np.allclose(theirs[:2], ours[:2], atol=ours.row_step / 10):
        raise InputError(
            f"{masks.name!r} is on another grid than the field: {theirs.rows} x {theirs.columns} "
            f"cells over {theirs.bounds}, against {ours.rows} x {ours.columns} over {ours.bounds}. "
            "Regrid it: masks.interp_like(field, method='nearest')."
        )


def common_steps(
    time: xr.DataArray | None, other: xr.DataArray | None, count: int, masks: xr.DataArray
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the scenes that a field and its masks share, in order of time."""
    if time is None or other is None:
        if (
            scenes := masks.size // np.prod([masks.sizes[d] for d in find_grid(masks).dims])
        ) != count:
            raise InputError(
                f"{masks.name!r} has {scenes} scenes and the field {count}, and they have no dates "
                "to match them by. Give both a time coordinate."
            )
        order = np.arange(count) if time is None else time.values.argsort()
        return order, order
    if np.array_equal(time.values, other.values):
        return time.values.argsort(), time.values.argsort()
    days = day_numbers(time), day_numbers(other)
    _, steps, other_steps = np.intersect1d(*days, return_indices=True)
    if not len(steps):
        raise InputError(
            f"{masks.name!r} ({span(other)}) and the field ({span(time)}) have no day in common."
        )
    return steps, other_steps


def dates(time: xr.DataArray) -> np.ndarray:
    """Days as YYYY-MM-DD, which sort and compare in any calendar."""
    return np.atleast_1d(time.dt.strftime("%Y-%m-%d").values).astype(str)


def span(time: xr.DataArray) -> str:
    return f"{min(dates(time))} to {max(dates(time))}"


def in_period(time: xr.DataArray | None, period: Period) -> np.ndarray:
    if time is None:
        raise InputError("A period needs dates, but the data have none. Add a time coordinate.")
    days = dates(time)
    inside = (days >= str(period[0])) & (days <= str(period[1]))
    if not inside.any():
        raise InputError(f"No day lies in {period[0]} to {period[1]}: the data span {span(time)}.")
    return inside


def _open(data: Data, folder: Path) -> xr.Dataset:
    paths = [folder / file for file in data.files]
    if len(paths) == 1 and is_lsenet_folder(paths[0]):
        return open_lsenet_folder(paths[0])
    if is_lsenet_folder(folder) and data.training:
        return open_lsenet_folder(folder)
    return chunk_dataset(open_dataset(paths))


def _within(dataset: xr.Dataset, period: Period | None) -> xr.Dataset:
    time = find_time(dataset)
    if period is None or (time is not None and not time.ndim):
        return dataset
    inside = in_period(time, period)
    assert time is not None
    return dataset if inside.all() else dataset.isel({time.dims[0]: inside})


def _time_of_scenes(array: xr.DataArray) -> xr.DataArray | None:
    """A date for each scene, or None if they have none or more dimensions than time."""
    time = find_time(array)
    if time is None or array.ndim != 2 + time.ndim:
        return None
    time = xr.DataArray(np.atleast_1d(time.values), dims="time", name="time")
    return checked_time(time, array, "Training")


def _variable(dataset: xr.Dataset, name: str, only: bool = False) -> xr.DataArray:
    dataset = with_positions_as_coordinates(dataset)
    maps = [key for key, array in dataset.data_vars.items() if array.ndim >= 2]
    if name in dataset or (only and len(maps) == 1):
        return dataset[name if name in dataset else maps[0]]
    raise InputError(
        f"The data have no variable {name!r}, only {maps}. Correct the name of the label or of "
        "the annotated cells, or give the labels' own files."
    )


def _numbered(
    values: np.ndarray, attrs: dict, data: Data
) -> tuple[np.ndarray, tuple[tuple[int, str], ...]]:
    """Labels as numbers from 1, with each one's value and name. Scores or ids make one class."""
    front = values > 0
    present = np.unique(values[front]).astype(float)
    if not len(present) or (data.classes and not set(data.classes) <= set(present)):
        raise InputError(
            f"The labels mark no front{' of class ' + str(data.classes) if len(present) else ''} "
            f"in the chosen region and period: their values are {np.unique(values)[:20].tolist()}. "
            "Fronts must be above 0."
        )
    if not data.classes and (
        len(present) > _MOST_CLASSES or present.max() > 255 or (present % 1).any()
    ):
        return front.view(np.uint8), ((1, "front"),)
    wanted = sorted(set(data.classes)) or present.astype(int).tolist()
    meanings = str(attrs.get("flag_meanings", "")).split()
    names = dict(zip(np.atleast_1d(attrs.get("flag_values", [])).tolist(), meanings, strict=False))
    numbers = np.zeros(values.shape, np.uint8)
    found = values[front]
    numbers[front] = np.isin(found, wanted) * (np.searchsorted(wanted, found) + 1)
    return numbers, tuple((value, names.get(value, f"front_{value}")) for value in wanted)
