"""Who does the work that the writer hands out. ``runs.workers`` has threads and clusters."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

Item = TypeVar("Item")


class Workers:
    """These do each task at once, in the caller's thread."""

    def room(self) -> int:
        """How many tasks to begin ahead of the one that is waited for."""
        return 0

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A future of the call. An earlier future among the arguments stands for its value."""
        future: Future[Any] = Future()
        future.set_result(called(function, *arguments))
        return future

    def share(self, value: Any) -> Any:
        """An argument for many tasks, which travels to each worker once."""
        return value

    def with_store(self, work: Callable[["Workers"], None]) -> None:
        """Call ``work`` with workers that can read the store's files.

        It is called again if the first cannot, so it must go on from wherever it stopped.
        """
        work(self)

    def map(self, function: Callable[..., Any], shared: Any, items: Iterable[Any]) -> Iterator[Any]:
        """``function(shared, item)`` for each item, in order."""
        shared = self.share(shared)
        futures = self.ahead(self.submit(function, shared, item) for item in items)
        return (future.result() for future in futures)

    def ahead(self, tasks: Iterable[Item]) -> Iterator[Item]:
        """Draw on tasks early enough to keep every worker busy, but no earlier."""
        waiting: deque[Item] = deque()
        for task in tasks:
            waiting.append(task)
            while len(waiting) > self.room():
                yield waiting.popleft()
        while waiting:
            yield waiting.popleft()


def called(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*(each.result() if isinstance(each, Future) else each for each in arguments))


IN_TURN = Workers()
