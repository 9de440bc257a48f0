"""`neural.discover`: fit a network, choose terms, and refit both."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jsindy._numerics import compiled, progress
from jsindy.core import Model, Verdict
from jsindy.data import TableLike, TimesLike
from jsindy.estimation.pricing import degrees
from jsindy.estimation.trials.rivals import rivals
from jsindy.fitting.diagnosis import announce, judged
from jsindy.library import LibraryLike
from jsindy.neural.network import Field
from jsindy.neural.objective import Polished, descend, polish, trainable, with_parameters
from jsindy.neural.samples import read_samples
from jsindy.neural.trial import try_samples
from jsindy.solvers import BestSubset
from jsindy.solvers.solve import assemble, solve_rows

if TYPE_CHECKING:
    import optax

_CHUNK = 100  # optax steps between records
# The weight on the equation's residual. More would pass the network's own error off as terms.
_WARM_WEIGHT, _WEIGHTS = 0.03, (0.1, 0.1, *[0.3] * 6)
_POLISH_STEPS, _LEAST_ROUNDS = np.int32(10), 3
_PENALTY = 16.0  # in χ², for each factor of a term
_ALIKE = 0.1**2  # A network's higher derivatives are good to about a tenth.


class History(eqx.Module):
    """After each hundred optax steps, and then after each Gauss–Newton round.

    Attributes:
        misfit: The mean squared data misfit, as a share of the values' variance.
        residual: The equation's mean squared residual, in scaled units.
        coefficients: In the user's units.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> x = np.exp(-t) + 0.01 * np.random.default_rng(0).normal(size=100)
        >>> report = js.neural.discover({"t": t}, x, key=jax.random.key(0)).report
        >>> print(f"{np.sqrt(report.history.misfit[-1]) * x.std():.2f}")  # the noise
        0.01
    """

    misfit: Float[Array, " stages"]
    residual: Float[Array, " stages"]
    coefficients: Float[Array, "stages equations terms"]


class Surrogate(eqx.Module):
    """The `report` of a neural model: the fitted `field` as a function, and the `history`.

    The `verdict` says how well the model's runs follow the samples; None in a file of format 1.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> x = np.exp(-t) + 0.01 * np.random.default_rng(0).normal(size=100)
        >>> report = js.neural.discover({"t": t}, x, key=jax.random.key(0)).report
        >>> print(f"{report.field(t=1.2):.1f}")  # exp(−1.2)
        0.3
    """

    field: Field
    history: History
    verdict: Verdict | None = None


def discover(
    coordinates: Mapping[str, TimesLike],
    values: TableLike,
    library: LibraryLike | None = None,
    *,
    key: PRNGKeyArray,
    order: int = 1,
    names: Sequence[str] | None = None,
    network: Callable[[Array], Array] | None = None,
    optimiser: "optax.GradientTransformation | None" = None,
    steps: int = 800,
    show_progress: bool = True,
) -> Model[Surrogate]:
    """Find a PDE or an ODE from samples at scattered points, with no threshold.

    A network û is trained on the data misfit and the equation's residual, with a sparsity penalty:

        mean (û − u)² + w mean (∂ₜû − Ξ Θ(û))²

    Then, by turns, terms are chosen by what they add to the fit, and the network and those terms
    are refitted by Gauss–Newton steps.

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

    Returns:
        A model with coefficients over (equations, terms), and a `Surrogate` as its `report`.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> x = np.exp(-t) + 0.01 * np.random.default_rng(0).normal(size=100)
        >>> model = js.neural.discover({"t": t}, x, key=jax.random.key(0))
        >>> print(model.terms, np.round(model.coefficients).astype(int).tolist())
        ('1', 'x0', 'x0^2') [[0, -1, 0]]
    """
    system, task, start = read_samples(coordinates, values, library, order, names, network, key)
    optimiser, chunks = optimiser or _adam(), max(1, -(-steps // _CHUNK))
    field, memory, records = start.nameless, optimiser.init(trainable(start)), []
    for chunk in progress.bar(range(chunks), "Training", show_progress):
        weight = _WARM_WEIGHT * chunk / chunks
        parameters, memory, record = descend(task, field, optimiser.update, memory, weight, _CHUNK)
        field = with_parameters(field, parameters)
        records.append(jax.block_until_ready(record))
    everything = jnp.ones(task.system.shape, bool)
    done = polish(task, field, records[-1].coefficients, everything, _WEIGHTS[0], 1.0, np.int32(0))
    model, tie = _choose(done, task.values.size)
    for index, weight in enumerate(progress.bar(_WEIGHTS[1:], "Choosing terms", show_progress), 1):
        support, damping = model.support, min(float(done.damping), 10.0)
        done = polish(task, field, model.coefficients, support, weight, damping, _POLISH_STEPS)
        model, tie = _choose(done, task.values.size)
        records.append(done.record)
        field = with_parameters(field, done.parameters)
        if index >= _LEAST_ROUNDS and np.array_equal(support, model.support):
            break
    history = History(*(jnp.asarray(np.stack(each)) for each in zip(*records, strict=True)))
    sizes = jnp.abs(task.values * field.spread + field.mean).max(axis=0) if order == 1 else None
    verdict = try_samples(task, field, model.coefficients).replace(tie=tie)
    report = Surrogate(dataclasses.replace(field, axes=start.axes), history, verdict)
    rows = jnp.int32(len(task.values))
    model = model.replace(system=system, report=report, rows=rows, magnitudes=sizes)
    model = judged(model, verdict)
    announce(done.problem.replace(system=system), model, verdict=verdict)
    return model


@functools.cache
def _adam() -> "optax.GradientTransformation":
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
    inflation = (len(problem.features) / samples) ** 0.5
    errors = jax.tree.map(lambda error: error * inflation, model.standard_errors)
    return model.replace(standard_errors=errors), rivals(reduced, model, variance, _ALIKE).tie
