"""Running trainings side by side, with a progress bar, and stopping them all on Ctrl-C.

They are threads, so that they share the corpus. Each has its own random numbers and one BLAS
thread, so the result does not depend on how many run at once.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Event
from typing import Any, TypeVar

from joblib import cpu_count, effective_n_jobs
from threadpoolctl import threadpool_limits

from edgecombo.report.terminal import progress

TICKS = 100
Result = TypeVar("Result")
# A task passes its shards through this, which is how it reports progress and is stopped.
# A spare core makes the next shard meanwhile, so shards need random numbers of their own.
Watch = Callable[[Iterable[Any]], Iterator[Any]]


def run_tasks(
    description: str, tasks: Sequence[Callable[[Watch], Result]], jobs: int
) -> list[Result]:
    """Each task's result, in order."""
    stop = Event()
    cores = effective_n_jobs(jobs)
    # Given the whole machine, three tasks end sooner sharing two cores than queueing for them.
    threads = 2 * cores if cores >= cpu_count() else cores
    with progress(description, TICKS * len(tasks)) as advance, threadpool_limits(1):

        def watch(shards: Iterable[Any]) -> Iterator[Any]:
            for shard in _one_ahead(shards) if len(tasks) < cores else shards:
                if stop.is_set():
                    raise CancelledError
                yield shard
                for _ in range(int(shard.start * TICKS), int(shard.end * TICKS)):
                    advance()

        def run(task: Callable[[Watch], Result]) -> Result:
            # OpenMP's limit, which PyTorch follows, holds only for the thread that sets it.
            with threadpool_limits(1, "openmp"):
                return task(watch)

        with ThreadPoolExecutor(threads) as pool:
            try:
                return list(pool.map(run, tasks))
            finally:
                stop.set()


def _one_ahead(shards: Iterable[Any]) -> Iterator[Any]:
    source = iter(shards)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, source, None)
        while (shard := coming.result()) is not None:
            coming = pool.submit(next, source, None)
            yield shard
