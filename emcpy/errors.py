"""The package's errors and warnings, and the phrases that their messages share."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class EmcpyError(ValueError):
    """Input that emcpy cannot use. The message names the cause."""


class DesignError(EmcpyError):
    """A formula, expression, contrast, prior or other part of a model is wrong."""


class DataError(EmcpyError):
    """The trials cannot be read, or would give a wrong fit."""


class EmcpyWarning(UserWarning):
    """Something that is allowed, but probably not what was meant."""


class ConvergenceWarning(EmcpyWarning):
    """The chains do not agree yet, so their draws should not be reported."""


def warn(message: str, category: type[EmcpyWarning] = EmcpyWarning) -> None:
    """Warn, pointing at the user's line."""
    warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parent),))


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Quote the first few items, and count the rest."""
    quoted = [repr(str(item)) for item in items]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def suggestion(name: object, valid: Iterable[object]) -> str:
    """A sentence that offers the nearest valid name, or else lists them."""
    names = [str(item) for item in valid]
    by_folded = {item.casefold(): item for item in names}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listing(names)}." if names else "There are none to choose from."
