"""Solvers: a reduced problem in, coefficients and a status out."""

from jsindy.reduced import Reduced
from jsindy.solvers.base import Solution, Solver
from jsindy.solvers.linear import LeastSquares
from jsindy.solvers.refit import refit
from jsindy.solvers.sr3 import SR3
from jsindy.solvers.stlsq import STLSQ
from jsindy.solvers.subset import BestSubset

__all__ = ["SR3", "STLSQ", "BestSubset", "LeastSquares", "Reduced", "Solution", "Solver", "refit"]
