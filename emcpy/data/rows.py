"""Tell trials from the other rows of an export, and keep the account of those left out."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from emcpy.data.files import find_column

type _Entries = dict[str, list[tuple[str, pd.Index]]]


@dataclass
class Report:
    """What reading did.

    Attributes:
        left_out: For each reason, the files and row numbers that were left out.
        kept: The same, for rows that were kept but deserve a look.
        notes: Other remarks, as sentences.
    """

    left_out: _Entries = field(default_factory=dict)
    kept: _Entries = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def drop(self, rows: pd.DataFrame, mask: pd.Series, reason: str, file: str) -> pd.DataFrame:
        """The rows outside `mask`. The others go on record."""
        if not mask.any():
            return rows
        self.left_out.setdefault(reason, []).append((file, rows.index[mask]))
        return rows[~mask]

    def flag(self, reason: str, file: str, rows: pd.Index) -> None:
        """Put rows on record that stay in the data."""
        self.kept.setdefault(reason, []).append((file, rows))

    def counts(self) -> dict[str, int]:
        """The number of rows left out for each reason."""
        return {why: sum(len(rows) for _, rows in found) for why, found in self.left_out.items()}

    def lines(self) -> list[str]:
        """One sentence for each reason and note."""
        sentences = []
        for verb, entries in [("Left out", self.left_out), ("Kept", self.kept)]:
            for reason, found in entries.items():
                count = sum(len(rows) for _, rows in found)
                places = _first([_place(file, rows) for file, rows in found[:3]], 2, "; ")
                sentences.append(f"{verb} {count:,} row{'s' * (count > 1)}: {reason} ({places}).")
        return sentences + self.notes


def _place(file: str, rows: pd.Index) -> str:
    """Say where some rows are, as in "a.csv, rows 2-5, 9"."""
    runs = np.split(rows.to_numpy(), np.flatnonzero(np.diff(rows) != 1)[:7] + 1)
    spans = [f"{run[0]}" if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs]
    return f"{file}, row{'s' * (len(rows) > 1)} {_first(spans, 6, ', ')}"


def _first(items: list[str], limit: int, joiner: str) -> str:
    return joiner.join(items[:limit] + ["..."] * (len(items) > limit))


def non_trials(
    rows: pd.DataFrame, subjects: str | None, response: str, rt: str
) -> Iterator[tuple[str, pd.Series]]:
    """Each kind of row that is not a trial, with its reason.

    A row with no response may be an omission, which a fit needs. So it is a trial unless the
    export itself shows that no response was asked for.
    """
    yield "the header is repeated", rows[response].isin([response]) & rows[rt].isin([rt])
    silent = rows[response].isna()
    if response.endswith(".keys"):
        component = response.removesuffix(".keys")
        # Whenever the component runs it logs these, if asked to, even with no key pressed.
        if logs := list(rows.columns.intersection([f"{component}.started", f"{component}.corr"])):
            yield f"PsychoPy's {component} did not run", silent & rows[logs].isna().all(axis=1)
    if kind := find_column("trial_type", rows):
        if find_column("trial_index", rows) and find_column("time_elapsed", rows):
            answered = rows[kind].isin(rows.loc[~silent, kind].unique())
            yield "a jsPsych plugin that took no response", ~answered
        elif find_column("onset", rows) and find_column("duration", rows):
            yield "a BIDS event with no trial_type and no response", silent & rows[kind].isna()
    if subjects:
        yield "no subject and no response", silent & rows[subjects].isna()
        last = pd.Series(rows.index == rows.index[-1], rows.index)
        alone = ~rows[subjects].duplicated(keep=False)
        yield "a footer, such as a total, below the trials", silent & last & alone
