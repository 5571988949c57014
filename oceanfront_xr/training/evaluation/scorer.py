"""One method's table of scores on labelled scenes."""

import tempfile
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oceanfront_xr.errors import InputError
from oceanfront_xr.gradient import gradient_magnitude
from oceanfront_xr.networks.checkpoint import Model
from oceanfront_xr.training.data.classes import unnamed
from oceanfront_xr.training.data.labelled import Labelled
from oceanfront_xr.training.data.trend_labels import plain_rule, reference_trend
from oceanfront_xr.training.evaluation.metrics import Tally, trend_scores
from oceanfront_xr.training.evaluation.predictions import (
    Prediction,
    detected,
    is_mask_file,
    read_predictions,
)
from oceanfront_xr.training.recipe import Data

Method = str | PathLike[str]


class Scorer:
    """Scores methods on all the days and, ``by`` month, on each month's."""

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
        found = self._predict(method)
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
            overall = tally.scores()
            scores = {
                "front_iou": overall.pop("front_iou"),
                "annotated_front_iou": inside.take(days).scores()["front_iou"],
                **overall,
            }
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

    def _predict(self, method: Method) -> Prediction:
        if is_mask_file(Path(method)):
            return read_predictions(Path(method), self.labelled)
        return detected(str(method), self.labelled, self.settings.variable, self.device)

    def _classes(self, found: Prediction) -> tuple[np.ndarray, list[str]]:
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
            return self._predict(path).trends["head_"]
