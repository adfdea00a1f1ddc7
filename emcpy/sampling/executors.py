"""Tasks on a user's executor, which may be threads, processes or a Dask cluster."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack, contextmanager
from functools import cached_property
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

import cloudpickle
from threadpoolctl import threadpool_limits

from emcpy.errors import EmcpyError

_KEPT_BY_A_WORKER = 2

_lent: WeakValueDictionary[str, Any] = WeakValueDictionary()  # by fits in this very process
_received: dict[str, Any] = {}
_receiving, _limiting = Lock(), Lock()
_blas_limit, _blas_users = ExitStack(), 0


class _NotHere:
    """A worker's answer when it has yet to be sent the shared object."""


class Remote:
    """Runs tasks that share one costly object, which each worker is sent and rebuilds only once."""

    def __init__(self, executor: Any, shared: Any) -> None:
        self._executor, self._shared = as_executor(executor), shared
        self._token = secrets.token_hex(16)
        _lent[self._token] = shared

    @cached_property
    def _pickled(self) -> bytes:
        # Unlike a process pool's pickle, this carries a custom model's lambdas.
        return cloudpickle.dumps(self._shared)

    def each(
        self, task: Callable[[Any, Any], Any], items: Sequence[Any]
    ) -> Iterator[tuple[int, Any]]:
        """The position and result of each `task(shared, item)`, as they finish."""
        pending: dict[Future[Any], int] = {}

        def submit(i: int, pickled: bytes | None) -> None:
            pending[self._executor.submit(emcpy_task, self._token, pickled, task, items[i])] = i

        try:
            for i in range(len(items)):
                submit(i, None)
            while pending:
                for future in wait(pending, return_when=FIRST_COMPLETED).done:
                    i, result = pending.pop(future), future.result()
                    if isinstance(result, _NotHere):
                        submit(i, self._pickled)
                    else:
                        yield i, result
        except BrokenExecutor as error:
            error.add_note(
                "A pool cannot replace a worker that has died. With `checkpoint=`, the same call "
                "on a new pool carries on. A script that starts processes needs "
                '`if __name__ == "__main__":` around its work.'
            )
            raise
        finally:
            for future in pending:
                future.cancel()


def as_executor(executor: Any) -> Executor:
    """A `concurrent.futures` executor as it is, or a Dask client's."""
    if hasattr(executor, "get_executor"):
        return executor.get_executor(pure=False)
    if isinstance(executor, type) or not hasattr(executor, "submit"):
        raise EmcpyError(
            "`executor` must be a concurrent.futures executor, such as ProcessPoolExecutor(), or a "
            f"Dask client, such as Client(cluster), not {executor!r}."
        )
    return executor


def emcpy_task(
    token: str, pickled: bytes | None, task: Callable[[Any, Any], Any], item: Any
) -> Any:
    """What a worker runs, under the name that Dask's logs and dashboard show."""
    with one_blas_thread():
        with _receiving:
            shared = _lent.get(token, _received.pop(token, None))
            if shared is None and pickled is None:
                return _NotHere()
            if token not in _lent:
                _received[token] = shared = cloudpickle.loads(pickled) if shared is None else shared
            for old in list(_received)[:-_KEPT_BY_A_WORKER]:
                del _received[old]
        return task(shared, item)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last thread to leave is the one to lift it."""
    global _blas_users
    with _limiting:
        if not _blas_users:
            _blas_limit.enter_context(threadpool_limits(1))
        _blas_users += 1
    try:
        yield
    finally:
        with _limiting:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()
