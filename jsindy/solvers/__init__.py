"""Solvers: a reduced problem in, coefficients and a status out."""

from jsindy.core import Reduced
from jsindy.solvers.base import RowSolver, Solution, Solver
from jsindy.solvers.greedy import FROLS, SSR
from jsindy.solvers.lasso import ElasticNet, Lasso
from jsindy.solvers.linear import NNLS, TLS, TSVD, LeastSquares
from jsindy.solvers.refit import refit
from jsindy.solvers.robust import Regressor, Trimmed
from jsindy.solvers.sr3 import SR3
from jsindy.solvers.stlsq import STLSQ
from jsindy.solvers.subset import BestSubset
from jsindy.solvers.tikhonov import Tikhonov

__all__ = [
    "FROLS",
    "NNLS",
    "SR3",
    "SSR",
    "STLSQ",
    "TLS",
    "TSVD",
    "BestSubset",
    "ElasticNet",
    "Lasso",
    "LeastSquares",
    "Reduced",
    "Regressor",
    "RowSolver",
    "Solution",
    "Solver",
    "Tikhonov",
    "Trimmed",
    "refit",
]
