"""Teach a nowcast network what was hidden from it, and what came next. It needs no labels."""

import math
import zlib
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from oceanfront_xr._io.datasets import open_dataset
from oceanfront_xr.errors import InputError
from oceanfront_xr.networks.architectures import composites
from oceanfront_xr.networks.architectures.base import Network
from oceanfront_xr.networks.architectures.nowcast_net import Estimate
from oceanfront_xr.networks.days import LEADS, WINDOW
from oceanfront_xr.training.objectives import Objective
from oceanfront_xr.training.recipe import Recipe
from oceanfront_xr.training.sampling.records import (
    Batch,
    Record,
    draw_batch,
    real_record,
    simulated_records,
    veil,
)
from oceanfront_xr.training.truth import large_pieces

_CROP = 64
_VEILS_A_SEA, _FEWEST_VEILS = 6, 24
_HELD_OUT_SAMPLES = 48
_FEWEST_DAYS = LEADS + 2
# A record with at least this many days keeps its last fifth to validate.
_LONG = 5 * (WINDOW + LEADS)
# Of the samples, when there are simulated seas too.
_REAL_SHARE = 0.2


class HiddenDays:
    """The records of a recipe, with some days or a sea that only validate."""

    def __init__(self, network: Network, recipe: Recipe, folder: Path, device: str) -> None:
        self.network, self.recipe, self.device = network, recipe, device
        self.random, self.side = np.random.default_rng(recipe.seed), recipe.crop or _CROP
        self.real, later, self.checksum = [], [], 0
        for path in recipe.data.files:
            record = self._read(folder / path)
            self.checksum = zlib.crc32(record.values.data, self.checksum)
            if len(record.values) >= _LONG:
                end = len(record.values) * 4 // 5
                later.append(record._replace(values=record.values[end:]))
                record = record._replace(values=record.values[:end])
            self.real.append(record)
        count = recipe.data.simulated_seas
        seas = [simulated_records(recipe.seed, n, self.side) for n in range(count + (not later))]
        self.simulated = [record for sea in seas[:count] for record in sea]
        # A real record has its own noise.
        self.veils = [
            veil(self.random, self.side, is_noisy=count > 0 and number % 3 == 0)
            for number in range(max(_VEILS_A_SEA * count, _FEWEST_VEILS))
        ]
        held_out = later or seas[count]
        held_out = [held_out[n % len(held_out)] for n in range(_HELD_OUT_SAMPLES)]
        self.held_out = draw_batch(held_out, self.veils, self.side, self.random)

    def objective(self) -> Objective:
        return Objective(self._loss, self.random, self.network, 1.0)

    def held_out_scores(self) -> tuple[float, float, float]:
        """The IoU of what was not shown; what selects is 100 less the Brier score in percent."""
        with torch.no_grad():
            estimate, front, counted, _ = self._answered(self.held_out)
        counted[:, 0] &= self._tensor(self.held_out.shown[:, -1]).isnan()
        chance, front = estimate.front.sigmoid()[counted], front[counted]
        found = chance > 0.5
        iou = 100 * (found & front).sum() / (found | front).sum()
        return iou.item(), math.nan, 100 - 100 * (chance - front.float()).square().mean().item()

    def _read(self, path: Path) -> Record:
        record = real_record(open_dataset(path), self.recipe.data.variable, self.side)
        days = np.isfinite(record.values).any(axis=(1, 2)).sum()
        if days < _FEWEST_DAYS:
            raise InputError(
                f"{path} has {days} days with data, and a record needs at least {_FEWEST_DAYS}. "
                "Each entry of data.files is one record: give daily files as a folder or a pattern."
            )
        return record

    def _loss(self) -> torch.Tensor:
        records = []
        for _ in range(self.recipe.batch_size):
            is_real = not self.simulated or (self.real and self.random.random() < _REAL_SHARE)
            pool = self.real if is_real else self.simulated
            records.append(pool[self.random.integers(len(pool))])
        batch = draw_batch(records, self.veils, self.side, self.random)
        estimate, front, counted, strength = self._answered(batch)
        entropy = functional.binary_cross_entropy_with_logits(
            estimate.front, front.float(), reduction="none"
        )
        hidden = counted[:, :1] & self._tensor(batch.shown[:, -1:]).isnan()
        truth = self._tensor(batch.truth[:, :1]).nan_to_num()
        # Cells that were seen count less: only those beside a gap are taken from this network.
        weight = torch.cat([0.4 * counted[:, :1] + 0.6 * hidden, counted[:, 1:]], 1)
        entropy = (entropy * weight).sum((0, 2, 3)) / (weight.sum((0, 2, 3)) + 1000)

        def mean(errors: torch.Tensor, cells: torch.Tensor) -> torch.Tensor:
            return (errors * cells).sum((1, 2, 3)) / (cells.sum((1, 2, 3)) + 100)

        # The root, so that calm seas count as well as lively ones.
        of_field = (mean((estimate.values - truth).square(), hidden) + 0.05).sqrt().mean()
        ratio = strength / estimate.strength
        # A gamma deviance, whose best answer is the mean.
        of_strength = mean(ratio - (ratio + 1e-3).log() - 1, hidden & front[:, :1]).mean()
        return entropy[0] + entropy[1:].mean() + 0.5 * of_field + of_strength

    def _answered(self, batch: Batch) -> tuple[Estimate, torch.Tensor, torch.Tensor, torch.Tensor]:
        """The estimate, the true fronts, the cells that count, and the last day's gradient."""
        shown, truth, metric, coarseness = map(self._tensor, batch)
        days = composites.measure(shown, metric)
        *differences, sure = composites.differences(truth.nan_to_num(), truth.isfinite().float())
        strength = composites.magnitude(differences[0], differences[1], metric) * (sure > 0)
        steep = zip((strength >= 1).cpu().numpy(), batch.smallest_fronts, strict=True)
        front = torch.from_numpy(np.stack([large_pieces(*each) for each in steep]))
        counted = (sure == 1) & (days.seen.amax(1, keepdim=True) > 0)
        estimate = self.network(days, metric, coarseness)
        return estimate, front.to(self.device), counted, strength[:, :1]

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)
