"""Where chains run: on this machine's threads, or on an executor."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from emcpy.errors import EmcpyError
from emcpy.sampling.chain import Tick
from emcpy.sampling.posterior import Posterior

#: Runs `job(posterior, item, tick)` for each item. The last argument is the sweeps per item.
type ChainMap = Callable[[Callable[..., Any], Sequence[Any], int], list[Any]]

# With fewer trials than this, handing a share of a step to another thread takes longer than it.
_TRIALS_PER_SHARE = 15_000


class _Stopped(Exception):
    pass


def available_cores() -> int:
    """The cores that this process may use, which a cluster's scheduler may have limited."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def as_executor(executor: Any) -> Executor:
    """A `concurrent.futures` executor as it is, or a Dask client's."""
    if hasattr(executor, "get_executor"):
        return executor.get_executor(pure=False)
    if not hasattr(executor, "submit"):
        raise EmcpyError(
            f"`executor` must be a concurrent.futures executor or a Dask client, not {executor!r}."
        )
    return executor


def run_all(executor: Any, calls: Sequence[Callable[[], Any]]) -> Iterator[Any]:
    """Each call's result in order: from the executor, or from here if there is none."""
    if executor is None:
        yield from (call() for call in calls)
        return
    pool = as_executor(executor)
    futures = [pool.submit(_without_blas_threads, call) for call in calls]
    try:
        yield from (future.result() for future in futures)
    finally:
        for future in futures:
            future.cancel()


def _without_blas_threads(call: Callable[[], Any]) -> Any:
    with threadpool_limits(1):
        return call()


def _do_nothing() -> None:
    pass


@contextmanager
def chain_workers(
    posterior: Posterior,
    n_chains: int,
    cores: int | None,
    executor: Any,
    advance: Callable[[int], None],
) -> Iterator[ChainMap]:
    """A way to run a job on every chain. `advance` is told of the sweeps done."""
    if executor is not None:

        def remotely(job: Callable[..., Any], items: Sequence[Any], sweeps: int) -> list[Any]:
            results = list(
                run_all(executor, [partial(job, posterior, item, _do_nothing) for item in items])
            )
            advance(sweeps * len(items))
            return results

        yield remotely
        return

    cores, stop = cores or available_cores(), threading.Event()
    trials = posterior.likelihood.trials
    n_shares = min(cores // n_chains, len(trials.rt) // _TRIALS_PER_SHARE, len(trials.subjects))

    def tick() -> None:
        if stop.is_set():
            raise _Stopped
        advance(1)

    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        if n_shares > 1:
            helpers = stack.enter_context(ThreadPoolExecutor(n_chains * (n_shares - 1)))
            posterior = posterior.sharing_work(helpers, n_shares)
        pool = stack.enter_context(ThreadPoolExecutor(min(cores, n_chains)))
        stack.callback(stop.set)
        yield lambda job, items, sweeps: list(
            pool.map(lambda item: job(posterior, item, tick), items)
        )
