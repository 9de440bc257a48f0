"""Whiten a PDE's weak rows, and choose its terms.

On sine-like combinations of the test functions the rows' noise is nearly independent. Its size
there, and how it moves each term, are measured by adding simulated noise to the smoothed field.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jsindy._numerics import repeat, squared
from jsindy.core import Model, Pricing, Problem, Reduced, System, Verdict, kernel
from jsindy.estimation import pricing
from jsindy.estimation.trials.fields import try_field
from jsindy.estimation.trials.rivals import rivals
from jsindy.forms.pde.integrals import along, integrate
from jsindy.forms.pde.weak import FieldSamples
from jsindy.solvers import BestSubset
from jsindy.solvers.solve import assemble, reduce_rows
from jsindy.solvers.subset import default_penalty

_PROBES, _NEIGHBOURS = 4, 2
_DENSE_ROUNDS, _MOST_ROUNDS = 3, 12


def _probes(system: System, field: FieldSamples) -> Array:
    """(probes, *tests, terms + fields): what simulated noise does to the rows."""
    smooth = along(
        [axis.values[0] for axis in field.axes],
        along([axis.fit for axis in field.axes], field.values),
    )

    def rows(index: Array) -> Array:
        key = jax.random.fold_in(jax.random.key(0), index)
        size = field.floor * (index > 0)
        noise = size * jax.random.normal(key, smooth.shape, smooth.dtype)
        return integrate(system, field.axes, field.coordinates, smooth + noise, size)

    tables = lax.map(rows, jnp.arange(_PROBES + 1))
    return tables[1:] - tables[0]


def _local_mean(values: Array, axes: int) -> Array:
    """Over the probes, and over each mode's neighbours."""
    near = [
        np.abs(np.arange(n)[:, None] - np.arange(n)) <= _NEIGHBOURS
        for n in values.shape[1 : axes + 1]
    ]
    return along([jnp.asarray(n / n.sum(axis=1, keepdims=True)) for n in near], values.mean(axis=0))


def _residual(table: Array, coefficients: Array) -> Array:
    terms = coefficients.shape[1]
    return table[..., terms:] - table[..., :terms] @ coefficients.T


def _whitened(
    problem: Problem, table: Array, probes: Array, coefficients: Array, selecting: Array
) -> Problem:
    (equations, terms), axes = problem.system.shape, table.ndim - 1
    residual, noise = _residual(table, coefficients), _residual(probes, coefficients)
    size = jnp.abs(noise).max(axis=range(axes + 1))
    deviation = jnp.sqrt(_local_mean(squared(noise / size), axes)) * size
    residual, noise = residual / deviation, noise / deviation
    # The part of each term's noise that shows in the residual would bias the fit, so it is taken
    # out. Not while all terms are in: those that are mostly noise would then grow without limit.
    shared = selecting * _local_mean(noise.conj()[..., None] * probes[..., None, :terms], axes)
    features = (table[..., None, :terms] - shared * residual[..., None]) / deviation[..., None]
    targets = residual + (features * coefficients).sum(axis=-1)
    features = features[..., None, :] * jnp.eye(equations, dtype=deviation.dtype)[..., None]
    everything = jnp.ones(coefficients.shape, bool)
    return Problem(
        features.reshape(-1, equations * terms),
        targets.reshape(-1, 1),
        problem.system,
        allowed=problem.allowed,
        magnitudes=problem.magnitudes,
        pricing=Pricing(
            starts=jnp.stack([coefficients != 0, everything, ~everything]) | ~selecting
        ),
    )


class FieldEstimate(NamedTuple):
    model: Model
    whitened: Problem  # with the verdict
    reduced: Reduced
    variance: Float[Array, ""]  # of the whitened residual


@kernel
def estimate_field(problem: Problem, field: FieldSamples) -> FieldEstimate:
    """Whiten and fit by turns: with every term at first, and then choosing among them."""
    system, modes = problem.system, [axis.modes for axis in field.axes]
    plain_probes = _probes(system, field)
    plain = problem.table.reshape(plain_probes.shape[1:])
    table, probes = along(modes, plain), along(modes, plain_probes, 1)

    def step(state: tuple[Array, ...]) -> tuple[tuple[Array, ...], FieldEstimate]:
        coefficients, variance, rounds, _ = state
        selecting = rounds >= _DENSE_ROUNDS
        white = _whitened(problem, table, probes, coefficients, selecting)
        reduced = reduce_rows(white)
        # What is left over the noise is model error, and a term must explain half as much.
        model_error = reduced.rows / len(coefficients) * jnp.maximum(variance - 1.5, 0)
        price = default_penalty(reduced) * jnp.maximum(variance, 1) + model_error / 2
        prices = jnp.where(
            selecting, price * reduced.cast(pricing.degrees(system) ** 0.5), pricing.TOKEN_PRICE
        )
        prices = jnp.broadcast_to(prices, system.shape)
        reduced = reduced.replace(prices=reduced.per_coefficient(prices))
        found = BestSubset().solve(reduced)
        model = assemble(white, reduced, found)
        new = jnp.nan_to_num(reduced.with_fixed(found.coefficients))
        variance = reduced.squared_residuals(found.coefficients)[0] / reduced.rows
        settled = selecting & pricing.settled(new, coefficients, model.standard_errors)
        white = white.with_pricing(prices=prices, starts=model.support[None])
        return (new, variance, rounds + 1, settled), FieldEstimate(model, white, reduced, variance)

    zeros, one = jnp.zeros(system.shape, table.dtype), jnp.ones((), table.real.dtype)
    start = zeros, one, jnp.array(0), jnp.array(False)
    found = repeat(step, lambda state: ~state[3] & (state[2] < _MOST_ROUNDS), start)[0]
    verdict = _judge(*lax.stop_gradient((field, found, plain, plain_probes)))
    return found._replace(whitened=found.whitened.with_pricing(verdict=verdict))


def _judge(field: FieldSamples, found: FieldEstimate, table: Array, probes: Array) -> Verdict:
    coefficients = jnp.nan_to_num(found.model.coefficients)
    both = jnp.concatenate([table[None], probes])
    both = both.reshape(*both.shape[:2], -1, both.shape[-1])
    times = field.axes[0].weights[0] @ field.elapsed
    verdict = try_field(both[..., coefficients.shape[1] :], _residual(both, coefficients), times)
    return verdict.replace(
        tie=rivals(found.reduced, found.model, jnp.maximum(found.variance, 1)).tie
    )
