"""Cut a library by an ensemble's inclusion probabilities, and fit again."""

import jax
from jaxtyping import ArrayLike, PRNGKeyArray

from jsindy._numerics.tracing import hyperparameter
from jsindy.core.model import Model
from jsindy.core.problem import Problem
from jsindy.ensembles.bootstrap import ensemble
from jsindy.ensembles.resampling import DropTerms, Rows
from jsindy.ensembles.statistics import inclusion
from jsindy.fitting.single import fit, prepare
from jsindy.solvers import LeastSquares, Solver


def cut(problem: Problem, models: Model, min_inclusion: ArrayLike = 0.5) -> Problem:
    """The problem with only the terms that at least this share of the members keep."""
    return problem.restrict(
        inclusion(models) >= hyperparameter("min_inclusion", min_inclusion, high=1)
    )


def refit(problem: Problem, models: Model, min_inclusion: ArrayLike = 0.5) -> Model:
    """Plain least squares on all the rows, with the terms that `cut` leaves."""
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
    """
    first, second = jax.random.split(key)
    problem, solver = prepare(problem, solver)
    scouts = ensemble(problem, solver, key=first, size=size, resampler=DropTerms(drop, Rows()))
    return ensemble(cut(problem, scouts, min_inclusion), solver, key=second, size=size)
