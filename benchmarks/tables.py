"""Markdown output."""

from collections.abc import Iterable, Sequence
from statistics import median


def number(value: float) -> str:
    """Three significant digits, or a whole number if that is longer."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def spread(values: Iterable[float]) -> str:
    """The median over seeds, with the range."""
    ordered = sorted(values)
    middle = number(median(ordered))
    return f"{middle} ({number(ordered[0])}–{number(ordered[-1])})" if ordered[1:] else middle


def print_table(title: str, note: str, rows: Sequence[dict[str, str]]) -> None:
    """Print rows under a heading. A cell that a row lacks is left blank."""
    header = list(dict.fromkeys(name for row in rows for name in row))
    body = [[row.get(name, "") for name in header] for row in rows]
    lines = [f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *body]]
    print(f"\n## {title}\n\n{note}\n", *lines, sep="\n", flush=True)
