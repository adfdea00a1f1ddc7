"""One description of a result, shown as text in a terminal and as HTML in a notebook."""

import html
import math
import textwrap
from dataclasses import dataclass, field

import pandas as pd

_WIDTH = 96


@dataclass
class Printout:
    title: str
    rows: dict[str, str]
    notes: list[str] = field(default_factory=list)
    table: pd.DataFrame | None = None

    def as_text(self) -> str:
        width = max(map(len, self.rows))
        lines = [self.title]
        lines += [_wrapped(f"  {name:<{width}}  ", text) for name, text in self.rows.items()]
        lines += [_wrapped("  ", line) for note in self.notes for line in note.splitlines()]
        if self.table is not None:
            lines += ["", self.table.to_string()]
        return "\n".join(lines)

    def as_html(self) -> str:
        left = 'style="text-align: left"'
        rows = "".join(
            f"<tr><th {left}>{html.escape(name)}</th><td {left}>{html.escape(text)}</td></tr>"
            for name, text in self.rows.items()
        )
        notes = "".join(
            f'<p style="white-space: pre-wrap">{html.escape(note)}</p>' for note in self.notes
        )
        table = "" if self.table is None else self.table.to_html()
        return (
            f"<p><strong>{html.escape(self.title)}</strong></p><table>{rows}</table>{notes}{table}"
        )


class Printable:
    def _printout(self) -> Printout:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._printout().as_text()

    def _repr_html_(self) -> str:
        return self._printout().as_html()


def _wrapped(start: str, text: str) -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_on_hyphens=False,
    )


def rounded(value: float, spread: float) -> str:
    """A value to the second significant digit of its spread."""
    if not spread > 1e-12 * abs(value):
        return f"{value:.6g}"
    return f"{value:.{max(1 - math.floor(math.log10(spread)), 0)}f}"


def probability(p: float, n_draws: int) -> str:
    """A share of draws. None of them does not mean never."""
    digits = 3 if n_draws >= 1000 else 2
    least = 10.0**-digits if n_draws >= 100 else 1 / n_draws
    if p < least or p > 1 - least:
        return f"< {least:.{digits}f}" if p < least else f"> {1 - least:.{digits}f}"
    return f"{p:.{digits}f}"


def from_log(log_value: float, log_error: float) -> str:
    """A positive number of any size, with no more digits than its error allows."""
    digits = 3 if log_error < 0.01 else 2
    if abs(log_value) < math.log(1e4):
        return f"{float(f'{math.exp(log_value):.{digits}g}'):,g}"
    exponent = math.floor(log_value / math.log(10))
    mantissa, extra = f"{math.exp(log_value - exponent * math.log(10)):.1e}".split("e")
    return f"{mantissa}e{exponent + int(extra):+03d}"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"
