"""Weigh a problem's rows by the noise in them, so that choosing terms needs no threshold."""

from jsindy.fields.weak import WeakFieldProblem
from jsindy.forms import WeakProblem
from jsindy.problem import Problem
from jsindy.whitening.estimation import estimate
from jsindy.whitening.fields import estimate_field
from jsindy.whitening.pricing import priced


def whiten(problem: Problem) -> Problem:
    """The problem with its noise accounted for. `fit` and `ensemble` do this given no solver.

    Weak rows become independent rows of variance 1, in one regression for all equations, around
    the states and coefficients that `discover` would find. Other rows stay as they are. Either
    way each term gets a price, in `prices`, that allows for the noise and for model error.
    """
    if problem.prices is not None:
        return problem
    problem.require_rows("Choosing terms with no threshold")
    if isinstance(problem, WeakFieldProblem):
        return estimate_field(problem).whitened
    return estimate(problem).whitened if isinstance(problem, WeakProblem) else priced(problem)
