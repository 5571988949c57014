"""Tell the results of ``path`` and ``mean_path`` from other tables."""

from typing import Any

import pandas as pd


def is_path_table(data: Any) -> bool:
    return _has_shapes(data, "geometry", "bridged") and "time" in data


def is_mean_path(data: Any) -> bool:
    return _has_shapes(data, "geometry") and list(data.get("line", ())) == ["mean", "left", "right"]


def _has_shapes(data: Any, *names: str) -> bool:
    return isinstance(data, pd.DataFrame) and all(
        name in data and data[name].dtype == "geometry" for name in names
    )
