"""How often `discover` finds the right terms, beside PySINDy's defaults and oracle.

The oracle is PySINDy's weak form at the best of 6 window widths and 50 thresholds, chosen for each
noisy record knowing the truth.
"""

import argparse
import collections
import functools
import warnings

import jax
import numpy as np
import pysindy as ps
import sklearn
from suite import Case, cases
from systems import error, right_terms
from timing import header, row

import jsindy as js

warnings.simplefilter("ignore")
sklearn.set_config(skip_parameter_validation=True)
LEVELS = (0, 0.01, 0.05, 0.1)
HALF_WIDTHS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2)  # of the record; PySINDy's default is 0.05


@functools.cache
def peer_weights(samples: int, half_width: float) -> tuple[np.ndarray, np.ndarray]:
    """WeakPDELibrary's quadrature on [0, 1] as two matrices, so that it is built once."""
    np.random.seed(0)
    grid = np.linspace(0, 1, samples)
    weak = ps.WeakPDELibrary(spatiotemporal_grid=grid, K=300, H_xt=half_width)
    matrices = np.zeros((2, 300, samples))
    for k, (window,) in enumerate(weak.inds_k):
        matrices[:, k, np.asarray(window)] = weak.fullweights0[k], -weak.fulltweights[k]
    return matrices[0], matrices[1]


def peer_rows(
    case: Case, runs: list[np.ndarray], half_width: float
) -> tuple[np.ndarray, np.ndarray]:
    integral, derivative = peer_weights(len(case.t), half_width)
    library = ps.PolynomialLibrary(case.degree).fit(runs[0])
    a = case.t[-1] * np.vstack([integral @ np.asarray(library.transform(x)) for x in runs])
    return a, np.vstack([derivative @ x for x in runs])


def oracle(case: Case, runs: list[np.ndarray]) -> np.ndarray:
    """The fit of least error among those with the right terms, or among all if none has them."""

    def error_if_right(rows: tuple[np.ndarray, np.ndarray]) -> float:
        (a, b), found = rows, np.zeros_like(case.truth)
        for equation, kept, target in zip(found, case.truth != 0, b.T, strict=True):
            equation[kept] = np.linalg.lstsq(a[:, kept], target)[0]
        return error(found, case.truth)

    # STLSQ ends with least squares on its terms, so in this order the first right fit is the best.
    wrong = []
    for a, b in sorted((peer_rows(case, runs, h) for h in HALF_WIDTHS), key=error_if_right):
        plain = [(h, False) for h in np.geomspace(1e-4, 3, 25)]
        scaled = [(h, True) for h in np.geomspace(1e-4, 1, 25) * np.linalg.norm(b, axis=0).max()]
        for threshold, normalize in plain[::-1] + scaled[::-1]:
            found = ps.STLSQ(threshold, 1e-10, normalize_columns=normalize).fit(a, b).coef_
            if right_terms(found, case.truth):
                return found
            wrong.append(found)
    return min(wrong, key=lambda found: error(found, case.truth))


def measure(case: Case, level: float, seed: int, full: bool) -> dict[str, list]:
    runs, library, truth = case.noisy(level, seed), js.library.polynomial(case.degree), case.truth
    model = js.discover(runs, case.t, library)
    found = {"jsindy": model.coefficients}
    right, flagged = right_terms(model.coefficients, truth), int(model.status) != 0
    scores = {f"Flagged, of jsindy's {'right' if right else 'wrong'} fits": [flagged]}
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
        scores[f"Coverage, {name}: right terms"] = covered * right
    return scores


def cell(name: str, values: list) -> str:
    if not values:
        return "–"
    if name.startswith("Flagged"):
        return f"{sum(values)} of {len(values)}"
    return f"{np.median(values):.2g}" if "error" in name else f"{np.mean(values):.1%}"


def scored(case: Case, level: float, draws: int, full: bool) -> dict[str, list]:
    scores = collections.defaultdict(list)
    for seed in range(draws if level else 1):
        for name, values in measure(case, level, seed, full).items():
            scores[name] += values
    return scores


def main(systems: list[Case], draws: int, full: bool) -> None:
    table = collections.defaultdict(lambda: collections.defaultdict(list))
    levels = [f"{level:.0%}" for level in LEVELS]
    header("jsindy's wrong fits, and how many of them are flagged", *levels)
    for case in systems:
        by_level = {level: scored(case, level, draws, full) for level in LEVELS}
        for level, scores in by_level.items():
            for name, values in scores.items():
                table[name][level] += values
        wrong = [scores["Flagged, of jsindy's wrong fits"] for scores in by_level.values()]
        if any(wrong):
            row(case.name, *(f"{len(flags)}, {sum(flags)}" if flags else "–" for flags in wrong))
    header(f"{len(systems)} systems, by noise", *levels)
    for name, by_level in sorted(table.items(), reverse=True):
        row(name, *(cell(name, by_level[level]) for level in LEVELS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=4)
    parser.add_argument("--float32", action="store_true", help="jsindy alone, in float32")
    parser.add_argument("--held-out", action="store_true", help="in place of the suite")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", not options.float32)
    main(cases(options.held_out), options.draws, not options.float32)
