"""Recent results that all open pages share."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import wraps
from typing import Any

_LOCK = threading.Lock()


def keeps_recent(count: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Keep a method's latest results, each computed once however many threads ask.

    Unlike with ``lru_cache``, they are freed with their object, and a slow one is not begun twice.
    """

    def decorate(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def recall(self: Any, *key: Hashable) -> Any:
            with _LOCK:
                recent = vars(self).setdefault(f"_recent_{method.__name__}", OrderedDict())
                is_mine = key not in recent
                future = recent.setdefault(key, Future())
                recent.move_to_end(key)
                if len(recent) > count:
                    recent.popitem(last=False)
            if is_mine:
                try:
                    future.set_result(method(self, *key))
                except BaseException as error:
                    future.set_exception(error)
                    with _LOCK:
                        recent.pop(key, None)
            return future.result()

        return recall

    return decorate
