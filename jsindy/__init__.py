"""Find governing equations in measured data by sparse regression, in JAX."""

from jsindy import derivatives, library, solvers
from jsindy.contract import check_solver
from jsindy.ensembles.members import ensemble
from jsindy.ensembles.pruning import cut, refit
from jsindy.fitting import fit
from jsindy.forms import discrete, ode, weak
from jsindy.discovery import Plan, Report, discover, plan
from jsindy.whitening import whiten
from jsindy.noise import noise_level
from jsindy.library import Library
from jsindy.model import Model
from jsindy.problem import Problem
from jsindy.resampling import Blocks, DropTerms, Resampler, Rows, Runs
from jsindy.simulation import Run, simulate
from jsindy.solvers import SR3, STLSQ, BestSubset, LeastSquares, Solver
from jsindy.statistics import aggregate, inclusion, intervals, std
from jsindy.status import FitError, FitWarning, Status
from jsindy.text import equations
