"""Turn a column's text into labels, numbers or booleans."""

import re
import unicodedata
from collections.abc import Collection

import pandas as pd

from emcpy.errors import DataError

MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "None", "null", "NULL", "undefined")

_NUMBER = r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[iI]nf(inity)?)"
_ZERO_PADDED = r"0\d+"
_COMMA_DECIMAL = r"[+-]?\d*,\d+([eE][+-]?\d+)?"
_COMMA_THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}"
_SPACES = " \u00a0\u202f'"
_GROUP_MARKS = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}
_GROUPED = {mark: rf"[+-]?[1-9]\d{{0,2}}({group}\d{{3}})+" for mark, group in _GROUP_MARKS.items()}


def tidy(text: str) -> str:
    """Text without stray spaces, and with one spelling of each accent."""
    return unicodedata.normalize("NFC", text).replace("\0", "").strip()


def fold(text: str) -> str:
    """The form in which column names are compared."""
    return tidy(text).casefold()


def is_text(column: pd.Series) -> bool:
    """Whether a column holds plain strings."""
    return isinstance(column.dtype, pd.StringDtype)


def clean(column: pd.Series, missing: Collection[str]) -> pd.Series:
    """Tidy a column's text, and blank the cells that spell a missing value."""
    if isinstance(column.dtype, pd.CategoricalDtype) and is_text(column.cat.categories):
        # A factor's levels were declared, so one called "None" is a level.
        levels = column.cat.categories.map(tidy).unique().drop("", errors="ignore")
        text = clean(column.astype("str"), ())
        return text.astype(pd.CategoricalDtype(levels, column.cat.ordered))
    if not is_text(column):
        return column
    # Most cells repeat, so each spelling is tidied once.
    codes, spellings = column.factorize()
    tidied = (tidy(text) for text in spellings.tolist())
    values = pd.array([text if text and text not in missing else None for text in tidied], "str")
    return pd.Series(values.take(codes, allow_fill=True), column.index, name=column.name)


def number_style(rows: pd.DataFrame, rt: str, separator: str | None) -> tuple[str | None, bool]:
    """The decimal mark, and whether thousands are grouped, as far as the numbers prove them."""
    for mark, grouped in _GROUPED.items():
        if rows[rt].str.fullmatch(rf"{grouped}[{mark}]\d+").any():
            return mark, True
    if rows[rt].str.contains(r"\.\d").any():
        return ".", False
    for name in [rt] if separator == "," else rows:
        commas = rows[name][rows[name].str.fullmatch(_COMMA_DECIMAL)]
        if not commas.str.fullmatch(_COMMA_THOUSANDS).all():
            return ",", False
    return None, False


def plain_numbers(column: pd.Series, decimal: str | None, grouped: bool) -> pd.Series:
    """Respell a column of numbers with a decimal point and no grouping. Leave other text alone."""
    text = column.str.replace("−", "-", regex=False)
    if decimal and grouped:
        ungrouped = text.str.replace(_GROUP_MARKS[decimal], "", regex=True)
        text = text.mask(text.str.fullmatch(rf"{_GROUPED[decimal]}([{decimal}]\d+)?"), ungrouped)
    if decimal == ",":
        text = text.str.replace(",", ".", regex=False)
    if text.equals(column):
        return column
    numeric = text.str.fullmatch(_NUMBER)
    return text.where(numeric, column) if numeric.sum() * 2 >= column.count() else column


def stray_text(column: pd.Series) -> pd.Series:
    """The cells of a text column that are neither numbers nor missing."""
    return column[column.notna() & ~column.str.fullmatch(_NUMBER)]


def response_times(column: pd.Series, name: str) -> pd.Series:
    """Response times as floats, or an error that points at the first that is not a number."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    text = column.astype("str")
    stray = stray_text(text)
    if len(stray):
        row, cell = stray.index[0], stray.iloc[0]
        fix = "Correct it, leave the row out with where=, or list the text in missing=."
        if re.fullmatch(r"[\d.,'\s]*\d[\d.,'\s]*", cell):
            fix = "Say which mark is the decimal one, with decimal=',' or decimal='.'."
        raise DataError(f"Row {row} has {cell!r} for {name!r}, which is not a plain number. {fix}")
    return text.astype(float)


def refuse_grouped_milliseconds(column: pd.Series) -> None:
    """Stop where every point could group thousands, as in 1.234 for 1234 ms."""
    pointed = column[column.str.contains(".", regex=False)]
    if len(pointed) and pointed.str.fullmatch(r"[1-9]\d?\.\d{3}").all():
        raise DataError(
            f"Row {pointed.index[0]} has {pointed.iloc[0]!r} ms, where the point may group "
            "thousands. If so, pass decimal=','. If not, check rt_unit, or pass decimal='.'."
        )


def infer_type(column: pd.Series) -> pd.Series:
    """Numbers or booleans if every cell is one. Codes such as 007 stay text."""
    if not is_text(column):
        return column
    values = pd.Series(column.dropna().unique())
    if values.empty:
        return column
    if values.str.lower().isin(["true", "false"]).all():
        truth = column.str.lower().eq("true")
        return truth.astype("boolean").mask(column.isna()) if column.hasnans else truth
    if not values.str.fullmatch(_NUMBER).all() or values.str.fullmatch(_ZERO_PADDED).any():
        return column
    if values.str.fullmatch(r"[+-]?\d+").all():
        if values.str.len().max() > 15:  # An identifier, whose digits a float would lose.
            return column
        if not column.hasnans:
            return column.astype(float).astype("int64")
    return column.astype(float)


def as_labels(column: pd.Series) -> pd.Series:
    """A factor with text levels: a factor's own order, or else counting order (s2 before s10)."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories().cat.rename_categories(str)
    text = whole_numbers(column).astype("str")
    return text.astype(pd.CategoricalDtype(sorted(text.dropna().unique(), key=_counting_order)))


def whole_numbers(column: pd.Series) -> pd.Series:
    """Floats that are all whole as integers, so that a code reads 1 and not 1.0."""
    if not pd.api.types.is_float_dtype(column) or not column.dropna().mod(1).eq(0).all():
        return column
    return column.astype("Int64" if column.hasnans else "int64")


def _counting_order(label: str) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", label.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], label
