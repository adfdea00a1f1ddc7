import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pooch
import pytest

import emcpy as emc
from emcpy import datasets

CONTENT = b"monkey,rt,coh,correct,trgchoice\n1,0.5,0.1,1.0,2.0\n2,0.75,0.2,0.0,1.0\n"


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """A loopback server in the host's place, and an empty cache, for every test."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "host")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(datasets, "_HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("EMCPY_DATA_DIR", raising=False)
        yield server
        server.shutdown()


@pytest.fixture
def published(tmp_path, monkeypatch):
    """A small file, served in place of one data set's."""
    entry = replace(datasets._DATASETS["roitman2002"], sha256=hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setitem(datasets._DATASETS, "roitman2002", entry)
    path = tmp_path / "host" / entry.repository / entry.commit / entry.path
    path.parent.mkdir(parents=True)
    path.write_bytes(CONTENT)
    return path


def test_downloads_once(published):
    assert datasets.load("roitman2002").R.tolist() == ["correct", "error"]
    published.unlink()
    assert datasets.load("roitman2002").rt.tolist() == [0.5, 0.75]


def test_a_wrong_download_is_refused_and_not_cached(published, tmp_path):
    published.write_bytes(b"<html>Log in</html>")
    with pytest.raises(emc.DataError, match="Could not download"):
        datasets.load("roitman2002")
    assert not list((tmp_path / "cache").iterdir())


def test_offline_says_which_file_to_put_where(server, tmp_path, monkeypatch):
    server.shutdown()
    server.server_close()
    monkeypatch.setenv("EMCPY_DATA_DIR", str(tmp_path))
    with pytest.raises(emc.DataError, match=r"beab948d\w+/data/forstmann\.rda") as error:
        datasets.load("forstmann2008")
    assert str(tmp_path) in str(error.value)


def test_the_local_folder_comes_first_and_is_verified(published, tmp_path, monkeypatch):
    monkeypatch.setenv("EMCPY_DATA_DIR", str(tmp_path))
    local = published.rename(tmp_path / published.name)
    assert len(datasets.load("roitman2002")) == 2
    local.write_bytes(CONTENT[:-5])
    with pytest.raises(emc.DataError, match="differs from the authors' file"):
        datasets.load("roitman2002")
    assert local.read_bytes() == CONTENT[:-5]


def test_unknown_name():
    with pytest.raises(emc.DataError, match="Did you mean 'forstmann2008'"):
        datasets.load("forstmann")


REAL = {
    "forstmann2008": (
        "forstmann2008.csv",
        {},
        {"E": ["speed", "neutral", "accuracy"], "R": ["left", "right"]},
    ),
    "boag2025": (
        "boag2025_auto_pm.csv",
        {},
        {"PM": ["control", "PM"], "fail": ["AC", "AI"], "R": ["C", "N", "P"]},
    ),
    "wagenmakers2008": (
        "wagenmakers2008_speed_acc.csv",
        {},
        {"stim_cat": ["word", "nonword"], "R": ["word", "nonword"]},
    ),
    "cavanagh2011": (
        "cavanagh2011_theta.csv",
        {"response": "R"},
        {"conf": ["HC", "LC"], "R": ["0", "1"]},
    ),
    "roitman2002": (
        "originals/roitman_rts.csv",
        {"monkey": "subjects"},
        {"R": ["error", "correct"]},
    ),
}


@pytest.mark.parametrize("name", datasets.names())
def test_real_sets_agree_with_the_reference_tables(shared, monkeypatch, name):
    monkeypatch.setenv("EMCPY_DATA_DIR", str(shared / "data" / "originals"))
    file, renamed, levels = REAL[name]
    trials = datasets.load(name)
    for column, expected in pd.read_csv(shared / "data" / file).rename(columns=renamed).items():
        if pd.api.types.is_numeric_dtype(expected):
            assert (trials[column].astype(float) - expected).abs().max(skipna=False) < 1e-6
        else:
            assert trials[column].tolist() == expected.tolist()
    assert {column: list(trials[column].cat.categories) for column in levels} == levels
    assert trials.R.isna().sum() == (6 if name == "wagenmakers2008" else 0)
    assert f"({name[-4:]})" in trials.attrs["citation"]
    assert trials.attrs["licence"]
