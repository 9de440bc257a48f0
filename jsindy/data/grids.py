"""Fields on a grid, checked and put in order."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from jsindy._numerics import HostArray, concrete, unless_traced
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


def field_names(names: Iterable[str] | None, count: int) -> tuple[str, ...]:
    """A lone field is u, and several are u0, u1 and so on."""
    names = ["u"] if names is None and count == 1 else names
    return stack_names([read_table(np.zeros((1, count)), "u")], names, "u", "u")[0]


def check_dimensions(u: object, axes: list[str]) -> None:
    """An array that names its dimensions, as xarray's do, must have these axes in this order."""
    dims = getattr(u, "dims", ())
    if any(name in dims and dims.index(name) != place for place, name in enumerate(axes)):
        raise ValueError(f"The field has the dimensions {dims}. Transpose it to {tuple(axes)}.")


@unless_traced
def _refuse_holes(u: np.ndarray) -> None:
    if not np.isfinite(u).all():
        place = tuple(np.argwhere(~np.isfinite(u))[0].tolist())
        raise ValueError(
            f"u is {u[place]} at {place[:-1]}. A grid can have no masked or missing value: fill "
            "it in, or give the known samples to js.neural.discover."
        )


def read_grid(
    u: object, t: object, space: Mapping[str, object], names: Iterable[str] | None = None
) -> Grid:
    """`u` is (time, *space[, field]). Each axis is given by its points or its step."""
    if not isinstance(space, Mapping) or not 1 <= len(space) <= 3 or "t" in space:
        raise ValueError('space must name one to three axes, as in {"x": xs}, none of them "t".')
    if not concrete(t, list(space.values())):
        raise ValueError(
            "The grid must be concrete: close over `t` and `space`, do not trace them."
        )
    axes: dict[str, HostArray] = {"t": t, **space}
    check_dimensions(u, list(axes))
    values, labels, _ = read_numbers(u, "u")
    shape, labels = values.shape, labels if values.ndim > len(axes) else None
    given = zip(axes.values(), (*shape, 0, 0, 0), strict=False)
    expected = tuple(np.size(p) if np.ndim(p) else n for p, n in given)
    if shape[: len(axes)] != expected or len(shape) > len(axes) + 1:
        swapped = sorted(shape[: len(axes)]) == sorted(expected)
        raise ValueError(
            f"u has shape {shape}, but ({', '.join(axes)}) is {expected}."
            + " Transpose it: time comes first, then space in the order named." * swapped
        )
    values = values.reshape(*expected, -1)
    _refuse_holes(values)
    dtype = working_dtype(values.dtype)
    clocks = [read_clock(p, n, name) for (name, p), n in zip(axes.items(), expected, strict=True)]
    points = [clock.times for clock in clocks]
    for axis, name in enumerate(axes):
        if (order := time_order(points[axis], name)) is not None:
            values, points[axis] = values.take(order, axis=axis), points[axis][order]
    if labels:
        table = Table(values.reshape(-1, len(labels)), labels, dtype)
        fields, (ordered,) = stack_names([table], names, "u", "u")
        values = ordered.reshape(values.shape)
    else:
        fields = field_names(names, values.shape[-1])
    origins = tuple(float(clock.origin) for clock in clocks)
    values = values.astype(dtype, copy=False)
    return Grid(values, tuple(axes), tuple(points), origins, fields, clocks[0].unit)
