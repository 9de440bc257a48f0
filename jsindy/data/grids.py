"""Fields on a grid, checked and put in order."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jsindy._numerics.tracing import HostArray, concrete
from jsindy.data.tables import Table, read_numbers, read_table, stack_names, working_dtype
from jsindy.data.times import read_clock, time_order


class Grid(NamedTuple):
    values: HostArray  # (time, *space, field)
    axes: tuple[str, ...]  # "t" first
    points: tuple[np.ndarray, ...]  # along each axis, from its origin
    origins: tuple[float, ...]
    fields: tuple[str, ...]
    time_unit: str | None

    @property
    def coordinates(self) -> list[np.ndarray]:
        real = np.finfo(self.values.dtype).dtype
        return [(p + o).astype(real) for p, o in zip(self.points, self.origins, strict=True)]


def field_names(names: Any, count: int) -> tuple[str, ...]:
    """A lone field is u, and several are u0, u1 and so on."""
    names = ["u"] if names is None and count == 1 else names
    return stack_names([read_table(np.zeros((1, count)), "u")], names, "u", "u")[0]


def check_dimensions(u: Any, axes: list[str]) -> None:
    """An array that names its dimensions, as xarray's do, must have these axes in this order."""
    dims = getattr(u, "dims", ())
    if any(name in dims and dims.index(name) != place for place, name in enumerate(axes)):
        raise ValueError(f"The field has the dimensions {dims}. Transpose it to {tuple(axes)}.")


def read_grid(u: Any, t: Any, space: Mapping[str, Any], names: Any = None) -> Grid:
    """`u` is (time, *space[, field]). Each axis is given by its points or its step."""
    if not isinstance(space, Mapping) or not 1 <= len(space) <= 3 or "t" in space:
        raise ValueError('space must name one to three axes, as in {"x": xs}, none of them "t".')
    if not concrete(t, list(space.values())):
        raise ValueError(
            "The grid must be concrete: close over `t` and `space`, do not trace them."
        )
    axes = {"t": t, **space}
    check_dimensions(u, list(axes))
    u, labels, _ = read_numbers(u, "u")
    labels = labels if u.ndim > len(axes) else None
    expected = tuple(
        np.size(p) if np.ndim(p) else n
        for p, n in zip(axes.values(), (*u.shape, 0, 0, 0), strict=False)
    )
    if u.shape[: len(axes)] != expected or u.ndim > len(axes) + 1:
        swapped = sorted(u.shape[: len(axes)]) == sorted(expected)
        raise ValueError(
            f"u has shape {u.shape}, but ({', '.join(axes)}) is {expected}."
            + " Transpose it: time comes first, then space in the order named." * swapped
        )
    u = u.reshape(*expected, -1)
    if concrete(u) and not np.isfinite(u).all():
        place = tuple(int(i) for i in np.argwhere(~np.isfinite(u))[0])
        raise ValueError(
            f"u is {u[place]} at {place[:-1]}. A grid can have no masked or missing value: fill "
            "it in, or give the known samples to js.neural.discover."
        )
    dtype = working_dtype(u.dtype)
    clocks = [read_clock(p, n, name) for (name, p), n in zip(axes.items(), expected, strict=True)]
    points = []
    for axis, (name, clock) in enumerate(zip(axes, clocks, strict=True)):
        order = time_order(clock.times, name)
        u = u if order is None else u.take(order, axis=axis)
        points.append(clock.times if order is None else clock.times[order])
    origins = tuple(float(clock.origin) for clock in clocks)
    if labels:
        fields, (table,) = stack_names(
            [Table(u.reshape(-1, len(labels)), labels, dtype)], names, "u", "u"
        )
        u = table.reshape(u.shape)
    else:
        fields = field_names(names, u.shape[-1])
    return Grid(
        u.astype(dtype, copy=False), tuple(axes), tuple(points), origins, fields, clocks[0].unit
    )
