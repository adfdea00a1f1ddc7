"""Find files, and open each as a table whose index is the row number a spreadsheet would show."""

import csv
import glob
import io
import os
import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from emcpy.data.cells import fold, tidy
from emcpy.errors import DataError, listing, suggestion

type Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_EXCEL = {".xlsx", ".xlsm", ".xls", ".ods"}
_R = {".rdata", ".rda", ".rds"}
_PARQUET = {".parquet", ".pq"}
_SEPARATORS = ",;\t| "
_HEADER_SEARCH_ROWS = 200


@dataclass(frozen=True)
class Table:
    """One file's rows.

    Attributes:
        rows: The cells, as text unless `typed`.
        typed: Whether the format stores each column's type.
        separator: The field separator of a text file.
    """

    rows: pd.DataFrame
    typed: bool
    separator: str | None = None


def find_files(paths: Paths) -> list[Path]:
    """Expand a path, a glob or a list of either."""
    files: list[Path] = []
    for item in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if not isinstance(item, str | os.PathLike):
            raise DataError(f"Expected a file's path, but got {item!r}.")
        path = Path(item).expanduser()
        if path.is_dir():
            raise DataError(f"{path} is a folder. Name its files, as in {str(path / '*.csv')!r}.")
        found = [str(path)] if path.exists() else sorted(glob.glob(str(path), recursive=True))
        if not found:
            raise DataError(f"No file matches {str(path)!r} (working in {Path.cwd()}).")
        files += map(Path, found)
    if not files:
        raise DataError("The list of files is empty.")
    resolved = pd.Index([file.resolve() for file in files])
    if resolved.has_duplicates:
        repeats = listing(resolved[resolved.duplicated()])
        raise DataError(f"These files are given twice, which would double their trials: {repeats}.")
    return files


def subject_names(files: Sequence[Path]) -> list[str]:
    """Name each file's subject: its BIDS `sub-` label, its stem, or its path if stems repeat."""
    stems = [file.stem for file in files]
    labels = [re.match(r"sub-[A-Za-z0-9]+(?=_(ses|task)-)", stem) for stem in stems]
    if all(labels):
        return [label[0] for label in labels if label]
    if len(set(stems)) == len(stems):
        return stems
    return [name.removesuffix(f.suffix) for name, f in zip(short_names(files), files, strict=True)]


def short_names(files: Sequence[Path]) -> list[str]:
    """Each file's path from the folder that holds them all."""
    root = os.path.commonpath([file.absolute().parent for file in files])
    return [file.absolute().relative_to(root).as_posix() for file in files]


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """The column with this name, in any letter case unless one matches exactly."""
    alike = [column for column in columns if fold(column) == fold(name)]
    matches = [column for column in alike if column == name] or alike
    if len(matches) > 1:
        raise DataError(f"Several columns could be {name!r}: {listing(matches)}. Rename one.")
    return matches[0] if matches else None


def require_column(name: str, rows: pd.DataFrame, advice: str = "") -> str:
    """As `find_column`, with an error that offers the nearest name."""
    column = find_column(name, rows.columns)
    if column is None:
        raise DataError(f"There is no column {name!r}. {suggestion(name, rows.columns)}{advice}")
    return column


def open_table(path: Path, needed: Sequence[str], table: str | None, encoding: str) -> Table:
    """Read a file. The `needed` column names mark its header row, sheet or R object."""
    if not path.stat().st_size:
        raise DataError("The file is empty.")
    suffix = path.suffix.lower()
    if suffix not in _EXCEL | _R | _PARQUET:
        return _open_text(path, needed, encoding)
    try:
        if suffix in _EXCEL:
            tables = pd.read_excel(path, sheet_name=None, header=None, dtype=str, na_filter=False)
        else:
            tables = read_r(path) if suffix in _R else {path.stem: pd.read_parquet(path)}
    # Each parser has its own family of errors for a damaged or misnamed file.
    except Exception as error:
        advice = " In R, save the data frame alone, with saveRDS()." if suffix in _R else ""
        raise DataError(f"It cannot be opened as a {suffix} file: {error!r}.{advice}") from error
    if suffix in _EXCEL:
        sheets = {name: _sheet_rows(grid, needed) for name, grid in tables.items() if len(grid)}
        return Table(_choose(sheets, needed, table), typed=False)
    rows = _choose(tables, needed, table)
    rows = rows.reset_index(drop=not any(rows.index.names))
    rows.index += 1
    return Table(rows.rename(columns=lambda name: tidy(str(name))), typed=True)


def read_r(path: Path) -> dict[str, pd.DataFrame]:
    """The data frames in an `.RData` or `.rds` file, by name."""
    import rdata

    with warnings.catch_warnings():
        # A tibble or data.table falls back to being the data frame that it also is.
        warnings.filterwarnings("ignore", "Missing constructor for R class")
        single = path.suffix.lower() == ".rds"
        objects = {path.stem: rdata.read_rds(path)} if single else rdata.read_rda(path)
    return {
        str(name): value.rename(columns=str)
        for name, value in objects.items()
        if isinstance(value, pd.DataFrame)
    }


def _choose(
    tables: dict[str, pd.DataFrame], needed: Sequence[str], name: str | None
) -> pd.DataFrame:
    if not tables:
        raise DataError("It holds no table or data frame.")
    if name is not None:
        if name not in tables:
            raise DataError(f"It has no table {name!r}. {suggestion(name, tables)}")
        return tables[name]
    fitting = [key for key, rows in tables.items() if _count(needed, rows.columns) == len(needed)]
    if len(fitting) > 1:
        raise DataError(f"Several tables hold trials: {listing(fitting)}. Choose with table=.")
    return max(tables.values(), key=lambda rows: _count(needed, rows.columns))


def _count(needed: Sequence[str], cells: Iterable[object]) -> int:
    present = {fold(str(cell)) for cell in cells}
    return sum(fold(name) in present for name in needed)


def _header_score(needed: Sequence[str], cells: Sequence[str]) -> tuple[int, int]:
    """Rank a row as the header. Width only decides which names an error message offers."""
    count = _count(needed, cells)
    return count, 0 if count == len(needed) else sum(bool(cell.strip()) for cell in cells)


def _sheet_rows(grid: pd.DataFrame, needed: Sequence[str]) -> pd.DataFrame:
    # pandas reads a spreadsheet's error cell, such as #DIV/0!, as missing.
    grid = grid.fillna("")
    scores = [_header_score(needed, row) for row in grid[:_HEADER_SEARCH_ROWS].to_numpy().tolist()]
    return _below_header(grid[scores.index(max(scores)) :])


def _open_text(path: Path, needed: Sequence[str], encoding: str) -> Table:
    try:
        text = path.read_text(encoding=encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise DataError(
            f"It is not {encoding} text. Save it as 'CSV UTF-8', or give its encoding, as in "
            "encoding='cp1252' or encoding='utf-16'."
        ) from error
    if not text.strip():
        raise DataError("The file holds only blank lines.")
    try:
        line, separator, width = _find_header(text, needed)
        grid = pd.read_csv(
            # A title is blanked, since a stray quote in it would swallow the rows below.
            io.StringIO("\n" * line + text.split("\n", line)[-1]),
            skiprows=line,
            sep=separator,
            names=range(width + 1),  # Leaves room for a separator at the end of each row.
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise DataError(f"Its rows do not form a table: {str(error).strip()}") from error
    grid.index += line
    overflow = grid.pop(width).str.strip().ne("")
    if overflow.any():
        raise DataError(
            f"Row {overflow.idxmax() + 1} has more fields than the header. Look for a "
            f"{separator!r} inside an unquoted value, or a column with no name."
        )
    return Table(_below_header(grid), typed=False, separator=separator)


def _find_header(text: str, needed: Sequence[str]) -> tuple[int, str, int]:
    """The header's line, the separator that splits it into the needed names, and its width."""
    candidates = [
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for number, line in enumerate(islice(io.StringIO(text), _HEADER_SEARCH_ROWS))
        for separator in _SEPARATORS
    ]
    # Spaces split titles and sentences too, so they count only if they give every name.
    number, separator, cells = max(
        (c for c in candidates if c[1] != " " or _count(needed, c[2]) == len(needed)),
        key=lambda candidate: _header_score(needed, candidate[2]),
    )
    return number, separator, len(cells)


def _below_header(grid: pd.DataFrame) -> pd.DataFrame:
    """Name the columns by the first row, and number the rest from the top of the file."""
    names = [tidy(cell) or f"column_{i}" for i, cell in enumerate(grid.iloc[0], start=1)]
    rows = grid[1:].set_axis(names, axis=1)
    rows.index += 1
    return rows
