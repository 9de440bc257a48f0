"""The measurements behind the manual's advice: Lorenz, 5,000 samples, ten noise draws."""

import warnings

import numpy as np
from systems import LORENZ, error, lorenz, noisy, right_terms
from timing import header, row

import jsindy as js

warnings.simplefilter("ignore")
X, T = lorenz()
LEVELS, d = (0, 0.01, 0.05, 0.2), js.derivatives


def strong(solver: js.Solver, degree: int = 2, **options: object) -> object:
    return lambda x: js.fit(js.ode(x, T, js.library.polynomial(degree), **options), solver)


ROUTES = {
    "`FiniteDifference()`, `STLSQ(0.5)`": strong(js.STLSQ(0.5)),
    "`FiniteDifference(6)`": strong(js.STLSQ(0.5), derivative=d.FiniteDifference(6)),
    "`SavitzkyGolay()`": strong(js.STLSQ(0.5), derivative=d.SavitzkyGolay()),
    "`Smoothing()`": strong(js.STLSQ(0.5), derivative=d.Smoothing()),
    "Differences, degree 5": strong(js.STLSQ(0.5), 5),
    "Differences, `STLSQ(0.5, ridge=1000)`": strong(js.STLSQ(0.5, 1000)),
    "Differences, `SR3(0.5)`": strong(js.SR3(0.5)),
    "Differences, `Lasso(1)`": strong(js.Lasso(1.0)),
    "`ode`, no solver": strong(None),
    "`weak`, `STLSQ(0.5)`": lambda x: js.fit(js.weak(x, T), js.STLSQ(0.5)),
    "`discover`": lambda x: js.discover(x, T),
}


def cell(fits: list[np.ndarray]) -> str:
    right = sum(right_terms(found, LORENZ) for found in fits)
    return f"{right}, {np.median([error(found, LORENZ) for found in fits]):.0e}"


if __name__ == "__main__":
    header("Right terms of 10, and median error", *(f"{level:.0%} noise" for level in LEVELS))
    for name, route in ROUTES.items():
        fits = [
            [route(noisy(X, level, seed)).coefficients for seed in range(10)] for level in LEVELS
        ]
        row(
            name,
            *(cell(cs) for cs in fits),
        )
