"""`neural.discover`: fit a network, choose terms, and refit both."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jsindy._numerics.compilation import compiled
from jsindy.core.model import Model
from jsindy.core.system import System, primed
from jsindy.core.verdict import Verdict
from jsindy.data import limits, read_clock, read_table
from jsindy.data.grids import field_names
from jsindy.data.tables import Table, stack_names
from jsindy.estimation.pricing import degrees
from jsindy.estimation.trials.rivals import rivals
from jsindy.fitting import progress
from jsindy.fitting.diagnosis import announce, judged
from jsindy.library import LibraryLike, as_library, pde, polynomial
from jsindy.library.partials import bind_fields
from jsindy.library.terms import Partial
from jsindy.neural.network import Field, Network
from jsindy.neural.objective import Polished, Task, descend, polish, trainable, with_parameters
from jsindy.neural.trial import try_samples
from jsindy.solvers import BestSubset
from jsindy.solvers.solve import assemble, solve_rows

_HIDDEN, _COLLOCATION, _MOST_PARAMETERS = [16] * 4, 1000, 10_000
_CHUNK = 100  # optax steps between records
# The weight on the equation's residual. More would pass the network's own error off as terms.
_WARM_WEIGHT, _WEIGHTS = 0.03, (0.1, 0.1, *[0.3] * 6)
_POLISH_STEPS, _LEAST_ROUNDS = 10, 3
_PENALTY = 16.0  # in χ², for each factor of a term
_ALIKE = 0.1**2  # A network's higher derivatives are good to about a tenth.


class History(eqx.Module):
    """After each hundred optax steps, and then after each Gauss–Newton round.

    Attributes:
        misfit: The mean squared data misfit, as a share of the values' variance.
        residual: The equation's mean squared residual, in scaled units.
        coefficients: In the user's units.
    """

    misfit: Float[Array, " stages"]
    residual: Float[Array, " stages"]
    coefficients: Float[Array, "stages equations terms"]


class Surrogate(eqx.Module):
    """The `report` of a neural model: the fitted `field` as a function, and the `history`.

    The `verdict` says how well the model's runs follow the samples; None in a file of format 1.
    """

    field: Field
    history: History
    verdict: Verdict | None = None


def discover(
    coordinates: Mapping[str, Any],
    values: Any,
    library: LibraryLike | None = None,
    *,
    key: PRNGKeyArray,
    order: int = 1,
    names: Sequence[str] | None = None,
    network: Callable[[Array], Array] | None = None,
    optimiser: Any = None,
    steps: int = 800,
    show_progress: bool = True,
) -> Model:
    """Find a PDE or an ODE from samples at scattered points, with no threshold.

    A network is trained on the data misfit, the equation's residual and a sparsity penalty. Then,
    by turns, terms are chosen by what they add to the fit, and the network and those terms are
    refitted by Gauss–Newton steps. `model.report` holds the `field` and the `history`.

    Args:
        coordinates: Each sample's "t" and, for a PDE, its space coordinates, by name.
        values: (samples,), or (samples, fields); real.
        library: By default `library.pde(2, 2)`, or quadratic polynomials for an ODE.
        key: For the network's starting weights.
        order: The time derivative on the left.
        names: The fields' names.
        network: An equinox module from a vector of coordinates to a vector of fields, with smooth
            activations. By default four tanh layers of 16.
        optimiser: From optax; Adam at 0.01 by default.
        steps: How many steps it takes.
        show_progress: Whether to show a bar in a terminal or a notebook.
    """
    task, start = _read(coordinates, values, library, order, names, network, key)
    optimiser, chunks = optimiser or _adam(), max(1, -(-steps // _CHUNK))
    field, memory, records = start, optimiser.init(trainable(start)), []
    for chunk in progress.bar(range(chunks), "Training", show_progress):
        weight = _WARM_WEIGHT * chunk / chunks
        parameters, memory, record = descend(task, field, optimiser.update, memory, weight, _CHUNK)
        field = with_parameters(start, parameters)
        records.append(jax.block_until_ready(record))
    everything = jnp.ones(task.system.shape, bool)
    done = polish(task, field, records[-1].coefficients, everything, _WEIGHTS[0], 1.0, np.int32(0))
    model, tie = _choose(done, task.values.size)
    for index, weight in enumerate(progress.bar(_WEIGHTS[1:], "Choosing terms", show_progress), 1):
        support, damping = model.support, min(float(done.damping), 10.0)
        done = polish(
            task, field, model.coefficients, support, weight, damping, np.int32(_POLISH_STEPS)
        )
        model, tie = _choose(done, task.values.size)
        records.append(done.record)
        field = with_parameters(start, done.parameters)
        if index >= _LEAST_ROUNDS and np.array_equal(support, model.support):
            break
    history = History(*(jnp.asarray(np.stack(each)) for each in zip(*records, strict=True)))
    sizes = jnp.abs(task.values * field.spread + field.mean).max(axis=0) if order == 1 else None
    verdict = try_samples(task, field, model.coefficients).replace(tie=tie)
    model = model.replace(
        report=Surrogate(field, history, verdict),
        rows=jnp.int32(len(task.values)),
        magnitudes=sizes,
    )
    model = judged(model, verdict)
    announce(done.problem, model, verdict=verdict)
    return model


@functools.cache
def _adam() -> Any:
    import optax

    return optax.adam(0.01)


@compiled
def _choose(done: Polished, samples: int) -> tuple[Model, Array]:
    """The model, and any tie between terms."""
    system, variance = done.problem.system, done.record.misfit
    prices = _PENALTY * variance * jnp.asarray(degrees(system), variance.dtype)
    problem = done.problem.with_pricing(prices=jnp.broadcast_to(prices, system.shape))
    reduced, found = solve_rows(problem, BestSubset())
    model = assemble(problem, reduced, found)
    # Only the samples' rows hold noise.
    errors = model.standard_errors * (len(problem.features) / samples) ** 0.5  # pyright: ignore
    return model.replace(standard_errors=errors), rivals(reduced, model, variance, _ALIKE).tie


def _system(
    table: Table,
    axes: tuple[str, ...],
    library: LibraryLike | None,
    order: int,
    names: Any,
    unit: str | None,
) -> System:
    if len(axes) > 1:
        fields = field_names(names or table.labels, table.values.shape[1])
        terms = bind_fields(pde() if library is None else library, fields, axes, order)
        return System(terms, fields, (), "pde", order, unit, axes=axes)
    states = stack_names([table], names, "x", "values")[0]
    places = [divmod(i, len(states)) for i in range(order * len(states))]
    variables = [
        Partial(name, i, [k]) for name, (k, i) in zip(primed(states, order), places, strict=True)
    ]
    terms = as_library(polynomial(2) if library is None else library).bind(variables)
    return System(terms, states, (), "ode", order, unit)


def _collocation(points: np.ndarray) -> Array:
    """Some of the samples' own points or, if they are few, points between them as well."""
    rng = np.random.default_rng(0)
    ends = points[rng.integers(len(points), size=(2, _COLLOCATION))]
    between = ends[0] + rng.random((_COLLOCATION, 1), points.dtype) * (ends[1] - ends[0])
    return jnp.asarray(np.concatenate([rng.permutation(points), between])[:_COLLOCATION])


def _read(
    coordinates: Mapping[str, Any],
    values: Any,
    library: LibraryLike | None,
    order: int,
    names: Any,
    network: Any,
    key: PRNGKeyArray,
) -> tuple[Task, Field]:
    if "t" not in coordinates:
        raise ValueError(
            f'The coordinates must include the time, "t", but are {list(coordinates)}.'
        )
    axes, table = (
        ("t", *(name for name in coordinates if name != "t")),
        read_table(values, "values"),
    )
    clocks = [read_clock(coordinates[name], None, name, grid=False) for name in axes]
    if {len(clock.times) for clock in clocks} != {len(table.values)}:
        raise ValueError(
            f"There are {len(table.values)} values, but {[len(c.times) for c in clocks]} of {axes}."
        )
    if names is not None and table.labels:
        table = table._replace(values=stack_names([table], names, "x", "values")[1][0], labels=None)
    points = np.column_stack([clock.times for clock in clocks])
    known = ~np.isnan(np.hstack([points, table.values])).any(axis=1)
    points, values, dtype = points[known], table.values[known], table.dtype
    centre, reach = (points.max(axis=0) + points.min(axis=0)) / 2, np.ptp(points, axis=0) / 2
    mean, spread = values.mean(axis=0), values.std(axis=0)
    system = _system(table, axes, library, order, names, clocks[0].unit)
    if flat := [
        name for name, size in zip(axes + system.states, [*reach, *spread], strict=True) if not size
    ]:
        raise ValueError(f"Every sample has the same {flat[0]}, so leave it out.")
    if np.iscomplexobj(values):
        raise ValueError(
            "The values must be real. Give the real and imaginary parts as two fields."
        )
    network = network or Network.of([len(axes), *_HIDDEN, len(mean)], key, dtype)
    origins = np.array([clock.origin for clock in clocks])
    field = Field(
        network,
        centre + origins,
        reach.astype(dtype),
        mean.astype(dtype),
        spread.astype(dtype),
        axes,
    )
    if (size := sum(leaf.size for leaf in jax.tree.leaves(trainable(field)))) > _MOST_PARAMETERS:
        raise ValueError(
            f"The network has {size:,} parameters, and the limit is {_MOST_PARAMETERS:,}."
        )
    limits.check_numbers("The network's Jacobian", "Use fewer samples.", values.size, size)
    scaled = ((points - centre) / reach).astype(dtype)
    return Task(
        scaled, ((values - mean) / spread).astype(dtype), _collocation(scaled), system
    ), field  # pyright: ignore
