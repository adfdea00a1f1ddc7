import os
import subprocess
import sys
from pathlib import Path

import numba

from emcpy.sampling import progress

# It ends before the sampler starts, and so before any of the long compilations.
SCRIPT = """
import os, emcpy as emc, emcpy.fitting
from tests.small_study import small_data, small_design
emcpy.fitting.chain_workers = lambda *_: os._exit(0)
emc.fit(small_design(), small_data())
"""


def test_the_first_fit_says_at_once_that_it_is_compiling(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    options = {"env": environment, "cwd": Path(__file__).parents[2], "text": True}
    shown = subprocess.check_output(
        [sys.executable, "-c", SCRIPT], stderr=subprocess.STDOUT, **options
    )
    assert shown == "Compiling for this machine. It takes up to a minute, once.\n"


def test_other_compilations_are_not_announced(capsys, monkeypatch):
    monkeypatch.setattr(progress._CompilationNotice, "shown", False)
    with progress.announce_compilation(True):
        numba.njit(lambda: 1)()
    assert not capsys.readouterr().err
