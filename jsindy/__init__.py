"""Find governing equations in measured data by sparse regression, in JAX."""

from jsindy import datasets, derivatives, library, neural, plot, rom, scores, solvers
from jsindy.core.constraints import constrain
from jsindy.core.model import Model
from jsindy.core.problem import Problem
from jsindy.core.status import Status
from jsindy.core.verdict import Verdict
from jsindy.data.noise import noise_level
from jsindy.discovery.odes import Plan, discover, plan
from jsindy.discovery.pdes import discover_pde
from jsindy.discovery.report import Report
from jsindy.ensembles.bootstrap import ensemble
from jsindy.ensembles.forecasting import Forecast, forecast, rank_starts, screen, weights
from jsindy.ensembles.pruning import cut, refit, two_stage
from jsindy.ensembles.resampling import Blocks, DropTerms, Resampler, Rows, Runs
from jsindy.ensembles.stability import stability_selection
from jsindy.ensembles.statistics import aggregate, inclusion, intervals, std
from jsindy.errors import FitError, FitWarning
from jsindy.estimation.whitening import whiten
from jsindy.fitting.least_squares import LeastSquaresResult, lstsq, regression
from jsindy.fitting.refinement import refine
from jsindy.fitting.single import fit
from jsindy.fitting.streaming import stream, stream_ode
from jsindy.fitting.sweeps import Selection, select, sweep
from jsindy.fitting.training import Training, train
from jsindy.forms.pde.strong import pde
from jsindy.forms.pde.weak import weak_pde
from jsindy.forms.strong import discrete, ode
from jsindy.forms.weak import weak
from jsindy.io.export import equations, to_frame, to_function, to_latex, to_sympy
from jsindy.io.files import load, save
from jsindy.library import Library
from jsindy.scores.achievability import achievability
from jsindy.simulation.pde import simulate_pde
from jsindy.simulation.runs import Run, simulate
from jsindy.solvers.base import Solver
from jsindy.solvers.greedy import FROLS, SSR
from jsindy.solvers.lasso import ElasticNet, Lasso
from jsindy.solvers.linear import NNLS, TLS, TSVD, LeastSquares
from jsindy.solvers.robust import Regressor, Trimmed
from jsindy.solvers.sr3 import SR3
from jsindy.solvers.stlsq import STLSQ
from jsindy.solvers.subset import BestSubset
from jsindy.solvers.tikhonov import Tikhonov
from jsindy.testing import check_solver

# fmt: off
__all__ = [  # noqa: RUF022
    "datasets", "derivatives", "library", "neural", "plot", "rom", "scores", "solvers",
    "discover", "discover_pde", "plan", "Plan", "Report", "Verdict",
    "ode", "discrete", "weak", "pde", "weak_pde", "regression", "stream", "stream_ode",
    "Library", "Problem", "constrain", "whiten", "noise_level",
    "Solver", "BestSubset", "STLSQ", "SR3", "SSR", "FROLS", "Lasso", "ElasticNet", "Trimmed",
    "LeastSquares", "Tikhonov", "TSVD", "TLS", "NNLS", "Regressor", "check_solver",
    "fit", "refine", "lstsq", "LeastSquaresResult", "sweep", "select", "Selection",
    "train", "Training", "Model", "Status", "FitError", "FitWarning",
    "ensemble", "Resampler", "Rows", "Blocks", "Runs", "DropTerms",
    "aggregate", "inclusion", "intervals", "std", "weights",
    "cut", "refit", "two_stage", "stability_selection", "achievability",
    "simulate", "simulate_pde", "Run", "forecast", "Forecast", "screen", "rank_starts",
    "equations", "to_latex", "to_sympy", "to_frame", "to_function", "save", "load",
]
