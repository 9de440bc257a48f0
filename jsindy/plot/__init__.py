"""Plots on matplotlib. Each draws on the axes `ax`, or on new ones, and returns them."""

from jsindy.plot.fits import (
    achievability,
    coefficients,
    distributions,
    history,
    inclusion,
    path,
    selection,
    stability,
)
from jsindy.plot.states import field, fit, forecast, phase

__all__ = [
    "achievability",
    "coefficients",
    "distributions",
    "field",
    "fit",
    "forecast",
    "history",
    "inclusion",
    "path",
    "phase",
    "selection",
    "stability",
]
