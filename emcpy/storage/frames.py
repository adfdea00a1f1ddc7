"""A DataFrame as plain data and arrays, and back, whatever its labels and types."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from emcpy.errors import warn

# What an object column may hold besides JSON's own types, and how to read it from its text.
_FROM_TEXT: dict[str, tuple[Any, Callable[[str], Any]]] = {
    "NA": (type(pd.NA), lambda _: pd.NA),
    "NaT": (type(pd.NaT), lambda _: pd.NaT),
    "timestamp": (pd.Timestamp, pd.Timestamp),
    "timedelta": (pd.Timedelta, pd.Timedelta),
    "datetime": (datetime.datetime, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
    "decimal": (Decimal, Decimal),
    "path": (PurePath, Path),
}


def store_frame(frame: pd.DataFrame) -> dict[str, Any]:
    return {
        "index": _store_index(frame.index),
        "columns": _store_index(frame.columns),
        "values": [_store_values(column) for _, column in frame.items()],
    }


def restore_frame(stored: dict[str, Any]) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(map(_restore_values, stored["values"]))))
    frame.index, frame.columns = _restore_index(stored["index"]), _restore_index(stored["columns"])
    return frame


def _store_index(index: pd.Index) -> dict[str, Any]:
    names = [_store_object(name, set()) for name in index.names]
    if isinstance(index, pd.RangeIndex):
        return {"names": names, "range": [index.start, index.stop, index.step]}
    levels = [_store_values(index.get_level_values(i)) for i in range(index.nlevels)]
    return {"names": names, "levels": levels, "multi": isinstance(index, pd.MultiIndex)}


def _restore_index(stored: dict[str, Any]) -> pd.Index:
    names = [_restore_object(name) for name in stored["names"]]
    if "range" in stored:
        return pd.RangeIndex(*stored["range"], name=names[0])
    levels = [_restore_values(level) for level in stored["levels"]]
    if stored["multi"]:
        return pd.MultiIndex.from_arrays(levels, names=names)
    return pd.Index(levels[0], dtype=levels[0].dtype).set_names(names)


def _store_values(values: pd.Series | pd.Index) -> dict[str, Any]:
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        categories = _store_index(dtype.categories)
        return {"codes": values.array.codes, "categories": categories, "ordered": dtype.ordered}
    if isinstance(dtype, pd.SparseDtype):
        return _store_values(pd.Series(np.asarray(values), name=values.name))
    if not isinstance(dtype, np.dtype):
        table, sink = pa.table(pd.DataFrame({"values": values.array})), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as stream:
            stream.write_table(table)
        return {"arrow": np.frombuffer(sink.getvalue(), np.uint8)}
    if dtype.kind != "O":
        return {"numpy": values.to_numpy()}
    lost: set[str] = set()
    objects = [_store_object(value, lost) for value in values]
    if lost:
        warn(f"The data's {values.name!r} holds {min(lost)} objects, which are saved as text.")
    return {"objects": objects}


def _restore_values(stored: dict[str, Any]) -> pd.Series:
    if "codes" in stored:
        categories = _restore_index(stored["categories"])
        return pd.Series(pd.Categorical.from_codes(stored["codes"], categories, stored["ordered"]))
    if "arrow" in stored:
        return pa.ipc.open_stream(stored["arrow"].tobytes()).read_pandas()["values"]
    if "numpy" in stored:
        return pd.Series(stored["numpy"])
    return pd.Series([_restore_object(value) for value in stored["objects"]], dtype=object)


def _store_object(value: Any, lost: set[str]) -> Any:
    if value is None or isinstance(value, str | int | float | np.integer | np.floating | np.bool):
        return value
    if isinstance(value, list):
        return [_store_object(item, lost) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _store_object(list(value), lost)}
    if isinstance(value, dict):
        return {"dict": _store_object(list(value.items()), lost)}
    for name, (kind, _) in _FROM_TEXT.items():
        if isinstance(value, kind):
            return {name: str(value)}
    if isinstance(value, np.ndarray):
        return {"array": _store_object(value.tolist(), lost)}
    lost.add(type(value).__name__)
    return str(value)


def _restore_object(stored: Any) -> Any:
    if isinstance(stored, list):
        return [_restore_object(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    [(name, content)] = stored.items()
    containers: dict[str, Any] = {"tuple": tuple, "dict": dict, "array": np.array}
    return (containers.get(name) or _FROM_TEXT[name][1])(_restore_object(content))
