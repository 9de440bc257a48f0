"""Find governing equations in measured data by sparse regression, in JAX."""

from jsindy import datasets, derivatives, library, neural, plot, rom, scores, solvers
from jsindy.constraints import constrain
from jsindy.contract import check_solver
from jsindy.discovery import Plan, Report, discover, plan
from jsindy.discovery.fields import discover_pde
from jsindy.ensembles.forecasting import Forecast, forecast, rank_starts, screen, weights
from jsindy.ensembles.pruning import cut, refit, two_stage
from jsindy.ensembles.stability import achievability, stability_selection
from jsindy.export import to_frame, to_function, to_latex, to_sympy
from jsindy.fields.evolution import simulate_pde
from jsindy.fields.strong import pde
from jsindy.fields.weak import weak_pde
from jsindy.fitting import fit
from jsindy.forms import discrete, ode, weak
from jsindy.least_squares import LeastSquaresResult, lstsq, regression
from jsindy.library import Library
from jsindy.members import ensemble
from jsindy.model import Model
from jsindy.noise import noise_level
from jsindy.problem import Problem
from jsindy.refinement import refine
from jsindy.resampling import Blocks, DropTerms, Resampler, Rows, Runs
from jsindy.selection import Selection, select, sweep
from jsindy.simulation import Run, simulate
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
from jsindy.statistics import aggregate, inclusion, intervals, std
from jsindy.status import FitError, FitWarning, Status
from jsindy.storage import load, save
from jsindy.streaming import stream, stream_ode
from jsindy.text import equations
from jsindy.training import Training, train
from jsindy.verdict import Verdict
from jsindy.whitening import whiten

__all__ = [
    "FROLS",
    "NNLS",
    "SR3",
    "SSR",
    "STLSQ",
    "TLS",
    "TSVD",
    "BestSubset",
    "Blocks",
    "DropTerms",
    "ElasticNet",
    "FitError",
    "FitWarning",
    "Forecast",
    "Lasso",
    "LeastSquares",
    "LeastSquaresResult",
    "Library",
    "Model",
    "Plan",
    "Problem",
    "Regressor",
    "Report",
    "Resampler",
    "Rows",
    "Run",
    "Runs",
    "Selection",
    "Solver",
    "Status",
    "Tikhonov",
    "Training",
    "Trimmed",
    "Verdict",
    "achievability",
    "aggregate",
    "check_solver",
    "constrain",
    "cut",
    "datasets",
    "derivatives",
    "discover",
    "discover_pde",
    "discrete",
    "ensemble",
    "equations",
    "fit",
    "forecast",
    "inclusion",
    "intervals",
    "library",
    "load",
    "lstsq",
    "neural",
    "noise_level",
    "ode",
    "pde",
    "plan",
    "plot",
    "rank_starts",
    "refine",
    "refit",
    "regression",
    "rom",
    "save",
    "scores",
    "screen",
    "select",
    "simulate",
    "simulate_pde",
    "solvers",
    "stability_selection",
    "std",
    "stream",
    "stream_ode",
    "sweep",
    "to_frame",
    "to_function",
    "to_latex",
    "to_sympy",
    "train",
    "two_stage",
    "weak",
    "weak_pde",
    "weights",
    "whiten",
]
