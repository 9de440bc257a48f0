"""What a term must explain to be kept: more than noise would, and more than model error would."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jsindy._numerics import HostArray, column_norms, factor, lapack, rank_tolerance, squared
from jsindy.core import Problem, Reduced, System, kernel, reduce
from jsindy.estimation.trials.recurrence import model_error
from jsindy.forms.observations import Observations
from jsindy.solvers import refit
from jsindy.solvers.solve import rows_used
from jsindy.solvers.subset import default_penalty, noise_variance

_STRETCHES = 24
TOKEN_PRICE = 1e-3  # sheds terms that only round-off tells apart, whose Jacobian would be wild


class Excess(NamedTuple):
    """How whitened residuals fall short of independent noise."""

    inflation: Float[Array, ""]  # of the terms' χ²
    model_error: Float[Array, " equations"]  # the part of the squared residual that is systematic


def settled(new: Array, old: Array, errors: HostArray) -> Array:
    """Whether a round moved no coefficient by more than a fifth of its standard error."""
    return (jnp.abs(new - old) <= 0.2 * errors + 1e-5 * jnp.abs(new)).all()


def degrees(system: System) -> np.ndarray:
    """Each term's number of factors, with the constant counted as one."""
    return np.array([max(1, len(term.factors)) for term in system.terms.members])


def excess(
    whitened: Problem, reduced: Reduced, residuals: Array, seen: Observations, variables: Array
) -> Excess:
    places = seen.windows.apply(0, variables)[: len(residuals)]
    return Excess(
        _inflation(whitened, reduced, residuals, seen.rows),
        model_error(residuals, places, seen.rows, 3 * seen.windows.size),
    )


def _inflation(
    whitened: Problem, reduced: Reduced, residuals: Array, rows: Array
) -> Float[Array, ""]:
    """By how much the terms' χ² exceed those of independent rows of one variance.

    It is the sandwich estimate over stretches of time, averaged over the terms' directions.
    """
    columns, stretches = reduced.features.shape[1], jnp.minimum(_STRETCHES, rows // 3 + 1)
    scores = whitened.features.conj() * residuals.reshape(-1, 1) / column_norms(whitened.features)
    stretch = jnp.arange(len(scores)) // -(-rows * residuals.shape[1] // stretches)
    scores = (stretch == jnp.arange(_STRETCHES)[:, None]).astype(scores.dtype) @ scores
    upper = reduced.features[:columns] / reduced.scale
    sound = jnp.abs(jnp.diagonal(upper)) > 10 * rank_tolerance(upper.dtype)
    upper = jnp.where(sound[:, None] & sound, upper, jnp.eye(columns, dtype=upper.dtype))
    spread = squared(lapack.solve_lower(upper.conj().T, scores.T * sound[:, None])).sum()
    return jnp.fmax(spread * reduced.rows / (sound.sum() * squared(residuals).sum()), 1)


def _truncation_error(rates: Array) -> Array:
    """That of central differences: a sixth of their second difference, where they are smooth."""
    steps = jnp.diff(rates, axis=0)
    bend, size = jnp.diff(steps, axis=0), jnp.maximum(jnp.abs(steps[1:]), jnp.abs(steps[:-1]))
    return jnp.pad(jnp.where(jnp.abs(bend) < size / 2, bend / 6, 0), ((1, 1), (0, 0)))


@kernel
def priced(problem: Problem) -> Problem:
    """With prices for rows whose noise is not known, from the residuals of a fit on all terms."""
    frozen = lax.stop_gradient(problem)
    unconstrained = frozen.replace(system=frozen.system.without_prior())
    table, columns = frozen.table, frozen.features.shape[1]
    errors = [_truncation_error(table[:, columns:])] if problem.differenced else []
    triangle, width = factor(jnp.hstack([table, *errors])), table.shape[1]
    reduced = reduce(unconstrained, triangle[:width, :width], rows_used(frozen))
    full = refit(reduced)
    residuals = table[:, columns:] - table[:, :columns] @ full.coefficients.T
    # Smooth residuals hold fewer independent values than rows.
    total = squared(residuals).sum(axis=0)
    roughness = squared(jnp.diff(residuals, axis=0)).sum(axis=0)
    dependence = jnp.clip(jnp.nan_to_num(4 * total / roughness - 1), 1, reduced.rows / 4)
    price = default_penalty(reduced) * noise_variance(reduced, full) * dependence
    if problem.differenced:
        # The library can mimic truncation error so well that no residual shows it.
        mimicked = refit(reduced.replace(targets=triangle[:width, width:]))
        price = jnp.maximum(
            price, 4 * squared(reduced.features @ mimicked.coefficients.T).sum(axis=0)
        )
    prices = jnp.broadcast_to(price[:, None], reduced.required.shape)
    return problem.with_pricing(prices=reduced.per_term(prices))
