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

from oceanfront_xr._io.datasets import Paths
from oceanfront_xr.detectors.learned import weights_path
from oceanfront_xr.errors import InputError
from oceanfront_xr.gradient import gradient_magnitude
from oceanfront_xr.networks.checkpoint import Checkpoint, Model
from oceanfront_xr.training.labelled import Labelled, open_labelled, unnamed
from oceanfront_xr.training.matching import dates
from oceanfront_xr.training.metrics import Tally, trend_scores
from oceanfront_xr.training.predictions import Found, detected, is_mask_file, read_predictions
from oceanfront_xr.training.recipe import Data, as_day, checked
from oceanfront_xr.training.trend_labels import plain_rule, reference_trend

Method = str | PathLike[str]
_OPTIONS = ("variable", "labels", "label", "annotated", "classes", "region", "trend_labels")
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
        ``classes``, ``region`` and ``trend_labels``. A network that works only in its region or
        for some classes is scored on those, unless told otherwise.
    """
    methods = [method] if isinstance(method, str | PathLike) else list(method)
    if not methods or by not in (None, "month"):
        raise InputError(f"Give at least one method, and by='month' or None, not {by!r}.")
    models = [_model(each) for each in methods]
    if mask_growth and not all(m and m.settings.get("task") == "cascade" for m in models):
        raise InputError("mask_growth changes the masks that a cascade sees. Give it a cascade.")
    if any(abs(cells) > _MOST_GROWTH for cells in mask_growth):
        raise InputError(f"mask_growth is in cells, at most {_MOST_GROWTH} either way.")
    if unknown := sorted(data.keys() - set(_OPTIONS)):
        raise InputError(f"evaluate takes start, end and {_OPTIONS}, not {unknown}.")
    given = {key: value for key, value in data.items() if value is not None and np.size(value)}
    own = _trained_for([model for model in models if model], given)
    paths = [files] if isinstance(files, str | PathLike) else list(files)
    period = (as_day(start or date.min), as_day(end or date.max)) if start or end else None
    content = own | given | {"files": paths, "training": period}
    settings = checked(Data, content, "Cannot evaluate.")
    days_around = max(model.days_around if model else 0 for model in models)
    labelled = open_labelled(settings, Path(), settings.training, days_around)
    for each, model in zip(methods, models, strict=True):
        _warn_if_seen(each, model, labelled)
        if model is not None and model.processing.learned and "classes" not in given:
            _check_names(each, model, labelled)

    scorer = _Scorer(labelled, settings, device, by)
    tables = {
        str(each): scorer.table(each, model, mask_growth)
        for each, model in zip(methods, models, strict=True)
    }
    if by is not None:
        return pd.concat(tables).groupby(level=1, sort=False).mean()
    table = pd.concat({name: each["all"] for name, each in tables.items()}, axis=1)
    return table.assign(mean=table.mean(axis=1), sd=table.std(axis=1)) if len(tables) > 1 else table


class _Scorer:
    def __init__(self, labelled: Labelled, settings: Data, device: str, by: str | None) -> None:
        self.labelled, self.settings, self.device = labelled, settings, device
        self.groups: dict[Any, np.ndarray] = {"all": np.ones(len(labelled.steps), bool)}
        if by is not None:
            if labelled.time is None:
                raise InputError("Scores by month need dates, but the data have none.")
            months = labelled.time.dt.month.values
            self.groups |= {month: months == month for month in np.unique(months).tolist()}

    def table(self, method: Method, model: Model | None, growths: Sequence[int]) -> pd.DataFrame:
        """Measures x groups of days."""
        labelled, given = self.labelled, self.settings.trend_labels
        found = self._found(method)
        probability, trends, gradient = found.probability, found.trends, found.gradient
        if gradient is None:
            (gradient,) = labelled.pick(gradient_magnitude(labelled.field))
        classes, names = self._classes(found)
        label = labelled.label.clip(max=len(names))
        seen = labelled.known & labelled.annotated & np.isfinite(gradient)
        whole, inside = (
            Tally.of(probability, classes, label, cells, len(names))
            for cells in (labelled.known, seen)
        )
        reference = np.zeros(len(label), np.int8)
        # A mean over several named fronts has no trend worth scoring.
        if given or (len(labelled.classes) == 1 and labelled.time is not None):
            reference = reference_trend(labelled, gradient, given)
        if reference.any():
            trends["rule_"] = plain_rule(labelled, gradient, probability > 0.5)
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
            if reference.any():
                for prefix, trend in trends.items():
                    each = trend_scores(trend[days], reference[days])
                    shown = each if prefix in ("", "head_") else ["trend_accuracy"]
                    scores |= {prefix + name: each[name] for name in shown}
                if "" in trends:
                    scores["j"] = (scores["daily_mean_iou"] + scores["trend_accuracy"]) / 2
            return scores

        return pd.DataFrame({name: column(days) for name, days in self.groups.items()})

    def _found(self, method: Method) -> Found:
        if is_mask_file(Path(method)):
            return read_predictions(Path(method), self.labelled)
        return detected(str(method), self.labelled, self.settings.variable, self.device)

    def _classes(self, found: Found) -> tuple[np.ndarray, list[str]]:
        """Each cell's class, from 0, and their names. Erases the classes not asked for."""
        classes, chosen = self.labelled.classes, self.settings.classes
        if found.values is None or not (chosen or len(classes) > 1):
            return np.zeros(found.probability.shape, np.uint8), ["front"]
        names = [name for _, name in classes]
        # Polygons are numbered by the names in their file, so a name counts for more than a value.
        is_named = any(
            name != unnamed(value) and name in found.names.values() for value, name in classes
        )
        keys: list[int | str] = [name if is_named else value for value, name in classes]
        number = np.zeros(256, np.uint8)
        for value in np.unique(found.values[found.values > 0]).tolist():
            name = found.names.get(value, unnamed(value))
            key = name if is_named else value
            if key not in keys and chosen:
                found.probability[found.values == value] = 0
                continue
            if key not in keys:
                # A front that was not labelled on these days is an error of its own class.
                keys.append(key)
                names.append(unnamed(value) if name in names else name)
            number[value] = keys.index(key)
        return number[found.values], names

    def _grown(self, model: Model, cells: int) -> np.ndarray:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "grown.safetensors")
            model._replace(settings=model.settings | {"mask_growth": cells}).save(path)
            return self._found(path).trends["head_"]


def _model(method: Method) -> Model | None:
    path = weights_path(method)
    is_checkpoint = path.is_file() and not is_mask_file(path)
    return Checkpoint.read(path).model() if is_checkpoint else None


def _trained_for(models: list[Model], given: dict[str, Any]) -> dict[str, Any]:
    """The region and the classes that any of the models is confined to; all are scored on them."""
    processings = [model.processing for model in models]
    own: dict[str, set[tuple]] = {
        "region": {each.canvas.bounds for each in processings if each.canvas},
        "classes": {tuple(sorted(each.learned)) for each in processings if each.learned},
    }
    for key, choices in own.items():
        if len(choices) > 1 and key not in given:
            raise InputError(
                f"The models differ in their {key}: {sorted(choices)}. Say which {key} to score."
            )
    return {key: choices.pop() for key, choices in own.items() if choices}


def _check_names(method: Method, model: Model, labelled: Labelled) -> None:
    """The values that a model learned may stand for other fronts in these labels."""
    ours = dict(model.processing.classes)
    for value, name in labelled.classes:
        if len({name, ours.get(value, name)} - {"front", unnamed(value)}) > 1:
            raise InputError(
                f"Class {value} is {ours[value]} to {method}, but {name} in the labels. Give the "
                "value to score, with --class (classes= in Python)."
            )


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
