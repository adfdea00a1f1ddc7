"""Labels: how they are written, measured and broken into lines."""

import re
from collections.abc import Sequence
from typing import Any

from emcpy.expressions import label

# The width of an average character, in inches.
_CHARACTER = 0.068


def text_width(labels: Sequence[str]) -> float:
    """Inches that the longest line takes."""
    return _CHARACTER * max(len(line) for text in labels for line in text.split("\n"))


def wrap(text: str, inches: float) -> str:
    """Break a text into lines: after commas if that is enough, and else between words."""
    width = max(int(inches / _CHARACTER), 4)
    lines = text.split("\n")
    for piece in (r".+?(?:, |$)", r".+?(?:[ _]|$)", "."):
        lines = [part for line in lines for part in _packed(re.findall(piece, line), width)]
    return "\n".join(lines)


def _packed(pieces: list[str], width: int) -> list[str]:
    lines = pieces[:1] or [""]
    for piece in pieces[1:]:
        fits = len(lines[-1] + piece.rstrip()) <= width
        lines[-1:] = [lines[-1] + piece] if fits else [lines[-1], piece]
    return [line.rstrip() for line in lines]


def number(value: float, form: str = ".3g") -> str:
    return f"{value:z{form}}".replace("-", "−")


def row_label(name: Any) -> str:
    return ", ".join(map(label, name)) if isinstance(name, tuple) else label(name)
