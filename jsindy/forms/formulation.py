"""A problem that still holds the samples behind its rows."""

import dataclasses
from typing import Any, NamedTuple, Self

import equinox as eqx
import numpy as np
from jaxtyping import Array, Bool

from jsindy._numerics import HostArray, concrete, namespace, replaced
from jsindy.core import BY_ROW, Problem


class _Made(NamedTuple):
    """The tables as they were made.

    An edit by `eqx.tree_at` or `dataclasses.replace` puts another object in a table's place. So
    does passing the problem into `jit` or `vmap`, but that also turns `witness` into a tracer.
    """

    tables: tuple[HostArray, ...]
    witness: HostArray = np.zeros((), np.float32)


class Formulation(Problem):
    """Plain rows, and the samples from which `whiten` can make better ones.

    Once its rows are edited it is only a `Problem`: the samples no longer stand for them.
    """

    made: _Made = eqx.field(kw_only=True, repr=False)

    @classmethod
    def of(cls, rows: Problem, **samples: object) -> Self:
        made = _Made(tuple(getattr(rows, name) for name in BY_ROW))
        return cls.unchecked(**vars(rows) | samples | {"made": made})

    def rows(self) -> Problem:
        return Problem.unchecked(**{name: vars(self)[name] for name in _OF_ROWS})

    def replace(self, **changes: object) -> Any:
        """A copy with some attributes changed, such as `weights=`."""
        return replaced(self if changes.keys().isdisjoint(BY_ROW) else self.rows(), changes)

    def unedited(self) -> bool | Bool[Array, ""]:
        """Whether the rows are still as made. It is traced where only their values can tell."""
        same = True
        for made, name in zip(self.made.tables, BY_ROW, strict=True):
            if made is (now := getattr(self, name)):
                continue
            if made is None or now is None or made.shape != now.shape:
                return False
            if (xp := namespace(made, now)) is not np and concrete(self.made.witness):
                return False
            same &= xp.array_equal(made, now, equal_nan=True)
        return same if isinstance(same, Array) else bool(same)

    def weak_form(self) -> "Formulation | None":
        """The weak rows of the same samples, if those are enough for them."""
        return self


_OF_ROWS = tuple(field.name for field in dataclasses.fields(Problem))
