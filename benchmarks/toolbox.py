"""Least squares, solvers, derivatives and gradient training, each beside its peer."""

import sys
import warnings
from collections.abc import Callable

import jax
import numpy as np
import opinf
import pysindy as ps
from scipy.interpolate import make_smoothing_spline
from scipy.optimize import nnls
from sklearn.linear_model import Lasso
from systems import heated_rod, lorenz, noisy
from timing import compare, header, once, seconds, warm

import jsindy as js

jax.config.update("jax_enable_x64", True)
warnings.simplefilter("ignore")


def beside(name: str, ours: Callable, theirs: Callable) -> None:
    first = once(ours)
    compare(name, warm(ours), warm(theirs, 3), seconds(first))


def least_squares(rows: int, terms: int, targets: int) -> None:
    rng, peer = np.random.default_rng(0), opinf.lstsq
    a, b = rng.standard_normal((rows, terms)), rng.standard_normal((rows, targets))
    lambdas = np.geomspace(1e-3, 100, 100)
    diagonals, full = (
        np.outer(lambdas, rng.uniform(1, 2, terms)),
        rng.standard_normal((terms, terms)),
    )

    def loop(solver: peer.SolverTemplate, values: np.ndarray) -> list[np.ndarray]:
        solver.fit(a, b.T)
        return [setattr(solver, "regularizer", value) or solver.solve() for value in values]

    header(f"{rows:,} × {terms}, {targets} targets", "jsindy", "opinf", "Ratio", "First call")
    for name, solver, values in [
        ("100 Tikhonov regularisers", peer.TikhonovSolver, diagonals),
        ("100 L2 regularisers", peer.L2Solver, lambdas),
    ]:
        beside(
            name,
            lambda values=values: js.sweep(js.regression(a, b), js.Tikhonov, gamma=values),
            lambda solver=solver, values=values: loop(solver(values[0]), values),
        )
    for name, ours, theirs in [
        ("Plain", js.LeastSquares(), peer.PlainSolver()),
        ("L2", js.Tikhonov(1.0), peer.L2Solver(1.0)),
        (
            "L2 per equation",
            js.Tikhonov(lambdas[:targets], per_equation=True),
            peer.L2DecoupledSolver(lambdas[:targets]),
        ),
        ("Tikhonov", js.Tikhonov(full), peer.TikhonovSolver(full)),
        ("Truncated SVD", js.TSVD(-3), peer.TruncatedSVDSolver(-3)),
        ("Total least squares", js.TLS(), peer.TotalLeastSquaresSolver()),
    ]:
        beside(name, lambda s=ours: js.lstsq(a, b, s), lambda s=theirs: s.fit(a, b.T).solve())


def others(samples: int) -> None:
    x, t = lorenz(samples)
    x, d = noisy(x, 0.01), js.derivatives
    problem = js.ode(x, t, js.library.polynomial(3))
    a, b = np.asarray(problem.features), np.asarray(problem.targets)
    header(f"Lorenz, {samples:,} samples, 20 terms", "jsindy", "Peer", "Ratio", "First call")
    for name, ours, theirs in [
        ("SSR, PySINDy", js.SSR(), lambda: ps.SSR().fit(a, b)),
        ("FROLS, PySINDy", js.FROLS(), lambda: ps.FROLS().fit(a, b)),
        (
            "Trimmed SR3, PySINDy",
            js.Trimmed(js.SR3(0.1), 0.1),
            lambda: ps.SR3(trimming_fraction=0.1).fit(a, b),
        ),
        (
            "Lasso, scikit-learn",
            js.Lasso(1.0),
            lambda: Lasso(fit_intercept=False, precompute=True).fit(a, b),
        ),
        ("NNLS, SciPy", js.NNLS(), lambda: [nnls(a, column) for column in b.T]),
    ]:
        beside(name, lambda s=ours: js.lstsq(a, b, s), theirs)
    wave = np.sin(2 * np.pi * np.outer(np.arange(samples) / samples, [1, 2, 3]))
    trend = ps.SINDyDerivative(kind="trend_filtered", order=0, alpha=1e-2)
    for name, ours, theirs in [
        (
            "Finite differences, PySINDy",
            lambda: d.FiniteDifference()(x, t),
            lambda: ps.FiniteDifference()(x, t),
        ),
        (
            "Savitzky–Golay, PySINDy",
            lambda: d.SavitzkyGolay()(x, t),
            lambda: ps.SmoothedFiniteDifference()(x, t),
        ),
        (
            "Spectral, PySINDy",
            lambda: d.Spectral()(wave, t),
            lambda: ps.SpectralDerivative()(wave, t),
        ),
        (
            "Smoothing, SciPy",
            lambda: d.Smoothing()(x[:, 0], t),
            lambda: make_smoothing_spline(t, x[:, 0])(t, 1),
        ),
        (
            "Total variation on 500, PySINDy",
            lambda: d.TotalVariation(1e-4)(x[:500], t[:500]),
            lambda: trend(x[:500], t[:500]),
        ),
    ]:
        beside(name, ours, theirs)
    rod = heated_rod(np.cos, np.linspace(0, 4, samples // 5), samples // 10)
    beside(
        f"POD of {rod.shape}, opinf",
        lambda: js.rom.pod(rod, 8),
        lambda: opinf.basis.PODBasis(8).fit(rod.T),
    )


if __name__ == "__main__":
    shrink = 10 if "--small" in sys.argv else 1
    least_squares(*((500, 28, 6) if shrink > 1 else (5000, 231, 20)))
    others(5000 // shrink)
