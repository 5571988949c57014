"""A run's loss and validation scores, as a table and a figure."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from oceanfront_xr._io.atomic import replacing

_SCORES = {"validation_iou": "front IoU", "trend_accuracy": "trend accuracy"}


def write_curves(history: Sequence[tuple], checkpoint: Path) -> None:
    """Write NAME.curves.csv and NAME.curves.png beside the checkpoint."""
    table = pd.DataFrame(history).set_index("step").dropna(axis=1, how="all")
    with replacing(checkpoint.with_suffix(".curves.csv")) as temporary:
        table.to_csv(temporary, float_format="%.5g")
    scores = table.filter(list(_SCORES)).rename(columns=_SCORES)
    figure = Figure((9, 3.4), layout="constrained")
    axes = figure.subplots(1, 1 if scores.empty else 2, sharex=True, squeeze=False)[0]
    axes[0].plot(table["loss"], "o-")
    axes[0].set(xlabel="step", ylabel="training loss")
    if not scores.empty:
        for name, values in scores.items():
            (line,) = axes[1].plot(values, "o-", label=name)
            if 0 in values.index:
                axes[1].axhline(values[0], color=line.get_color(), ls=":", label="at the start")
        axes[1].set(xlabel="step", ylabel="validation score (%)")
        axes[1].legend()
    with replacing(checkpoint.with_suffix(".curves.png")) as temporary:
        figure.savefig(temporary)
