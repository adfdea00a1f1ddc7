"""Stack several files' trials into one typed table."""

import pandas as pd

from emcpy.data import cells
from emcpy.data.files import Table
from emcpy.data.rows import Report
from emcpy.errors import DataError


def join(parts: dict[str, Table], report: Report) -> pd.DataFrame:
    """Stack the files, and only then type their columns, so that all files agree."""
    frames: dict[str, pd.DataFrame] = {}
    spellings: dict[str, str] = {}
    for file, part in parts.items():
        known = {name: spellings.get(name.casefold(), name) for name in part.rows}
        frames[file] = part.rows.rename(
            columns={old: new for old, new in known.items() if new not in part.rows}
        )
        spellings = {name.casefold(): name for name in frames[file]} | spellings
    trials = pd.concat(_share_levels(frames))
    if not trials["R"].notna().any():
        reasons = " ".join(report.lines())
        raise DataError(f"No row has a response. Check response= and where=. {reasons}".strip())
    trials = trials.loc[:, trials.notna().any() | (trials.columns == "rt")]
    others = trials.columns.drop(["subjects", "R", "rt"])
    if not all(part.typed for part in parts.values()):
        for name in ["R", *others]:
            trials[name] = cells.infer_type(trials[name])
        _note_stray_text(trials[others], report)
    trials["subjects"] = cells.as_labels(trials["subjects"])
    trials["R"] = cells.whole_numbers(trials["R"])
    trials = trials[["subjects", *others, "R", "rt"]]
    if len(parts) > 1 and "file" not in trials:
        trials = trials.assign(file=trials.index.get_level_values(0))
    return trials.reset_index(drop=True)


def _share_levels(frames: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Give a factor the same levels in every file, without which stacking loses their order."""
    levels: dict[str, list[pd.Index]] = {}
    for rows in frames.values():
        for name in rows.select_dtypes("category"):
            levels.setdefault(name, []).append(rows[name].cat.categories)
    for name, found in levels.items():
        fullest_first = sorted(found, key=len, reverse=True)
        union = list(dict.fromkeys(level for index in fullest_first for level in index))
        for rows in frames.values():
            if name in rows and isinstance(rows[name].dtype, pd.CategoricalDtype):
                rows[name] = rows[name].cat.set_categories(union)
    return frames


def _note_stray_text(trials: pd.DataFrame, report: Report) -> None:
    """Point out a few words in a column of numbers, since they turn a covariate into a factor."""
    for name, column in trials.items():
        stray = cells.stray_text(column) if cells.is_text(column) else column[:0]
        if 0 < len(stray) <= column.count() / 4:
            file, row = stray.index[0]
            report.notes.append(
                f"Column {name!r} is mostly numbers, but is read as text because of "
                f"{stray.iloc[0]!r} ({file}, row {row})."
            )
