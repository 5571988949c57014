"""Run batches on threads or on a dask cluster, a few at a time, and hand them back in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from dask.system import CPU_COUNT

from oceanfront_xr.errors import InputError
from oceanfront_xr.operations.runs.work import Batch, Job, Outcome, lost, process
from oceanfront_xr.operations.sources.download import redacted, without_secrets

Workers = Callable[[Job, Iterable[Batch]], Iterator[Outcome]]
# Detection has threads of its own; these let reading, detecting and writing overlap.
_THREADS = min(CPU_COUNT, 4)


@contextmanager
def workers(scheduler: Any) -> Iterator[Workers]:
    """Threads for None; else a ``Client``, a cluster, or a scheduler's address."""
    with ExitStack() as stack:
        if scheduler is None:
            pool = ThreadPoolExecutor(_THREADS, "oceanfront-batch")
            # Only an interrupt leaves without waiting for the batches in hand.
            stack.push(
                lambda _, error, __: pool.shutdown(
                    isinstance(error, Exception | None), cancel_futures=True
                )
            )
            yield partial(_on_threads, pool)
            return
        from distributed import Client
        from distributed.comm import resolve_address

        if not isinstance(scheduler, Client):
            try:
                # A Client that is given a malformed address hangs as it is cleared away.
                if isinstance(scheduler, str):
                    resolve_address(scheduler)
                scheduler = stack.enter_context(Client(scheduler, set_as_default=False))
            except (OSError, ValueError) as error:
                address = str(scheduler) if "://" in str(scheduler) else f"tcp://{scheduler}"
                raise InputError(
                    f"No dask scheduler answers at {redacted(address)} "
                    f"({without_secrets(str(error), address)}). Give an address such as "
                    "tcp://host:8786."
                ) from None
        yield partial(_on_cluster, scheduler)


def _on_threads(pool: ThreadPoolExecutor, job: Job, batches: Iterable[Batch]) -> Iterator[Outcome]:
    for _, future in _ahead(partial(pool.submit, partial(process, job)), batches, lambda: _THREADS):
        yield future.result()


def _on_cluster(client: Any, job: Job, batches: Iterable[Batch]) -> Iterator[Outcome]:
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError

    def threads() -> int:
        return int(sum(client.nthreads().values()))

    # A task, and not scattered data, so that it outlives the worker that holds it.
    shared = client.submit(_itself, job, pure=False)
    submit = partial(client.submit, process, shared, pure=False)
    try:
        for batch, future in _ahead(submit, batches, threads):
            try:
                yield future.result()
            except KilledWorker:
                yield lost(batch, "Every worker that took this day died. Give them more memory.")
    except FutureCancelledError:
        raise OSError("The dask scheduler is gone. The days stored so far are safe.") from None


def _itself(job: Job) -> Job:
    return job


def _ahead(
    submit: Callable[[Batch], Any], batches: Iterable[Batch], room: Callable[[], int]
) -> Iterator[tuple[Batch, Any]]:
    """Keep every worker busy, but no more in memory than that needs."""
    waiting: deque[tuple[Batch, Any]] = deque()
    for batch in batches:
        waiting.append((batch, submit(batch)))
        while len(waiting) > room():
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()
