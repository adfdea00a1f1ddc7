import matplotlib
import pytest

from tests.plots.known_fits import known_fit

matplotlib.use("agg")


@pytest.fixture(scope="session")
def fit():
    return known_fit(noise=0.01)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
