"""Tables of estimates."""

import numpy as np
import pandas as pd

from emcpy.results.record import FitRecord


def summary(fit: FitRecord, prob: float = 0.95) -> pd.DataFrame:
    """The group means on the sampled scale, with intervals and diagnostics."""
    mu = fit.draws.mu.reshape(-1, len(fit.parameters))
    low, high = np.quantile(mu, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    checks = fit.diagnostics.query("variable == 'mu'").set_index("parameter")[["ess_bulk", "r_hat"]]
    table = pd.DataFrame(
        {"mean": mu.mean(0), "sd": mu.std(0), "lower": low, "upper": high}, checks.index
    )
    return table.join(checks)
