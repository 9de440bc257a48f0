"""Arrays, lists and DataFrames as tables of numbers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jsindy.tracing import HostArray, concrete, namespace


class Table(NamedTuple):
    values: HostArray  # (rows, columns); NaN marks a missing value
    labels: tuple[str, ...] | None  # the columns' own names
    dtype: np.dtype  # the type to compute in


def working_dtype(*dtypes: Any) -> np.dtype:
    """float32 data stay float32. Integers and float64 take the widest float that JAX has on."""
    floats = [dtype if jnp.issubdtype(dtype, jnp.inexact) else np.float64 for dtype in dtypes]
    return np.dtype(jax.dtypes.canonicalize_dtype(np.result_type(np.float32, *floats)))


def read_table(data: Any, what: str) -> Table:
    """One row a sample. A vector is one column."""
    if not concrete(data):
        values = _two_dimensional(jnp.asarray(data), what)
        dtype = working_dtype(values.dtype)
        return Table(values.astype(dtype), None, dtype)
    labels = _labels(data)
    if hasattr(data, "isna") and np.asarray(data).dtype == object:
        data = data.astype(object).where(data.notna(), np.nan)
    values = _two_dimensional(np.asarray(data), what)
    if values.dtype.kind not in "biufc":
        values = _parse(values, labels, what)
    dtype = working_dtype(values.dtype)
    values = values.astype(np.result_type(values.dtype, np.float64), copy=False)
    if np.ma.is_masked(data):
        values = np.where(np.ma.getmaskarray(data).reshape(values.shape), np.nan, values)
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise ValueError(
            f"{_cell(what, labels, row, column)} is infinite. Mark a missing value with NaN."
        )
    return Table(values, labels, dtype)


def stack_names(
    tables: Sequence[Table], given: Any, prefix: str, what: str
) -> tuple[tuple[str, ...], list[HostArray]]:
    """The columns' names, and each run's values with its columns in the first run's order."""
    first, width = tables[0].labels, tables[0].values.shape[1]
    values = []
    for run, table in enumerate(tables):
        mismatched = first and table.labels and set(first) != set(table.labels)
        if mismatched or table.values.shape[1] != width:
            raise ValueError(
                f"Run {run} of {what} has columns {table.labels or table.values.shape[1]}, "
                f"but run 0 has {first or width}. Each run is (time, column)."
            )
        moved = first and table.labels and first != table.labels
        values.append(
            table.values[:, [table.labels.index(name) for name in first]]  # pyright: ignore
            if moved
            else table.values
        )
    if given is None:
        return first or tuple(f"{prefix}{i}" for i in range(width)), values
    names = (given,) if isinstance(given, str) else tuple(map(str, given))
    if len(names) != width:
        raise ValueError(f"There are {len(names)} names, {names}, for {width} columns of {what}.")
    return names, values


def in_order(data: Any, names: tuple[str, ...]) -> Any:
    """A DataFrame, one of its rows or a list of them, cut to these names if it has them all."""
    if isinstance(data, list):
        return [in_order(run, names) for run in data]
    return data[list(names)] if hasattr(data, "keys") and set(names) <= set(data.keys()) else data


def named_columns(data: Any, names: tuple[str, ...]) -> HostArray:
    """An array whose last axis runs over `names`. A DataFrame's columns are matched by name."""
    values = namespace(data).asarray(in_order(data, names))
    values = values.astype(working_dtype(values.dtype))
    if len(names) == 1 and values.shape[-1:] != (1,):
        values = values[..., None]
    if values.shape[-1:] != (len(names),):
        raise ValueError(f"Shape {values.shape} does not end in one value for each of {names}.")
    return values


def _labels(data: Any) -> tuple[str, ...] | None:
    labels = list(data.columns) if hasattr(data, "columns") else [getattr(data, "name", None)]
    named = any(isinstance(label, str) for label in labels)
    return tuple(map(str, labels)) if named else None


def _two_dimensional(values: HostArray, what: str) -> HostArray:
    if values.ndim not in (1, 2) or values.size == 0:
        raise ValueError(f"{what} has shape {values.shape}; it must be (rows, columns), not empty.")
    return values.reshape(len(values), -1)


def _cell(what: str, labels: tuple[str, ...] | None, row: int, column: int) -> str:
    return f"Row {row} of column {repr(labels[column]) if labels else column} of {what}"


def _parse(values: np.ndarray, labels: tuple[str, ...] | None, what: str) -> np.ndarray:
    numbers = np.empty(values.shape, complex)
    for (row, column), value in np.ndenumerate(values):
        try:
            numbers[row, column] = np.nan if value is None else complex(value)
        except (TypeError, ValueError):
            raise ValueError(
                f"{_cell(what, labels, row, column)} is {value!r}, not a number. "
                "Drop that column or convert it."
            ) from None
    return numbers if np.imag(numbers).any() else np.real(numbers)
