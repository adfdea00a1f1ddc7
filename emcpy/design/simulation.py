"""Simulates responses on given trials, and lays out trials to simulate on."""

from typing import Any

import numpy as np
import pandas as pd

from emcpy.arrays import Floats, Ints
from emcpy.design.binding import Binder, BoundTrials
from emcpy.design.checks import require_columns
from emcpy.design.columns import Covariate, Factor, distinct, take, tidy_frame
from emcpy.design.limits import check_size
from emcpy.design.values import check_count
from emcpy.errors import DesignError, listing
from emcpy.graph.tape import Program
from emcpy.likelihood.responses import Recorder

_COUNT_COLUMNS = ("n_trials", "n", "count")
# A truncated trial is drawn again until it is kept, in at most this many batches of this size.
_MOST_BATCHES = 60
_BATCH = 200_000


class Simulator:
    """Trials that are bound once, to be simulated for many sets of values."""

    def __init__(self, trials: BoundTrials) -> None:
        self.trials = trials
        key = trials.subject * len(trials.racing) + trials.cell
        self._group, example = distinct([key], len(key))
        nodes, subject = trials.parameters[trials.cell[example]], trials.subject[example]
        self._program = Program(nodes, subject[:, None, None], len(trials.subjects))
        self._racing = trials.racing[trials.cell]
        if trials.recorder is not None:
            rates = trials.recorder.contaminants[trials.cell[example]]
            self._rates = Program(rates, subject[:, None], len(trials.subjects))

    def draw(self, values: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """Each trial's time and response index, in input order. Bounds are not checked.

        `values` is [subject, parameter], in the order of `trials.subjects`. A missing time is NaN,
        and a missing response is NO_RESPONSE.
        """
        natural, recorder = self._program(values), self.trials.recorder
        if recorder is not None:
            return self._draw_recorded(recorder, natural, self._rates(values), rng)
        return self.trials.model.draw(rng, natural.take(self._group, axis=0), self._racing)

    def _draw_recorded(
        self, recorder: Recorder, natural: Floats, rates: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        n = len(self._group)
        rt, response, waiting = np.empty(n), np.empty(n, np.int64), np.ones(n, bool)
        for attempt in range(_MOST_BATCHES):
            rows = np.flatnonzero(waiting)
            rows = rows.repeat(max(1, min(2**attempt, _BATCH // len(rows))))
            group, racing = self._group[rows], self._racing[rows]
            drawn = self.trials.model.draw(rng, natural.take(group, axis=0), racing)
            times, choices, removed = recorder.take(rows).record(rng, *drawn, rates[group], racing)
            kept = np.flatnonzero(~removed)
            kept = kept[np.diff(rows[kept], prepend=-1) > 0]
            rt[rows[kept]], response[rows[kept]] = times[kept], choices[kept]
            waiting[rows[kept]] = False
            if not waiting.any():
                return rt, response
        subject = self.trials.subjects[self.trials.subject[waiting.argmax()]]
        raise DesignError(
            f"These values almost never give subject {subject!r} a response inside the truncation "
            "window, so the trials cannot be simulated. Change the values or prior, or the window."
        )


def lay_out_trials(binder: Binder, n_trials: Any, subjects: pd.Index) -> pd.DataFrame:
    """A frame of trials, from a number for every cell or from a table of counts."""
    if isinstance(n_trials, pd.Series):
        n_trials = n_trials.rename("n_trials").reset_index()
    if isinstance(n_trials, pd.DataFrame):
        cells, counts = _counted_cells(binder, n_trials)
    else:
        check_count("n_trials", n_trials)
        cells = _every_cell(binder)
        counts = np.full(len(cells), float(n_trials))
    is_shared = "subjects" not in cells
    check_size("simulated trials", counts.sum() * len(subjects) ** is_shared, "The simulation")
    rows = np.repeat(np.arange(len(cells)), counts.astype(np.int64))
    if not is_shared:
        return cells.iloc[rows].reset_index(drop=True)
    trials = cells.iloc[np.tile(rows, len(subjects))].reset_index(drop=True)
    who = Factor(subjects).column(np.repeat(np.arange(len(subjects)), len(rows)))
    trials.insert(0, "subjects", who)
    return trials


def _every_cell(binder: Binder) -> pd.DataFrame:
    layout = binder.layout
    cells = layout.grid([*binder.columns, *layout.columns])
    cells = cells[binder.defined(binder.mapping.apply(cells, binder.n_accumulators))]
    table = take(cells.table, slice(None, None, cells.racing.shape[1]))
    for name, kind in layout.columns.items():
        if isinstance(kind, Covariate) and np.unique(table[name]).tolist() != list(kind.values):
            raise DesignError(
                f"{name!r} is a covariate, so the design has no set cells. Give the trials with "
                "data=, or give n_trials a frame of counts that has this column."
            )
    return tidy_frame({name: table[name] for name in layout.columns}, len(cells))


def _counted_cells(binder: Binder, frame: pd.DataFrame) -> tuple[pd.DataFrame, Floats]:
    layout = binder.layout
    others = [name for name in frame if name not in layout.columns and name != "subjects"]
    named = [name for name in _COUNT_COLUMNS if name in others] or others
    if not named or (len(named) > 1 and named is others):
        raise DesignError(
            f"n_trials must have a row per cell, with the columns {listing(layout.columns)} and "
            "the number of trials in 'n_trials'."
        )
    counts = pd.to_numeric(frame[named[0]], errors="coerce").to_numpy(float, na_value=np.nan)
    if not ((counts >= 0) & (counts == counts.round())).all() or not counts.any():
        raise DesignError(f"{named[0]!r} must hold whole numbers of trials, not all zero.")
    require_columns(frame, [name for name in binder.columns if name in layout.columns])
    known = {n: kind.encode(n, frame[n]) for n, kind in layout.columns.items() if n in frame}
    cells = frame.drop(columns=named[0]).reset_index(drop=True)
    return cells.assign(**tidy_frame(known, len(frame))), counts


def default_subjects(binder: Binder) -> pd.Index:
    """Whom one set of values is simulated for: the subjects in `factors`, or else one."""
    declared = binder.layout.declared.get("subjects")
    return pd.Index(declared.levels if isinstance(declared, Factor) else ["1"])
