"""Formulations: each turns data into the rows of a `Problem`."""

from jsindy.forms.strong import discrete, ode
from jsindy.forms.weak import WeakProblem, weak

__all__ = ["WeakProblem", "discrete", "ode", "weak"]
