"""What deserves an operator's attention. Each day is compared with earlier years only."""

import datetime
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from oceanfront_xr._core.time import as_days, date_of, time_steps
from oceanfront_xr._io.store.reading import as_dataset
from oceanfront_xr._io.store.snapshot import Snapshot
from oceanfront_xr.operations.health.seasons import quantiles, seasons
from oceanfront_xr.operations.settings import AlertRules
from oceanfront_xr.trends.labels import daily_changes

# An alert that returns within this many days is the same episode.
_QUIET_DAYS = 5
_SETTLED_DAYS = 14
_DAYS_SHOWN = 3


@dataclass(frozen=True)
class Alert:
    """``kind`` is stale, failed, misdated or job for the feed.

    For a region it is unusual, strengthening, weakening, appeared or vanished.
    """

    kind: str
    region: str | None
    date: datetime.date | None
    message: str


def rules_of(snapshot: Snapshot) -> AlertRules:
    given = snapshot.manifest.alerts
    return AlertRules(**{key: given[key] for key in AlertRules.model_fields if key in given})


def alert_history(path: str | PathLike[str]) -> pd.DataFrame:
    """Every episode on which a store's rules raise an alert about its fronts.

    Use it to see how often the rules fire before relying on them.

    Returns
    -------
    DataFrame
        ``region``, ``kind``, ``start``, ``end`` and the first ``message``.

    Examples
    --------
    >>> from oceanfront_xr.operations.example import example_store
    >>> list(alert_history(example_store()))
    ['region', 'kind', 'start', 'end', 'message']
    """
    snapshot = Snapshot(path)
    episodes: list[dict[str, Any]] = []
    latest: dict[tuple[str | None, str], dict[str, Any]] = {}
    rows = np.arange(len(snapshot.days))
    for alert in front_alerts(as_dataset(snapshot), rules_of(snapshot), rows):
        key, date = (alert.region, alert.kind), pd.Timestamp(alert.date)
        if key not in latest or (date - latest[key]["end"]).days > _QUIET_DAYS:
            latest[key] = asdict(alert) | {"start": date}
            episodes.append(latest[key])
        latest[key]["end"] = date
    table = pd.DataFrame(episodes, columns=["region", "kind", "start", "end", "message"])
    return table.sort_values("start", kind="stable", ignore_index=True)


def front_alerts(store: xr.Dataset, rules: AlertRules, rows: np.ndarray) -> Iterator[Alert]:
    """The alerts that are active on these stored days."""
    days = as_days(store["time"].values)
    for region in store["region"].values.tolist() if len(rows) else ():
        series = store["intensity"].sel(region=region)
        labels = store["trend_label"].sel(region=region).values
        found = (
            _unusual(days, series, rows, rules.unusual_intensity),
            _large_runs(days, series, labels, rows, rules.large_run),
            _came_or_went(days, series["front_area"].values, rows, rules.appeared_or_vanished),
        )
        for rule in found:
            for row, kind, message in rule:
                yield Alert(kind, region, date_of(days[row]), message)


# Each is a row, the alert's kind and its message.
Findings = Iterator[tuple[int, str, str]]


def _unusual(
    days: np.ndarray, series: xr.DataArray, rows: np.ndarray, rarity: float | None
) -> Findings:
    if rarity is None:
        return
    values, units = series.values, series.attrs["units"]
    for some, season in seasons(days, values, rows):
        least, low, high, most = quantiles(season, (rarity, 0.1, 0.9, 1 - rarity))
        for i in np.flatnonzero((values[some] < least) | (values[some] > most)):
            value = values[some[i]]
            side = "high" if value > high[i] else "low"
            message = (
                f"Intensity is unusually {side} for the season: "
                f"{value:.2f} {units}, where {low[i]:.2f} to {high[i]:.2f} is usual."
            )
            yield some[i], "unusual", message


def _large_runs(
    days: np.ndarray,
    series: xr.DataArray,
    labels: np.ndarray,
    rows: np.ndarray,
    rarity: float | None,
) -> Findings:
    if rarity is None:
        return
    changes = daily_changes(series, time_steps(series, "status()")).values
    totals = np.cumsum(np.where(labels != 0, changes, 0))
    steps = np.arange(len(days))
    starts = np.maximum.accumulate(np.where(np.diff(labels, prepend=labels[0]) != 0, steps, 0))
    sizes = (totals - np.r_[0, totals][starts]) * labels
    sizes[np.isnan(changes)] = np.nan
    for some, season in seasons(days, sizes, rows):
        usual, most = quantiles(season, (0.9, 1 - rarity))
        for i in np.flatnonzero(sizes[some] > np.maximum(most, series.attrs["default_tau"])):
            row = some[i]
            kind = "strengthening" if labels[row] > 0 else "weakening"
            message = (
                f"The front has been {kind} since {date_of(days[starts[row] - 1])}, by "
                f"{sizes[row]:.2f} {series.attrs['units']}; up to {usual[i]:.2f} is usual for "
                "the season."
            )
            yield row, kind, message


def _came_or_went(
    days: np.ndarray, area: np.ndarray, rows: np.ndarray, confirm: int | None
) -> Findings:
    """A change that lasts ``confirm`` observed days, after two weeks without one."""
    if confirm is None:
        return
    observed = np.flatnonzero(np.isfinite(area))
    present = area[observed] > 0
    turns = np.r_[0, np.flatnonzero(np.diff(present)) + 1, len(present)]
    wanted = set(rows.tolist())
    for before, turn, after in zip(turns, turns[1:], turns[2:], strict=False):
        if turn - before < _SETTLED_DAYS:
            continue
        kind, lacking = ("appeared", "without") if present[turn] else ("vanished", "with")
        since = date_of(days[observed[turn]])
        message = f"The front {kind} on {since}, after {turn - before} observed days {lacking} one."
        confirmed = turn + confirm - 1
        for row in observed[confirmed : min(confirmed + _DAYS_SHOWN, after)]:
            if row in wanted:
                yield row, kind, message
