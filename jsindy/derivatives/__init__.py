"""Estimates of derivatives from samples."""

from jsindy.derivatives.base import Derivative, as_derivative
from jsindy.derivatives.local import FiniteDifference, SavitzkyGolay

__all__ = ["Derivative", "FiniteDifference", "SavitzkyGolay", "as_derivative"]
