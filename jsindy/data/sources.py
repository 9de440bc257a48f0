"""The samples behind differenced rows, as pytrees, so that a fit can start again from them."""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool

from jsindy.data.grids import Grid
from jsindy.data.record import Record, Segment
from jsindy.tracing import HostArray, concrete, namespace

_STATIC = {"static": True}


class Made(NamedTuple):
    """A problem's tables as they were made.

    An edit by `eqx.tree_at` or `dataclasses.replace` puts another object in a table's place. So
    does passing the problem into `jit` or `vmap`, but that also turns `witness` into a tracer.
    """

    tables: tuple[HostArray, ...]
    witness: HostArray

    @staticmethod
    def of(*tables: HostArray) -> "Made":
        return Made(tables, np.zeros((), np.float32))

    def matches(self, *tables: HostArray) -> bool | Bool[Array, ""]:
        """Whether these are the same tables. It is traced where only their values can tell."""
        same = True
        for made, now in zip(self.tables, tables, strict=True):
            if made is now:
                continue
            if made is None or now is None or made.shape != now.shape:
                return False
            if concrete(self.witness) and not concrete(made, now):
                return False
            same &= namespace(made, now).array_equal(made, now, equal_nan=True)
        return same


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Samples:
    """A record's segments, end to end."""

    x: HostArray
    t: HostArray
    u: HostArray
    layout: tuple[tuple[int, int], ...] = dataclasses.field(
        metadata=_STATIC
    )  # each one's length and run
    blank: Record = dataclasses.field(metadata=_STATIC)

    @staticmethod
    def of(record: Record) -> "Samples":
        columns = list(zip(*record.segments, strict=True))[:3]
        x, t, u = (namespace(parts).concatenate(parts) for parts in columns)
        return Samples(
            x,
            t,
            u,
            tuple((len(part.t), part.run) for part in record.segments),
            record._replace(segments=()),
        )

    def record(self) -> Record:
        x, t, u = (np.asarray(a) if concrete(a) else a for a in (self.x, self.t, self.u))
        segments, first = [], 0
        for count, run in self.layout:
            rows, first = slice(first, first + count), first + count
            no_rates = np.zeros((count, 0))
            segments.append(Segment(x[rows], t[rows], u[rows], no_rates, run, np.arange(count)))
        return self.blank._replace(segments=tuple(segments))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class GridSamples:
    """A grid's values. Its points are static, since the weak form's shapes depend on them."""

    values: HostArray
    points: tuple[bytes, ...] = dataclasses.field(metadata=_STATIC)
    blank: Grid = dataclasses.field(metadata=_STATIC)

    @staticmethod
    def of(grid: Grid) -> "GridSamples":
        points = tuple(axis.tobytes() for axis in grid.points)
        return GridSamples(grid.values, points, grid._replace(values=None, points=()))

    def grid(self) -> Grid:
        values = np.asarray(self.values) if concrete(self.values) else self.values
        return self.blank._replace(values=values, points=tuple(map(np.frombuffer, self.points)))
