"""Equations from scattered samples, through a neural surrogate (DeepMoD, arXiv 1904.09406)."""

from jsindy.neural.discovery import History, Surrogate, discover
from jsindy.neural.network import Field

__all__ = ["Field", "History", "Surrogate", "discover"]
