"""Least squares and sweeps of regularisers at the size of a large reduced model, beside opinf.

opinf's Tikhonov solver uses the normal equations, as jsindy does where they are accurate.
"""

import warnings
from collections.abc import Callable

import jax
import numpy as np
import opinf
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
        ("100 Tikhonov regularisers", peer.TikhonovSolver(method="normal"), diagonals),
        ("100 L2 regularisers", peer.L2Solver(), lambdas),
    ]:
        beside(
            name,
            lambda values=values: js.sweep(js.regression(a, b), js.Tikhonov, gamma=values),
            lambda solver=solver, values=values: loop(solver, values),
        )
    for name, ours, theirs in [
        ("Plain", js.LeastSquares(), peer.PlainSolver()),
        ("L2", js.Tikhonov(1.0), peer.L2Solver(1.0)),
        (
            "L2 per equation",
            js.Tikhonov(lambdas[:targets], per_equation=True),
            peer.L2DecoupledSolver(lambdas[:targets]),
        ),
        ("Tikhonov", js.Tikhonov(full), peer.TikhonovSolver(full, "normal")),
        ("Truncated SVD", js.TSVD(-3), peer.TruncatedSVDSolver(-3)),
        ("Total least squares", js.TLS(), peer.TotalLeastSquaresSolver()),
    ]:
        beside(name, lambda s=ours: js.lstsq(a, b, s), lambda s=theirs: s.fit(a, b.T).solve())


if __name__ == "__main__":
    least_squares(5000, 231, 20)
