"""Weigh a problem's rows by the noise in them, so that choosing terms needs no threshold."""

import jax.numpy as jnp
import numpy as np
from jax import lax

from jsindy._numerics import concrete, cut, on_host
from jsindy.core import BY_ROW, Problem, kernel
from jsindy.estimation.fields import estimate_field
from jsindy.estimation.judgement import judge
from jsindy.estimation.paths.terms import choose_terms
from jsindy.estimation.pricing import priced
from jsindy.estimation.rounds import estimate
from jsindy.forms.formulation import Formulation
from jsindy.forms.observations import Observations
from jsindy.forms.pde.weak import WeakFieldProblem
from jsindy.forms.track import Tracked
from jsindy.forms.weak import WeakProblem


def whiten(problem: Problem) -> Problem:
    """The problem with its noise accounted for: C^(−½) times its rows, whose covariance is C.

    `fit` and `ensemble` do this given no solver. Weak rows become independent rows of variance 1,
    in one regression for all equations, around the states and coefficients that `discover` would
    find. So do the samples behind `discrete`, and behind `ode` and `pde` with their default
    derivatives. Rows that hold your own derivatives or weights stay as they are.

    Returns:
        Rows for any verb and solver, with `prices` that allow for the noise and for model error.
        Those that were whitened also carry the `verdict` on that model.

    Examples:
        >>> x, t, truth = js.datasets.lorenz(noise=0.1)
        >>> residuals = js.whiten(js.weak(x, t)).residuals(truth.coefficients)
        >>> print(f"{residuals.std():.1f}")
        1.0
    """
    if problem.prices is not None:
        return problem
    problem.require_rows("Choosing terms with no threshold")
    if not isinstance(problem, Formulation) or (unedited := problem.unedited()) is False:
        return priced(problem)
    weak = problem.weak_form()
    if weak is not None and (weak is problem or len(weak.features) > len(weak.terms)):
        problem = weak.replace(allowed=problem.allowed)
    if isinstance(problem, WeakFieldProblem):
        whitened = estimate_field(problem, problem.field).whitened
    elif isinstance(problem, Tracked):
        whitened = _seen_rows(choose_terms(problem).whitened)
    elif isinstance(problem, WeakProblem):
        whitened, count = _whitened(*problem.parts()), problem.tests * len(problem.system.states)
        tables = {name: cut(getattr(whitened, name), count) for name in BY_ROW}
        whitened = whitened.replace(**tables | {"weights": None})
    else:
        return priced(problem)
    if unedited is True:
        return whitened
    # The shapes cannot wait on traced values, so an edit that only those show fails every fit.
    return whitened.replace(targets=jnp.where(unedited, whitened.targets, jnp.nan))


def _seen_rows(problem: Problem) -> Problem:
    """Without the rows of values that are missing, if it is known which those are."""
    if not concrete(problem.weights):
        return problem
    seen = np.flatnonzero(np.asarray(problem.weights))
    tables = {name: on_host(lambda table: table[seen], getattr(problem, name)) for name in BY_ROW}
    return problem.replace(**tables | {"weights": None})


@kernel
def _whitened(problem: Problem, seen: Observations) -> Problem:
    found = estimate(problem, seen)
    return found.whitened.with_pricing(verdict=judge(*lax.stop_gradient((problem, seen, found)))[0])
