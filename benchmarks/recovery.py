"""How often `discover` finds the right terms on the suite, beside PySINDy's defaults and oracle.

The oracle is PySINDy's weak form at the best of 50 thresholds, chosen knowing the truth.
"""

import argparse
import collections
import functools
import itertools
import warnings

import jax
import numpy as np
import pysindy as ps
from suite import Case, cases
from systems import error, right_terms
from timing import header, row

import jsindy as js

warnings.simplefilter("ignore")
LEVELS = (0, 0.01, 0.05, 0.1)


@functools.cache
def peer_weights(samples: int) -> tuple[np.ndarray, np.ndarray]:
    """WeakPDELibrary's quadrature on [0, 1] as two matrices, so that it is built once."""
    np.random.seed(0)
    weak = ps.WeakPDELibrary(spatiotemporal_grid=np.linspace(0, 1, samples), K=300, H_xt=0.02)
    matrices = np.zeros((2, 300, samples))
    for k, (window,) in enumerate(weak.inds_k):
        matrices[:, k, np.asarray(window)] = weak.fullweights0[k], -weak.fulltweights[k]
    return matrices[0], matrices[1]


def oracle(case: Case, runs: list[np.ndarray]) -> np.ndarray:
    integral, derivative = peer_weights(len(case.t))
    library = ps.PolynomialLibrary(case.degree).fit(runs[0])
    a = case.t[-1] * np.vstack([integral @ np.asarray(library.transform(x)) for x in runs])
    b = np.vstack([derivative @ x for x in runs])
    plain = [(h, False) for h in np.geomspace(1e-4, 3, 25)]
    scaled = [(h, True) for h in np.geomspace(1e-4, 1, 25) * np.linalg.norm(b, axis=0).max()]
    fits = (ps.STLSQ(h, 1e-10, normalize_columns=n).fit(a, b).coef_ for h, n in plain + scaled)
    return min(fits, key=lambda c: (not right_terms(c, case.truth), error(c, case.truth)))


def measure(case: Case, level: float, seed: int, full: bool) -> dict[str, list]:
    runs, library, truth = case.noisy(level, seed), js.library.polynomial(case.degree), case.truth
    model = js.discover(runs, case.t, library)
    found = {"jsindy": model.coefficients}
    scores = {}
    intervals = {"analytic": model}
    if full:
        found["PySINDy's oracle"] = oracle(case, runs)
        peer = ps.SINDy(feature_library=ps.PolynomialLibrary(case.degree))
        found["PySINDy's defaults"] = peer.fit(runs, [case.t] * len(runs)).coefficients()
        intervals["ensemble"] = js.ensemble(
            js.weak(runs, case.t, library), size=200, key=jax.random.key(seed)
        )
    units = 10.0 ** np.random.default_rng(seed).choice([-6, 0, 6], len(truth) + 1)
    rescaled = js.discover([x * units[1:] for x in runs], case.t * units[0], library)
    scores["Same terms after a change of units"] = [(rescaled.support == model.support).all()]
    for name, coefficients in found.items():
        scores[f"Right terms: {name}"] = [right_terms(coefficients, truth)]
        scores[f"Median error: {name}"] = [error(coefficients, truth)]
    for name, source in intervals.items():
        low, high = map(np.asarray, js.intervals(source))
        covered = list(((low <= truth) & (truth <= high))[truth != 0])
        scores[f"Coverage, {name}: all fits"] = covered
        scores[f"Coverage, {name}: right terms"] = covered * right_terms(model.coefficients, truth)
    return scores


def main(draws: int, full: bool) -> None:
    table = collections.defaultdict(lambda: collections.defaultdict(list))
    for case in cases():
        for level, seed in itertools.product(LEVELS, range(draws)):
            if level or not seed:
                for name, values in measure(case, level, seed, full).items():
                    table[name][level] += values
    header("Noise", *(f"{level:.0%}" for level in LEVELS))
    for name, by_level in sorted(table.items(), reverse=True):
        show = (
            (lambda v: f"{np.median(v):.2g}")
            if "error" in name
            else (lambda v: f"{np.mean(v):.1%}")
        )
        row(name, *(show(by_level[level]) for level in LEVELS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=4)
    parser.add_argument("--float32", action="store_true", help="jsindy alone, in float32")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", not options.float32)
    main(options.draws, not options.float32)
