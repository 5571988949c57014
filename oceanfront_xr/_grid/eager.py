"""Read the few lazy values that shape a task graph: positions, dates and regions."""

import sys
from typing import Any


def read_now(array: Any) -> Any:
    """The array computed in this thread, or by the cluster that it has been persisted on."""
    distributed = sys.modules.get("distributed")
    futures = distributed.futures_of(array) if distributed else []
    return array.compute(scheduler=futures[0].client if futures else "synchronous")
