"""What a user sees while a fit runs."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from numba.core import event

# A custom model is compiled in every process, along with the arithmetic that it uses.
_COMPILED_ALWAYS = ("emcpy.models.custom", "emcpy.numerics", "emcpy.graph.operations")


class Progress:
    """Counts sweeps, and shows nothing."""

    def begin(self, phase: str, sweeps: int | None) -> None:
        pass

    def advance(self, sweeps: int) -> None:
        pass


class _Bar(Progress):
    def __init__(self, display: Any, title: str) -> None:
        self._display, self._title = display, title
        self._task = display.add_task(f"{title}Starting", total=None)

    def begin(self, phase: str, sweeps: int | None) -> None:
        if sweeps != 0:
            self._display.remove_task(self._task)
            self._task = self._display.add_task(self._title + phase, total=sweeps)

    def advance(self, sweeps: int) -> None:
        self._display.advance(self._task, sweeps)


class _CompilationNotice(event.Listener):
    shown = False

    def on_start(self, event: Any) -> None:
        module = event.data["dispatcher"].py_func.__module__ or ""
        if (
            not self.shown
            and module.startswith("emcpy.")
            and not module.startswith(_COMPILED_ALWAYS)
        ):
            _CompilationNotice.shown = True
            message = "Compiling for this machine. It takes up to a minute, once."
            print(message, file=sys.stderr, flush=True)

    def on_end(self, event: Any) -> None:
        pass


def announce_compilation(shown: bool) -> AbstractContextManager[Any]:
    """Within this, say so if code has to be compiled that later processes will find on disk."""
    return event.install_listener("numba:compile", _CompilationNotice()) if shown else nullcontext()


@contextmanager
def show_progress(shown: bool, title: str = "") -> Iterator[Progress]:
    if not shown:
        yield Progress()
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    display = progress.Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not (console.is_terminal or console.is_jupyter),
    )
    with display:
        yield _Bar(display, title)
