"""Find governing equations in measured data by sparse regression, in JAX."""

from jsindy import datasets, derivatives, library, neural, plot, rom, scores, solvers
from jsindy.core import Model, Problem, Status, Verdict, constrain
from jsindy.data import noise_level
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
from jsindy.fitting.assimilation import Assimilation, assimilate
from jsindy.fitting.known import estimate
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
from jsindy.solvers import (
    FROLS,
    NNLS,
    SR3,
    SSR,
    STLSQ,
    TLS,
    TSVD,
    BestSubset,
    ElasticNet,
    Lasso,
    LeastSquares,
    Regressor,
    Solver,
    Tikhonov,
    Trimmed,
)
from jsindy.testing import check_solver

# fmt: off
__all__ = [  # noqa: RUF022
    "datasets", "derivatives", "library", "neural", "plot", "rom", "scores", "solvers",
    "discover", "discover_pde", "plan", "Plan", "Report", "Verdict",
    "estimate", "assimilate", "Assimilation",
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
