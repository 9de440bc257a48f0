"""Users' data as tables of numbers, with their columns matched by name."""

import re
import warnings
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jsindy._numerics import HostArray, concrete, unless_traced
from jsindy.data.containers import Contents, is_bare, is_missing, picked, unpack
from jsindy.errors import FitWarning


class Table(NamedTuple):
    values: HostArray  # (rows, columns); NaN marks a missing value
    labels: tuple[str, ...] | None  # the columns' own names
    dtype: np.dtype  # the type to compute in


def working_dtype(*dtypes: DTypeLike) -> np.dtype:
    """float32 data stay float32. Integers and float64 take the widest float that JAX has on."""
    floats = [dtype if jnp.issubdtype(dtype, jnp.inexact) else np.float64 for dtype in dtypes]
    return np.dtype(jax.dtypes.canonicalize_dtype(np.result_type(np.float32, *floats)))


def read_numbers(data: object, what: str) -> Contents:
    """An array of any shape, with NaN for each masked or null value, and its names."""
    values, labels, name = unpack(data)
    return Contents(_as_numbers(values, labels, what), labels, name)


def read_table(data: object, what: str) -> Table:
    """One row a sample. A vector is one column."""
    values, labels, name = unpack(data)
    if values.ndim not in (1, 2) or values.size == 0:
        raise ValueError(f"{what} has shape {values.shape}; it must be (rows, columns), not empty.")
    if values.ndim == 1:
        values, labels = values[:, None], (name,) if name else None
    values = _as_numbers(values, labels, what)
    dtype = working_dtype(values.dtype)
    if not concrete(values):
        return Table(values.astype(dtype), labels, dtype)
    values = values.astype(np.result_type(values.dtype, np.float64), copy=False)
    if np.isinf(values).any():
        cell = _cell(what, labels, *np.argwhere(np.isinf(values))[0].tolist())
        raise ValueError(f"{cell} is infinite. Mark a missing value with NaN.")
    return Table(values, labels, dtype)


def stack_names(
    tables: Sequence[Table], given: Iterable[object] | None, prefix: str, what: str
) -> tuple[tuple[str, ...], list[HostArray]]:
    """The columns' names, and each run's values with its columns in that order.

    `given` names that are the columns' own set their order. Any others rename them.
    """
    own = next((table.labels for table in tables if table.labels), None)
    width = tables[0].values.shape[1]
    for run, (values, labels, _) in enumerate(tables):
        if values.shape[1] != width or (own and labels and set(own) != set(labels)):
            raise ValueError(
                f"Run {run} of {what} has columns {labels or values.shape[1]}, "
                f"but an earlier run has {own or width}. Each run is (time, column)."
            )
    if given is None:
        names = own or tuple(f"{prefix}{i}" for i in range(width))
    else:
        names = (given,) if isinstance(given, str) else tuple(map(str, given))
    if len(names) != width:
        raise ValueError(f"There are {len(names)} names, {names}, for {width} columns of {what}.")
    order = own if own and set(own) != set(names) else names
    if order != names and any(a != b and a in names for a, b in zip(order, names, strict=True)):
        _warn_of_position(order, names)
    return names, [picked(table.values, table.labels, order) for table in tables]


def in_order(data: object, names: tuple[str, ...]) -> HostArray:
    """A table, one of its rows or a list of them, as bare values with a column for each name."""
    if is_bare(data):
        return data
    if isinstance(data, list | tuple):
        return [in_order(item, names) for item in data]
    values, labels, _ = unpack(data, names)
    if labels and not set(names).isdisjoint(labels):
        if absent := [name for name in names if name not in labels]:
            raise ValueError(
                f"The columns are named {labels}, which lacks {absent} of the model's {names}. "
                "Rename them, or give an array to have them read by position."
            )
        values, labels = picked(values, labels, names), names
    elif labels and len(labels) == len(names) and not _numbered(names):
        _warn_of_position(labels, names)
    return _as_numbers(values, labels, "the table")


def named_columns(data: object, names: tuple[str, ...]) -> HostArray:
    """An array whose last axis runs over `names`. A table's columns are matched by name."""
    values = read_numbers(in_order(data, names), "the table").values
    values = values.astype(working_dtype(values.dtype))
    if len(names) == 1 and values.shape[-1:] != (1,):
        values = values[..., None]
    if values.shape[-1:] != (len(names),):
        raise ValueError(f"Shape {values.shape} does not end in one value for each of {names}.")
    return values


@unless_traced
def refuse_missing(values: HostArray, what: str) -> None:
    """For a use in which no row can be left out."""
    if np.isnan(values).any():
        raise ValueError(f"{what} is missing a value in row {np.argwhere(np.isnan(values))[0, 0]}.")


def _numbered(names: tuple[str, ...]) -> bool:
    """Whether the names say no more than their places do, as x0, x1 or a lone name."""
    return len({re.sub(r"[\d']", "", name) for name in names}) == 1


def _warn_of_position(labels: tuple[str, ...], names: tuple[str, ...]) -> None:
    warnings.warn(
        f"The columns named {labels} are read by position, as {names}. If that is right, rename "
        "them or give an array.",
        FitWarning,
        stacklevel=4,
    )


def _cell(what: str, labels: tuple[str, ...] | None, row: int, column: int) -> str:
    return f"Row {row} of column {repr(labels[column]) if labels else column} of {what}"


def _as_numbers(values: HostArray, labels: tuple[str, ...] | None, what: str) -> HostArray:
    if values.dtype.kind in "biufc" or jnp.issubdtype(values.dtype, jnp.floating):
        return values
    table = values.reshape(-1, *values.shape[-1:] or [1])
    numbers = np.empty(table.shape, complex)
    for (row, column), value in np.ndenumerate(table):
        # NumPy's dates and durations would convert, as counts of some unit.
        entry = str(value) if isinstance(value, np.datetime64 | np.timedelta64) else value
        try:
            numbers[row, column] = np.nan if is_missing(value) else complex(entry)
        except (TypeError, ValueError):
            raise ValueError(
                f"{_cell(what, labels, row, column)} is {value!r}, not a number. "
                "Drop that column or convert it."
            ) from None
    return (numbers if np.imag(numbers).any() else np.real(numbers)).reshape(values.shape)
