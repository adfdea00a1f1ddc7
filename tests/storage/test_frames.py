import datetime
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import emcpy as emc
from emcpy.storage.container import pack, unpack
from emcpy.storage.frames import restore_frame, store_frame

DAYS = pd.to_datetime(["2020-03-01", None, "2021-07-01"])
FRAME = pd.DataFrame(
    {
        "a/b c": pd.Categorical(["z", None, "é"], ["z", "unused", "é"], ordered=True),
        "": pd.Categorical([2, 1, 2], [2, 1]),
        "$array": pd.Categorical([True, False, None]),
        "bins": pd.cut([0.1, 0.7, np.nan], [0, 0.5, 1]),
        "mixed levels": pd.Categorical([1, "x", None]),
        3: [0.1 + 0.2, np.nan, -np.inf],
        ("x", 1): np.array([1, 2, 2**63], np.uint64),
        "text": ["NA", None, "a\0b\n"],
        "string": pd.array(["", None, "b"], "string"),
        "counts": pd.array([2**60 + 1, None, 3], "Int64"),
        "flags": pd.array([True, None, False], "boolean"),
        "small": np.array([1, 2, 3], np.float32),
        "day": DAYS,
        "zoned": DAYS.tz_localize("Europe/Amsterdam"),
        "month": DAYS.to_period("M"),
        "wait": DAYS - DAYS[0],
        "objects": [1, "1", True],
        "missing": [None, np.nan, pd.NA],
        "nested": [[1, (2, None)], {"$array": 1}, Decimal("0.10")],
        "dates": [datetime.date(2020, 1, 2), DAYS[0], pd.NaT],
    }
)
INDEXES = [
    pd.RangeIndex(10, 4, -2, name="trial"),
    pd.Index([5, 5, 1]),
    pd.Index(["a", None, "a"], name=("x", 0)),
    pd.Index([(1, 2), "b", 3.5], dtype=object),
    pd.CategoricalIndex(["b", "a", "b"], ["b", "a"]),
    DAYS,
    pd.MultiIndex.from_arrays([["a", "a", None], [1, 2, 1]], names=["text", None]),
]


def round_trip(frame):
    return restore_frame(unpack(xr.DataArray(pack(store_frame(frame), "data"))))


@pytest.mark.parametrize("index", INDEXES)
def test_a_frame_comes_back_exactly(index):
    frame = FRAME.set_axis(index)
    restored = round_trip(frame)
    pd.testing.assert_frame_equal(restored, frame, check_exact=True, check_index_type=True)
    assert list(map(type, restored.objects)) == [int, str, bool]


def test_repeated_column_names_are_kept():
    frame = pd.DataFrame([[1, "a"]], columns=["x", "x"])
    pd.testing.assert_frame_equal(round_trip(frame), frame)


def test_other_objects_become_text_with_a_warning():
    with pytest.warns(emc.EmcpyWarning, match="'odds' holds Fraction objects"):
        assert round_trip(pd.DataFrame({"odds": [Fraction(1, 3)]})).odds[0] == "1/3"
