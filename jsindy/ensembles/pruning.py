"""Cut a library by an ensemble's inclusion probabilities, and fit again."""

from jaxtyping import ArrayLike

from jsindy.fitting import fit
from jsindy.model import Model
from jsindy.problem import Problem
from jsindy.solvers import LeastSquares
from jsindy.statistics import inclusion
from jsindy.tracing import hyperparameter


def cut(problem: Problem, models: Model, min_inclusion: ArrayLike = 0.5) -> Problem:
    """The problem with only the terms that at least this share of the members keep."""
    return problem.restrict(inclusion(models) >= hyperparameter("min_inclusion", min_inclusion, high=1))


def refit(problem: Problem, models: Model, min_inclusion: ArrayLike = 0.5) -> Model:
    """Plain least squares on all the rows, with the terms that `cut` leaves."""
    return fit(cut(problem, models, min_inclusion), LeastSquares())
