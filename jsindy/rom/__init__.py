"""Reduced-order models by operator inference (Peherstorfer and Willcox, 2016)."""

from jsindy.rom.basis import Basis, pod
from jsindy.rom.inference import ReducedModel, Search, fit, problem, search

__all__ = ["Basis", "ReducedModel", "Search", "fit", "pod", "problem", "search"]
