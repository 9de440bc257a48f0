"""Runs of a single step: for a map, and for rows with no record behind them."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Inexact

from jsindy._numerics import column_norms, squared
from jsindy.core import Problem, Verdict
from jsindy.estimation.trials.recurrence import model_error, share

_COORDINATES = 8  # In more dimensions than this, the nearest row is not near.
_STRETCHES = 50  # A smoothed derivative's noise is shared over less than this part of the rows.


def try_rows(
    problem: Problem,
    coefficients: Inexact[Array, "equations terms"],
    signal: Inexact[Array, "rows equations"],
) -> Verdict:
    """Judge each row's residual against the size of `signal`.

    Noise is what does not recur, at the nearest state or, for a map, two steps later. The next
    step would not do: it shares a noisy sample.
    """
    weights, members = problem.row_weights, problem.system.terms.members
    used, root = (weights != 0)[:, None], jnp.sqrt(weights)[:, None]
    rows = len(used) - used[::-1].argmax()  # up to the last that counts
    errors = jnp.where(used, root * problem.residuals(coefficients), 0)
    errors /= column_norms(jnp.where(used, root * signal, 0))
    lowest = np.argsort([len(term.factors) for term in members], kind="stable")
    plain = [j for j in lowest if len(members[j].factors) == 1] or list(lowest)
    states = jnp.where(used, problem.features[:, np.array(plain[:_COORDINATES])], 0)
    total = squared(errors).sum(axis=0)
    shared = recurring = model_error(errors, states, rows, rows // _STRETCHES + 3)
    if problem.system.kind == "map":
        shared = jnp.maximum(shared, jnp.abs((errors[2:] * errors[:-2].conj()).sum(axis=0)))
    verdict = Verdict.of(total, total - shared, used.sum())
    return verdict.replace(recurring=share(recurring, total))
