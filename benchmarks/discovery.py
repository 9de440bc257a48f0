"""The time that `discover` takes: on the suite beside PySINDy, on long records and on wide ones."""

import resource
import warnings
from collections.abc import Callable

import jax
import numpy as np
import pysindy as ps
from suite import Case, cases
from systems import LORENZ, lorenz, lorenz96, noisy, right_terms
from timing import compare, header, once, row, seconds, warm

import jsindy as js

jax.config.update("jax_enable_x64", True)
warnings.simplefilter("ignore")
# The suite's smallest library, the best-known system, and the two largest libraries.
FIRST_CALLS = ("odebench_01", "Lorenz", "HyperYan", "MooreSpiegel")


def ours(case: Case) -> Callable[[], js.Model]:
    runs, library = case.noisy(0.05, 0), js.library.polynomial(case.degree)
    return lambda: js.discover(runs, case.t, library)


def theirs(case: Case) -> Callable[[], ps.SINDy]:
    """PySINDy's weak form, with its default 100 windows built here, once for every call."""
    runs = case.noisy(0.05, 0)
    weak = ps.WeakPDELibrary(ps.PolynomialLibrary(case.degree), spatiotemporal_grid=case.t)
    return lambda: ps.SINDy(feature_library=weak).fit(runs, [case.t] * len(runs))


def suite() -> None:
    times = np.array([(warm(ours(case), 5), warm(theirs(case), 3)) for case in cases()])
    header("Suite at 5% noise", "jsindy", "PySINDy's weak form", "Ratio")
    compare("Median case", *np.median(times, axis=0))
    compare("Our worst case by that ratio", *max(times, key=lambda pair: pair[0] / pair[1]))
    for case in (case for case in cases() if case.name in FIRST_CALLS):
        jax.clear_caches()
        compare(f"First call, {case.name}", once(ours(case)), once(lambda c=case: theirs(c)()))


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
