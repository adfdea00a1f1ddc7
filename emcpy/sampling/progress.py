"""What a user sees while a fit runs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event


class Progress:
    """Counts sweeps, and shows nothing."""

    def begin(self, phase: str, sweeps: int) -> None:
        pass

    def advance(self, sweeps: int) -> None:
        pass


class _Bar(Progress):
    def __init__(self, display: Any) -> None:
        self._display = display
        self._task = display.add_task("Starting", total=None)

    def begin(self, phase: str, sweeps: int) -> None:
        self._display.reset(self._task, description=phase, total=sweeps)

    def advance(self, sweeps: int) -> None:
        self._display.advance(self._task, sweeps)


class _CompilationNotice(event.Listener):
    shown = False

    def on_start(self, event: Any) -> None:
        if not self.shown:
            _CompilationNotice.shown = True
            print("Compiling for this machine. It takes up to a minute, once.", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


@contextmanager
def show_progress(shown: bool) -> Iterator[Progress]:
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
        refresh_per_second=4,
        disable=not (console.is_terminal or console.is_jupyter),
    )
    with event.install_listener("numba:compile", _CompilationNotice()), display:
        yield _Bar(display)
