"""Estimates of derivatives from samples."""

from jsindy.derivatives.base import Derivative, as_derivative
from jsindy.derivatives.local import FiniteDifference, SavitzkyGolay
from jsindy.derivatives.regularised import Smoothing, TotalVariation
from jsindy.derivatives.spectral import Spectral

__all__ = [
    "Derivative",
    "FiniteDifference",
    "SavitzkyGolay",
    "Smoothing",
    "Spectral",
    "TotalVariation",
    "as_derivative",
]
