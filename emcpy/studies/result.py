"""What the results of all studies share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from emcpy.results.printing import Printable
from emcpy.studies.journal import Record


@dataclass(frozen=True)
class Replicates:
    """Each record has its `replicate`, `experiment`, whether it `converged`, and its measures."""

    records: list[Record]
    refused: list[str]
    seed: int

    def column(self, name: str) -> np.ndarray:
        return np.array([record[name] for record in self.records])

    def describe(self) -> dict[str, str]:
        """Rows for a printout."""
        n, failed = len(self.records), np.sum(~self.column("converged"))
        status = f"including {failed:,} that did not converge" if failed else "all converged"
        rows = {"data sets": f"{n:,}, {status}"}
        if self.refused:
            rows["not fitted"] = f"{len(self.refused):,} more. The first: {self.refused[0]}"
        return rows | {"seed": str(self.seed)}


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult(Printable):
    """The outcome of fitting many simulated data sets."""

    _replicates: Replicates

    @property
    def seed(self) -> int:
        """The seed that repeats the study."""
        return self._replicates.seed

    @property
    def converged(self) -> pd.Series:
        """Whether each data set's fits converged. Those that did not are counted all the same."""
        frame = pd.DataFrame(
            self._condition(x["experiment"]) | {key: x[key] for key in ("replicate", "converged")}
            for x in self._replicates.records
        )
        return frame.set_index(list(frame.columns[:-1])).converged.sort_index()

    @property
    def refused(self) -> list[str]:
        """The error for each data set that `emc.fit` would not take, which has no result."""
        return list(self._replicates.refused)

    def _condition(self, experiment: int) -> dict[str, Any]:
        """What sets this experiment apart from the study's others."""
        return {}
