"""``evaluate``: score any method against labels, through the same ``detect`` that users call."""

import tempfile
import warnings
from collections.abc import Iterable, Sequence
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from oceanfront_xr.detectors import detect
from oceanfront_xr.detectors.learned import BUNDLED
from oceanfront_xr.errors import InputError
from oceanfront_xr.gradient import gradient_magnitude
from oceanfront_xr.networks.checkpoint import Checkpoint, Model
from oceanfront_xr.reading import Paths
from oceanfront_xr.training.labelled import Labelled, dates, open_labelled, read_masks
from oceanfront_xr.training.metrics import Tally, trend_scores
from oceanfront_xr.training.recipe import Data, checked
from oceanfront_xr.training.trend_labels import plain_rule, reference_trend

Method = str | PathLike[str]
_MASK_FILES = (".nc", ".nc4", ".zarr")
_MOST_GROWTH = 20


def evaluate(
    method: Method | Iterable[Method],
    files: Paths,
    *,
    start: str | date | None = None,
    end: str | date | None = None,
    by: Literal["month"] | None = None,
    mask_growth: Sequence[int] = (),
    device: str = "auto",
    **data: Any,
) -> pd.DataFrame:
    """Scores in percent, a row for each measure; docs/training.md defines them.

    Parameters
    ----------
    method
        Any method of ``detect``, or a NetCDF or zarr file of predicted masks. Several, such as one
        checkpoint for each seed, get a column each, and ``mean`` and ``sd``.
    files
        The labelled data.
    start, end
        The first and the last day to score.
    by
        ``"month"`` gives a column for each calendar month, averaged over the methods.
    mask_growth
        For a cascade: also score the trend with its masks dilated by each of these numbers of
        cells, or eroded if negative.
    **data
        The keys of a recipe's ``data``: ``variable``, ``labels``, ``label``, ``annotated``,
        ``classes``, ``region`` and ``trend_labels``. A checkpoint that was trained for one region
        or for some classes is scored on those, unless told otherwise.
    """
    methods = [method] if isinstance(method, str | PathLike) else list(method)
    if not methods or by not in (None, "month"):
        raise InputError(f"Give at least one method, and by='month' or None, not {by!r}.")
    models = [_model(each) for each in methods]
    if mask_growth and not all(m and m.settings.get("task") == "cascade" for m in models):
        raise InputError("mask_growth changes the masks that a cascade sees. Give it a cascade.")
    if any(abs(cells) > _MOST_GROWTH for cells in mask_growth):
        raise InputError(f"mask_growth is in cells, at most {_MOST_GROWTH} either way.")
    given = {key: value for key, value in data.items() if value not in (None, [], ())}
    if models[0] is not None:
        processing = models[0].processing
        region = processing.canvas and processing.canvas.bounds
        given = {"classes": processing.learned, "region": region} | given
    paths = [files] if isinstance(files, str | PathLike) else list(files)
    period = (start or date.min, end or date.max) if start or end else None
    settings = checked(Data, given | {"files": paths, "training": period}, "Cannot evaluate.")
    labelled = open_labelled(settings, Path(), settings.training)
    for each, model in zip(methods, models, strict=True):
        _warn_if_seen(each, model, labelled)

    scorer = _Scorer(labelled, settings, device, by)
    tables = {
        str(each): scorer.table(each, model, mask_growth)
        for each, model in zip(methods, models, strict=True)
    }
    if by is not None:
        return pd.concat(tables).groupby(level=1, sort=False).mean()
    table = pd.concat({name: each["all"] for name, each in tables.items()}, axis=1)
    return (
        table.assign(mean=table.mean(axis=1), sd=table.std(axis=1))
        if tables.keys() - {str(methods[0])}
        else table
    )


class _Scorer:
    def __init__(self, labelled: Labelled, settings: Data, device: str, by: str | None) -> None:
        self.labelled, self.settings, self.device = labelled, settings, device
        self.gradient = labelled.pick(gradient_magnitude(labelled.field))
        self.groups: dict[Any, np.ndarray] = {"all": np.ones(len(self.gradient), bool)}
        if by is not None:
            if labelled.time is None:
                raise InputError("Scores by month need dates, but the data have none.")
            months = labelled.time.dt.month.values
            self.groups |= {month: months == month for month in np.unique(months).tolist()}
        self.reference = None
        # A mean over several named fronts has no trend worth scoring.
        if settings.trend_labels or (len(labelled.classes) == 1 and labelled.time is not None):
            self.reference = reference_trend(labelled, self.gradient, settings.trend_labels)

    def table(self, method: Method, model: Model | None, growths: Sequence[int]) -> pd.DataFrame:
        """Measures x groups of days."""
        labelled = self.labelled
        probability, values, trends = self._found(method)
        classes, names = np.zeros(probability.shape, np.uint8), ["front"]
        if values is not None and (self.settings.classes or len(labelled.classes) > 1):
            wanted, names = map(list, zip(*labelled.classes, strict=True))
            number = np.zeros(256, np.uint8)
            number[wanted] = np.arange(1, len(wanted) + 1)
            if self.settings.classes:
                probability[(values > 0) & (number[values] == 0)] = 0
            classes = (np.maximum(number, 1) - 1)[values]
        label = labelled.label.clip(max=len(names))
        seen = labelled.known & labelled.annotated & np.isfinite(self.gradient)
        whole, inside = (
            Tally.of(probability, classes, label, cells, len(names))
            for cells in (labelled.known, seen)
        )
        if self.reference is not None:
            trends["rule_"] = plain_rule(labelled, self.gradient, probability > 0.5)
            if model is not None:
                trends |= {f"grown_{cells:+d}_": self._grown(model, cells) for cells in growths}

        def column(days: np.ndarray) -> dict[str, float]:
            tally = whole.take(days)
            scores = {
                "front_iou": 0.0,
                "annotated_front_iou": inside.take(days).scores()["front_iou"],
            }
            scores |= tally.scores()
            if len(names) > 1:
                scores["class_miou"] = tally.class_miou()
                scores |= dict(
                    zip((f"iou_{name}" for name in names), tally.class_ious()[1:], strict=True)
                )
            if self.reference is not None and self.reference.any():
                for prefix, trend in trends.items():
                    found = trend_scores(trend[days], self.reference[days])
                    shown = found if prefix in ("", "head_") else ["trend_accuracy"]
                    scores |= {prefix + name: found[name] for name in shown}
                if "" in trends:
                    scores["j"] = (scores["daily_mean_iou"] + scores["trend_accuracy"]) / 2
            return scores

        return pd.DataFrame({name: column(days) for name, days in self.groups.items()})

    def _found(self, method: Method) -> tuple[np.ndarray, np.ndarray | None, dict[str, np.ndarray]]:
        """Probabilities, class values if the method names its fronts, and trends by prefix."""
        labelled = self.labelled
        if Path(method).suffix.lower() in _MASK_FILES:
            masks = np.nan_to_num(read_masks(Path(method), labelled))
            is_named = masks.max() > 1 and masks.dtype.kind != "b" and not (masks % 1).any()
            return (
                (masks > 0 if is_named else masks).astype(np.float32),
                masks.astype(np.uint8) if is_named else None,
                {},
            )
        fronts = detect(
            labelled.dataset, method, variable=self.settings.variable, device=self.device
        )
        fronts = fronts.drop_vars("gradient").compute()
        probability = labelled.pick(fronts.get("front_probability", fronts["front_mask"]))
        values = labelled.pick(fronts["front_class"]) if "front_class" in fronts else None
        trends = {
            prefix: np.atleast_1d(fronts[f"{prefix}trend_probability"].values)[labelled.steps]
            for prefix in ("", "head_")
            if f"{prefix}trend_probability" in fronts
        }
        return probability.astype(np.float32, copy=False), values, trends

    def _grown(self, model: Model, cells: int) -> np.ndarray:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "grown.safetensors")
            model._replace(settings=model.settings | {"mask_growth": cells}).save(path)
            return self._found(path)[2]["head_"]


def _model(method: Method) -> Model | None:
    path = BUNDLED.get(str(method), Path(method).expanduser())
    is_checkpoint = path.is_file() and path.suffix.lower() not in _MASK_FILES
    return Checkpoint.read(path).model() if is_checkpoint else None


def _warn_if_seen(method: Method, model: Model | None, labelled: Labelled) -> None:
    if model is None or not model.processing.trained_on or labelled.time is None:
        return
    (first, last), days = model.processing.trained_on, dates(labelled.time)
    if count := np.count_nonzero((days >= first) & (days <= last)):
        warnings.warn(
            f"{method} was trained on {first} to {last}, which holds {count} of these {len(days)} "
            "days. If they are the same labels, the scores flatter it.",
            stacklevel=3,
        )
