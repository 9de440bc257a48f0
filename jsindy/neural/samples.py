"""Scattered samples, read and scaled, and the untrained field that spans them."""

from collections.abc import Callable, Mapping, Sequence

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jsindy.core import System, primed
from jsindy.data import (
    Table,
    TableLike,
    TimesLike,
    field_names,
    limits,
    read_clock,
    read_table,
    stack_names,
)
from jsindy.library import LibraryLike, as_library, pde, polynomial
from jsindy.library.partials import bind_fields
from jsindy.library.terms import Partial
from jsindy.neural.network import Field, Network
from jsindy.neural.objective import Task, trainable

_HIDDEN, _COLLOCATION, _MOST_PARAMETERS = [16] * 4, 1000, 10_000


def read_samples(
    coordinates: Mapping[str, TimesLike],
    values: TableLike,
    library: LibraryLike | None,
    order: int,
    names: Sequence[str] | None,
    network: Callable[[Array], Array] | None,
    key: PRNGKeyArray,
) -> tuple[System, Task, Field]:
    """The system and the field have the user's names, and the task has none."""
    if "t" not in coordinates:
        given = list(coordinates)
        raise ValueError(f'The coordinates must include the time, "t", but are {given}.')
    axes = ("t", *(name for name in coordinates if name != "t"))
    table = read_table(values, "values")
    clocks = [read_clock(coordinates[name], None, name, grid=False) for name in axes]
    lengths = [len(clock.times) for clock in clocks]
    if set(lengths) != {len(table.values)}:
        raise ValueError(f"There are {len(table.values)} values, but {lengths} of {axes}.")
    if names is not None and table.labels:
        table = table._replace(values=stack_names([table], names, "x", "values")[1][0], labels=None)
    points = np.column_stack([clock.times for clock in clocks])
    known = ~np.isnan(np.hstack([points, table.values])).any(axis=1)
    points, samples, dtype = points[known], table.values[known], table.dtype
    centre, reach = (points.max(axis=0) + points.min(axis=0)) / 2, np.ptp(points, axis=0) / 2
    mean, spread = samples.mean(axis=0), samples.std(axis=0)
    system = _system(table, axes, library, order, names, clocks[0].unit)
    for name, size in zip(axes + system.states, [*reach, *spread], strict=True):
        if not size:
            raise ValueError(f"Every sample has the same {name}, so leave it out.")
    if np.iscomplexobj(samples):
        raise ValueError(
            "The values must be real. Give the real and imaginary parts as two fields."
        )
    network = network or Network.of([len(axes), *_HIDDEN, len(mean)], key, dtype)
    middle = centre + np.array([clock.origin for clock in clocks])
    field = Field(network, middle, *(x.astype(dtype) for x in (reach, mean, spread)), axes=axes)
    if (size := sum(leaf.size for leaf in jax.tree.leaves(trainable(field)))) > _MOST_PARAMETERS:
        raise ValueError(
            f"The network has {size:,} parameters, and the limit is {_MOST_PARAMETERS:,}."
        )
    limits.check_numbers("The network's Jacobian", "Use fewer samples.", samples.size, size)
    points = ((points - centre) / reach).astype(dtype)
    samples = ((samples - mean) / spread).astype(dtype)
    task = Task(*jax.device_put((points, samples, _collocation(points))), system=system.nameless)
    return system, task, field


def _system(
    table: Table,
    axes: tuple[str, ...],
    library: LibraryLike | None,
    order: int,
    names: Sequence[str] | None,
    unit: str | None,
) -> System:
    if len(axes) > 1:
        fields = field_names(names or table.labels, table.values.shape[1])
        terms = bind_fields(pde() if library is None else library, fields, axes, order)
        return System(terms, fields, (), "pde", order, unit, axes=axes)
    states = stack_names([table], names, "x", "values")[0]
    lower = enumerate(primed(states, order))
    variables = [Partial(name, i % len(states), [i // len(states)]) for i, name in lower]
    terms = as_library(polynomial(2) if library is None else library).bind(variables)
    return System(terms, states, (), "ode", order, unit)


def _collocation(points: np.ndarray) -> np.ndarray:
    """Some of the samples' own points or, if they are few, points between them as well."""
    rng = np.random.default_rng(0)
    ends = points[rng.integers(len(points), size=(2, _COLLOCATION))]
    between = ends[0] + rng.random((_COLLOCATION, 1), points.dtype) * (ends[1] - ends[0])
    return np.concatenate([rng.permutation(points), between])[:_COLLOCATION]
