"""The samples behind differenced rows, as pytrees, so that a fit can start again from them."""

import dataclasses

import jax
import numpy as np

from jsindy.data.grids import Grid
from jsindy.data.record import Record, Segment
from jsindy.tracing import HostArray, concrete, namespace

_STATIC = {"static": True}
Rows = tuple[HostArray, HostArray, HostArray]  # the features, targets and weights made from them


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Samples:
    """A record's segments, end to end."""

    x: HostArray
    t: HostArray
    u: HostArray
    rows: Rows
    layout: tuple[tuple[int, int], ...] = dataclasses.field(
        metadata=_STATIC
    )  # each one's length and run
    blank: Record = dataclasses.field(metadata=_STATIC)

    @staticmethod
    def of(record: Record, rows: Rows) -> "Samples":
        columns = list(zip(*record.segments, strict=True))[:3]
        x, t, u = (namespace(parts).concatenate(parts) for parts in columns)
        return Samples(
            x,
            t,
            u,
            rows,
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
    rows: Rows
    points: tuple[bytes, ...] = dataclasses.field(metadata=_STATIC)
    blank: Grid = dataclasses.field(metadata=_STATIC)

    @staticmethod
    def of(grid: Grid, rows: Rows) -> "GridSamples":
        points = tuple(axis.tobytes() for axis in grid.points)
        return GridSamples(grid.values, rows, points, grid._replace(values=None, points=()))

    def grid(self) -> Grid:
        values = np.asarray(self.values) if concrete(self.values) else self.values
        return self.blank._replace(values=values, points=tuple(map(np.frombuffer, self.points)))
