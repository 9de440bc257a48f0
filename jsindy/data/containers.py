"""What is inside arrays, lists, frames and labelled arrays, with no mask or name lost."""

import numbers
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.core import Tracer

from jsindy._numerics import HostArray, namespace

_BARE = (np.ndarray, np.generic, jax.Array, Tracer, numbers.Number, type(None))


class Contents(NamedTuple):
    values: HostArray  # of any type; NaN, NaT or an object for which `is_missing` marks a hole
    labels: tuple[str, ...] | None = None  # along the last axis
    name: str | None = None  # of the whole, as a Series has


def is_bare(data: object) -> bool:
    """Whether it is numbers alone, in an array or in nested lists, with no mask and no names."""
    if isinstance(data, list | tuple):
        return set(map(type, data)) <= {float, int} or all(map(is_bare, data))
    if isinstance(data, np.ndarray):
        return not isinstance(data, np.ma.MaskedArray) and data.dtype.names is None
    return isinstance(data, _BARE)


def is_missing(value: object) -> bool:
    """Whether an entry of an array of objects is None, masked, NA, NaN or NaT."""
    marks = None, np.ma.masked, getattr(sys.modules.get("pandas"), "NA", None)
    return any(value is mark for mark in marks) or bool(np.any(value != value))


def unpack(data: object, wanted: Sequence[str] = ()) -> Contents:
    """The values and names. A table that has all the `wanted` columns is cut to them.

    The other columns are then never converted, so they may hold anything.
    """
    if is_bare(data):
        return Contents(namespace(data).asarray(data))
    if isinstance(data, list | tuple):
        return _stacked([unpack(item, wanted) for item in data])
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, np.ma.MaskedArray):
        kind = data.dtype.kind
        hole = "NaT" if kind in "Mm" else None if kind in "OSU" else np.nan
        hole = np.array(hole, data.dtype if kind in "Mmfc" else None)
        return Contents(np.where(data.mask, hole, data.data) if data.mask.any() else data.data)
    if isinstance(data, Mapping):
        return _side_by_side(data, wanted)
    return _from_xarray(data) if hasattr(data, "coords") else _from_frame(data, wanted)


def _from_xarray(array: Any) -> Contents:
    """narwhals reads none. The last dimension's own coordinate comes before any other along it."""
    last = array.dims[-1:]
    along = [array[key] for key in (*last, *array.coords) if last and array[key].dims == last]
    labels = next(filter(None, (_labels(coordinate.to_index()) for coordinate in along)), None)
    return Contents(np.asarray(array), labels, _text(array.name))


def _from_frame(data: Any, wanted: Sequence[str]) -> Contents:
    import narwhals.stable.v2 as nw  # Plain arrays should not pay for the import.

    frame = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(frame, nw.Series):
        return Contents(frame.to_numpy(), _labels(nw.maybe_get_index(frame)), _text(frame.name))
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if hasattr(frame, "column_names"):  # a pyarrow RecordBatch, which narwhals passes through
        return _side_by_side(dict(zip(data.column_names, data.columns, strict=True)), wanted)
    if not isinstance(frame, nw.DataFrame):
        return Contents(np.asarray(data), name=_text(getattr(data, "name", None)))
    if wanted and set(wanted) <= set(frame.columns):
        frame = frame.select(*map(nw.col, wanted))
    if all(dtype.is_numeric() for dtype in frame.schema.values()):
        return Contents(frame.to_numpy(), _labels(frame.columns))
    # Taken whole, polars would cast a column of dates to numbers.
    return _side_by_side({column.name: column.to_numpy() for column in frame.iter_columns()}, ())


def _side_by_side(columns: Mapping[Any, Any], wanted: Sequence[str]) -> Contents:
    keys = wanted if wanted and set(wanted) <= set(columns) else list(columns)
    values = _alike([unpack(columns[key]).values for key in keys])
    xp = namespace(values)
    return Contents(xp.stack(xp.broadcast_arrays(*values), -1), _labels(keys))


def _stacked(items: list[Contents]) -> Contents:
    """Along a new first axis, with the labelled items' last axes in one order."""
    labels = next((item.labels for item in items if item.labels), ())
    for item in items:
        if item.labels and sorted(item.labels) != sorted(labels):
            raise ValueError(f"One entry of the list names {labels}, and another {item.labels}.")
    values = _alike([picked(item.values, item.labels, labels) for item in items])
    return Contents(namespace(values).stack(values), labels or None)


def picked(values: HostArray, labels: tuple[str, ...] | None, names: tuple[str, ...]) -> HostArray:
    """The columns with these names, in their order. Columns with no labels stay as they are."""
    if not labels or labels == names:
        return values
    place = {label: i for i, label in enumerate(labels)}
    if len(place) < len(labels):
        raise ValueError(f"Each column needs a name of its own, but they are {labels}.")
    return values[..., np.array([place[name] for name in names])]


def _alike(parts: list[HostArray]) -> list[HostArray]:
    """Fit to stack: NumPy would turn numbers into text, or dates into counts of nanoseconds."""
    kinds = {part.dtype.kind for part in parts}
    if len(kinds) == 1 or kinds <= set("biufc"):
        return parts
    return [np.fromiter(part.flat, object).reshape(part.shape) for part in parts]


def _labels(keys: Any) -> tuple[str, ...] | None:
    """Numbers and dates give places, not names."""
    if keys is None or getattr(keys, "dtype", np.dtype(object)).kind != "O":
        return None
    return tuple(map(str, keys)) if any(map(_text, keys)) else None


def _text(name: object) -> str | None:
    return name if isinstance(name, str) and name else None
