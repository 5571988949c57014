"""Scoring a model on the held-out days, and the choices that are made there."""

import math

import numpy as np

from oceanfront_xr.networks.checkpoint import Model
from oceanfront_xr.networks.records import Fronts, predict_record
from oceanfront_xr.training.data.splits import Split
from oceanfront_xr.training.evaluation.metrics import Tally, trend_scores
from oceanfront_xr.training.recipe import Recipe

# Without validation days, the cutoff is fitted on this many of the last training days.
_FIT_DAYS = 200


def validate(
    model: Model, recipe: Recipe, training: Split, validation: Split, device: str
) -> tuple[Model, tuple[float, float, float]]:
    """The model with its cutoff and its better trend head, and the scores of ``Progress``."""
    model.network.eval()
    task, cutoff = model.settings.get("task"), recipe.cutoff
    if task == "cascade":
        cutoff = float(model.network.get_buffer("detector_cutoff"))
    elif cutoff == "fit":
        scenes = validation if len(validation.days) else training.take(np.s_[-_FIT_DAYS:])
        recency = scenes.recency(recipe.augmentation.half_life)
        cutoff = _tally(model, scenes, device)[0].best_cutoff(recency)
    processing = model.processing._replace(cutoff=cutoff)
    model = model._replace(processing=processing)
    if not len(validation.days):
        return model, (math.nan,) * 3

    tally, fronts = _tally(model, validation, device)
    scores = tally.scores() if task != "trend" else {"front_iou": math.nan, "daily_mean_iou": 0}
    iou = float(scores["front_iou"])
    if task is None:
        return model, (iou, math.nan, iou)
    head = math.nan
    if model.network.has_trend:
        head = trend_scores(fronts.head_trend, validation.trend)["trend_accuracy"]
        ours = trend_scores(fronts.intensity_trend, validation.trend)["trend_accuracy"]
        if head > ours:
            model = model._replace(processing=processing._replace(trend_from="head"))
    j = np.nansum([scores["daily_mean_iou"], head]) / 2
    return model, (iou, head, float(j))


def _tally(model: Model, scenes: Split, device: str) -> tuple[Tally, Fronts]:
    fronts = predict_record(model, scenes.record, device, reduced=True)
    count = len(model.processing.classes)
    return Tally.of(fronts.probability, fronts.classes, scenes.label, scenes.counted, count), fronts
