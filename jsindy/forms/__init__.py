"""Formulations: each turns data into the rows of a `Problem`."""

from jsindy.forms.strong import discrete, ode

__all__ = ["discrete", "ode"]
