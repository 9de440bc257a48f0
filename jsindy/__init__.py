"""Find governing equations in measured data by sparse regression, in JAX."""

from jsindy import derivatives, library, rom, scores, solvers
from jsindy.contract import check_solver
from jsindy.ensembles.members import ensemble
from jsindy.ensembles.pruning import cut, refit, two_stage
from jsindy.ensembles.forecasting import Forecast, forecast, rank_starts, screen, weights
from jsindy.ensembles.stability import achievability, stability_selection
from jsindy.refinement import refine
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
from jsindy.solvers import FROLS, NNLS, SR3, SSR, STLSQ, TLS, TSVD, BestSubset, ElasticNet, Lasso, LeastSquares, Regressor, Solver, Tikhonov, Trimmed
from jsindy.constraints import constrain
from jsindy.least_squares import LeastSquaresResult, lstsq, regression
from jsindy.selection import Selection, select, sweep
from jsindy.training import Training, train
from jsindy.statistics import aggregate, inclusion, intervals, std
from jsindy.status import FitError, FitWarning, Status
from jsindy.text import equations
