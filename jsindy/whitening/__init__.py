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
from jsindy.status import Status
from jsindy.tracing import HostArray, compiled, concrete
from jsindy.whitening.estimation import estimate
from jsindy.whitening.fields import estimate_field
from jsindy.whitening.pricing import priced
from jsindy.whitening.report import make_report


def whiten(problem: Problem) -> Problem:
    """The problem with its noise accounted for. `fit` and `ensemble` do this given no solver.

    Weak rows become independent rows of variance 1, in one regression for all equations, around
    the states and coefficients that `discover` would find. So do the samples behind `discrete`,
    and behind `ode` and `pde` with their default derivatives. Rows that hold your own derivatives
    or weights stay as they are. Either way each term gets a price, in `prices`, that allows for
    the noise and for model error.
    """
    if problem.prices is not None:
        return problem
    problem.require_rows("Choosing terms with no threshold")
    weak = _weak_form(problem)
    if weak is not None and len(weak.features) > len(weak.terms):
        problem = weak.replace(allowed=problem.allowed)
    if problem.weights is None and isinstance(problem, WeakFieldProblem):
        return estimate_field(problem).whitened
    if problem.weights is None and isinstance(problem, WeakProblem):
        rows = problem.observations.windows.count * len(problem.system.states)
        return _whitened(problem.for_whitening()).first_rows(rows)
    return priced(problem.replace(source=None))


@compiled
def _whitened(problem: WeakProblem) -> Problem:
    found, count = estimate(problem), len(problem.observations.x)
    status = make_report(*lax.stop_gradient((problem, found)), jnp.arange(count), count)[1]
    return found.whitened.replace(caveat=jnp.where(status <= Status.MISFIT.value, status, 0))


def _same(made: HostArray, now: HostArray) -> bool:
    """Whether a table is as it was made, and not edited as by `eqx.tree_at`. Traced values pass."""
    if made is now or made is None or now is None:
        return made is now
    return (
        np.array_equal(made, now, equal_nan=True)
        if concrete(made, now)
        else made.shape == now.shape
    )


def _weak_form(problem: Problem) -> Problem | None:
    """Of the problem's samples, if it has them and they are in stretches long enough."""
    source, system = problem.source, problem.system
    if source is None or not all(
        map(_same, source.rows, (problem.features, problem.targets, problem.weights))
    ):
        return None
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
