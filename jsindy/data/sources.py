"""The samples behind differenced rows, as pytrees, so that a fit can start again from them."""

import dataclasses

import jax
import numpy as np

from jsindy.data.grids import Grid
from jsindy.data.record import Record, Segment
from jsindy.tracing import HostArray, concrete, namespace

_STATIC = {"static": True}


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
        x, t, u, *_ = zip(*record.segments, strict=True)
        return Samples(
            *(namespace(parts).concatenate(parts) for parts in (x, t, u)),
            tuple((len(part.t), part.run) for part in record.segments),
            record._replace(segments=()),
        )

    def record(self) -> Record:
        arrays = [np.asarray(a) if concrete(a) else a for a in (self.x, self.t, self.u)]
        ends = np.cumsum([length for length, _ in self.layout])
        segments = (
            Segment(*(a[end - n : end] for a in arrays), np.zeros((n, 0)), run, np.arange(n))
            for (n, run), end in zip(self.layout, ends, strict=True)
        )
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
