"""Cut a library by an ensemble's inclusion probabilities, and fit again."""

import jax
from jaxtyping import ArrayLike, PRNGKeyArray

from jsindy._numerics import hyperparameter
from jsindy.core import Model, Problem
from jsindy.ensembles.bootstrap import ensemble
from jsindy.ensembles.resampling import DropTerms, Rows
from jsindy.ensembles.statistics import inclusion
from jsindy.fitting.single import fit, prepare
from jsindy.solvers import LeastSquares, Solver


def cut(problem: Problem, models: Model, min_inclusion: ArrayLike = 0.5) -> Problem:
    """The problem with only the terms that at least this share of the members keep.

    Returns:
        The same rows, with `allowed` set over (equations, terms).

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> problem, key = js.ode(np.exp(-t), t), jax.random.key(0)
        >>> models = js.ensemble(problem, js.STLSQ(0.1), key=key)
        >>> js.cut(problem, models).allowed.tolist()  # of 1, x0 and x0^2
        [[False, True, False]]
    """
    least = hyperparameter("min_inclusion", min_inclusion, high=1)
    return problem.restrict(inclusion(models) >= least)


def refit(problem: Problem, models: Model, min_inclusion: ArrayLike = 0.5) -> Model:
    """Plain least squares on all the rows, with the terms that `cut` leaves.

    Returns:
        One model, whose coefficients are (equations, terms).

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> problem, key = js.ode(np.exp(-t), t), jax.random.key(0)
        >>> models = js.ensemble(problem, js.STLSQ(0.1), key=key)
        >>> print(js.refit(problem, models))
        x0' = -1.000 x0
    """
    return fit(cut(problem, models, min_inclusion), LeastSquares())


def two_stage(
    problem: Problem,
    solver: Solver | None = None,
    *,
    key: PRNGKeyArray,
    size: int = 1000,
    drop: int = 1,
    min_inclusion: ArrayLike = 0.5,
) -> Model:
    """A library ensemble, a `cut` by its inclusion, and a row ensemble on what is left.

    Members of the first stage lose `drop` terms and resample the rows too.

    Returns:
        The second ensemble, whose coefficients are (size, equations, terms).

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> problem, key = js.ode(np.exp(-t), t), jax.random.key(0)
        >>> print(js.aggregate(js.two_stage(problem, js.STLSQ(0.1), key=key, min_inclusion=0.9)))
        x0' = -1.000 x0
    """
    first, second = jax.random.split(key)
    problem, solver = prepare(problem, solver)
    scouts = ensemble(problem, solver, key=first, size=size, resampler=DropTerms(drop, Rows()))
    return ensemble(cut(problem, scouts, min_inclusion), solver, key=second, size=size)
