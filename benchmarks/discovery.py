"""The time that `discover` takes: on the suite beside PySINDy, on long records and on wide ones."""

import resource
import warnings

import jax
import numpy as np
import pysindy as ps
from suite import Case, cases
from systems import LORENZ, lorenz, lorenz96, noisy, right_terms
from timing import header, once, row, seconds, warm

import jsindy as js

jax.config.update("jax_enable_x64", True)
warnings.simplefilter("ignore")


def times(case: Case) -> tuple[float, float, float]:
    """Our first call, our later ones, and PySINDy's weak form with its default 100 windows."""
    runs, library = case.noisy(0.05, 0), js.library.polynomial(case.degree)

    def theirs() -> None:
        weak = ps.WeakPDELibrary(ps.PolynomialLibrary(case.degree), spatiotemporal_grid=case.t)
        ps.SINDy(feature_library=weak).fit(runs, [case.t] * len(runs))

    def ours() -> js.Model:
        return js.discover(runs, case.t, library)

    jax.clear_caches()
    return once(ours), warm(ours, 5), warm(theirs, 3)


def suite() -> None:
    first, ours, theirs = np.array([times(case) for case in cases()]).T
    case = cases()[first.argmax()]
    bagging = ps.EnsembleOptimizer(ps.STLSQ(), bagging=True, n_models=1000)
    peer = ps.SINDy(bagging, ps.PolynomialLibrary(case.degree))
    ensemble = once(lambda: peer.fit(case.noisy(0.05, 0), [case.t] * len(case.runs)))
    header("Suite at 5% noise", "jsindy", "PySINDy")
    row("Median case, beside the weak form", seconds(np.median(ours)), seconds(np.median(theirs)))
    worst = (ours / theirs).argmax()
    row("Our worst case by that ratio", seconds(ours[worst]), seconds(theirs[worst]))
    row(
        "Slowest first call, beside 1,000 members on that case",
        seconds(first.max()),
        seconds(ensemble),
    )


def scaling() -> None:
    header("Record, 1% noise", "Time", "Peak memory so far", "Result")

    def report(name: str, x: np.ndarray, step: float, verdict: object) -> None:
        model = js.discover(x, step)
        took, peak = (
            once(lambda: js.discover(x, step)),
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        )
        row(name, seconds(took), f"{peak / 2**20:.1f} GB", verdict(np.asarray(model.coefficients)))

    report(
        "Lorenz-96, 20 states, 2,000 samples",
        noisy(lorenz96(20, 2000)[0], 0.01),
        0.01,
        lambda c: f"{np.count_nonzero(c)} terms of 80",
    )
    x = noisy(lorenz(1_000_000)[0], 0.01)
    for samples in (10_000, 100_000, 1_000_000):
        report(
            f"Lorenz, {samples:,} samples",
            x[:samples],
            0.002,
            lambda c: "right terms" if right_terms(c, LORENZ) else "wrong terms",
        )


if __name__ == "__main__":
    scaling()
    suite()
