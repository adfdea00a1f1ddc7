"""The package's Numba settings, and a disk cache that notices changes in imported code."""

import hashlib
import re
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.ccallback import CFunc

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^(?:from|import) emcpy\.([\w.]+)", re.MULTILINE)

# Division by zero gives inf rather than an exception, which would stop vectorisation.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "nogil": True, "fastmath": {"contract"}}
_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and keep it on disk."""
    dispatcher = numba.njit(function, cache=True, no_cfunc_wrapper=True, **OPTIONS)
    stamp_cache(dispatcher, function)
    return cast(F, dispatcher)


def internal[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only compiled code calls. It may not allocate arrays."""
    return cast(F, numba.njit(function, _nrt=False, **_INTERNAL, **OPTIONS))


def inline[F: Callable[..., Any]](function: F) -> F:
    """As `internal`, for a small function that is merged into its callers."""
    return cast(F, numba.njit(function, _nrt=False, forceinline=True, **_INTERNAL, **OPTIONS))


class Callback:
    """A decorator for a C function of `arguments`, compiled or read from disk on first use."""

    arguments: tuple[Any, ...]

    def __init__(self, function: Callable[..., None], cache: bool = True) -> None:
        self._callback = CFunc(function, (self.arguments, numba.void), {}, OPTIONS)
        if cache:
            self._callback.enable_caching()
            stamp_cache(self._callback, function)

    @cached_property
    def address(self) -> int:
        self._callback.compile()
        return self._callback.address


def stamp_cache(owner: Any, function: Callable[..., Any]) -> None:
    """Tie a cache entry to every module that its machine code may include.

    Numba looks only at the function's own file, so after an upgrade it would run stale callees.
    """
    owner._cache._cache_file._source_stamp = _digest(Path(function.__code__.co_filename))


@cache
def _digest(source: Path) -> str:
    text = source.read_bytes()
    modules = [_PACKAGE / f"{name.decode().replace('.', '/')}.py" for name in _IMPORT.findall(text)]
    imported = "".join(_digest(module) for module in modules if module.exists())
    return hashlib.sha256(text + imported.encode()).hexdigest()
