"""Weigh a problem's rows by the noise in them, so that choosing terms needs no threshold."""

import jax.numpy as jnp
import numpy as np
from jax import lax

from jsindy.data.sources import GridSamples, Samples
from jsindy.fields.weak import WeakFieldProblem, points_needed, weak_field_problem
from jsindy.forms import WeakProblem
from jsindy.forms.observations import finest_cell
from jsindy.forms.weak import samples_needed, weak_problem
from jsindy.problem import Problem
from jsindy.tracing import compiled, concrete
from jsindy.whitening.estimation import estimate
from jsindy.whitening.fields import estimate_field
from jsindy.whitening.judgement import judge
from jsindy.whitening.pricing import priced


def whiten(problem: Problem) -> Problem:
    """The problem with its noise accounted for. `fit` and `ensemble` do this given no solver.

    Weak rows become independent rows of variance 1, in one regression for all equations, around
    the states and coefficients that `discover` would find. So do the samples behind `discrete`,
    and behind `ode` and `pde` with their default derivatives. Rows that hold your own derivatives
    or weights stay as they are. Either way each term gets a price, in `prices`, that allows for
    the noise and for model error. Whitened rows also carry the `verdict` on that model.
    """
    if problem.prices is not None:
        return problem
    problem.require_rows("Choosing terms with no threshold")
    unedited = problem.unedited()
    if concrete(unedited) and not unedited:
        return priced(problem.as_rows())
    weak = _weak_form(problem)
    if weak is not None and len(weak.features) > len(weak.terms):
        problem = weak.replace(allowed=problem.allowed)
    if isinstance(problem, WeakFieldProblem):
        whitened = estimate_field(problem.as_rows()).whitened
    elif isinstance(problem, WeakProblem):
        rows = problem.observations.windows.count * len(problem.system.states)
        whitened = _whitened(problem.for_whitening()).first_rows(rows)
    else:
        return priced(problem.as_rows())
    if concrete(unedited):
        return whitened
    # The shapes cannot wait on traced values, so an edit that only those show fails every fit.
    return whitened.replace(targets=jnp.where(unedited, whitened.targets, jnp.nan))


@compiled
def _whitened(problem: WeakProblem) -> Problem:
    found = estimate(problem)
    return found.whitened.replace(verdict=judge(*lax.stop_gradient((problem, found)))[0])


def _weak_form(problem: Problem) -> Problem | None:
    """Of the problem's samples, if it has them and they are in stretches long enough."""
    source, system = problem.source, problem.system
    if (
        isinstance(source, GridSamples)
        and (source.values.shape[:-1] >= points_needed(system)).all()
    ):
        return weak_field_problem(source.grid(), system, {})
    if not isinstance(source, Samples):
        return None
    record = source.record()
    kept = tuple(part for part in record.segments if len(part.t) >= samples_needed(system.order))
    samples = np.sum([len(part.t) for part in kept], dtype=int)
    if samples < 0.9 * len(source.t):
        return None
    # The cell follows from the shapes alone, so that jit and vmap change no result.
    return weak_problem(
        record._replace(segments=kept), system, finest_cell(samples, len(system.terms))
    )
