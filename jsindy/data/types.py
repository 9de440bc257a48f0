"""What the doors accept, as types. The manual's page on data says how each is read."""

import datetime
from collections.abc import Hashable, Mapping, Sequence
from typing import Protocol

from jaxtyping import ArrayLike


class Convertible(Protocol):
    """Whatever NumPy can convert: a table or a column of pandas, polars, pyarrow or xarray."""

    def __array__(self) -> object: ...


class Lazy(Protocol):
    """A table that is yet to be computed, as polars has."""

    def collect(self) -> Convertible: ...


# Numbers: an array, nested lists, a table, or columns by name. None marks a missing value.
type TableLike = (
    ArrayLike
    | Convertible
    | Lazy
    | Sequence[TableLike | None]
    | Mapping[str, TableLike | None]
    | Mapping[Hashable, Convertible]  # an xarray Dataset
)
# One table of (time, column), or a list with one for each run.
type RunsLike = TableLike | Sequence[TableLike]
# The times or the step, as numbers, dates or durations; or a list with one for each run.
type TimesLike = (
    ArrayLike | Convertible | datetime.timedelta | Sequence[TimesLike | datetime.date | None]
)
