"""How often the verdict flags a right fit, and how often it passes one that fails.

odebench.json holds the 63 systems of ODEBench (d'Ascoli et al., 2023; MIT licence).
"""

import argparse
import collections
import itertools
import json
import warnings
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
import sympy
from suite import Case, cases
from systems import integrate, right_terms
from timing import header, row

import jsindy as js

warnings.simplefilter("ignore")
FIRST_SEED = 100  # The constants were set on lower ones.
MOST_CALLS = 100_000


def false_alarms(title: str, systems: list[Case], draws: int) -> None:
    cells = []
    for level in (0, 0.01, 0.05, 0.1):
        flagged = []
        for case, seed in itertools.product(systems, range(draws if level else 1)):
            runs = case.noisy(level, FIRST_SEED + seed)
            model = js.discover(runs, case.t, js.library.polynomial(case.degree))
            flagged += [int(model.status) != 0] * right_terms(model.coefficients, case.truth)
        cells.append(f"{sum(flagged)} of {len(flagged)}")
    row(title, *cells)


def reconstructs(field: Callable, x: np.ndarray, t: np.ndarray) -> bool:
    """ODEBench's test: a run from the true start has an R² above 0.9."""
    calls = iter(range(MOST_CALLS))
    try:
        run = integrate(lambda time, state: (next(calls), field(time, state))[1], x[0], t, 1e-7)
    except (StopIteration, AttributeError):  # out of calls, or stopped before the first time
        return False
    return run.shape == x.shape and ((run - x) ** 2).sum() < 0.1 * ((x - x.mean(axis=0)) ** 2).sum()


def odebench(draws: int) -> None:
    counts, levels = collections.defaultdict(collections.Counter), (0, 0.01, 0.05)
    for system in json.loads(Path(__file__).with_name("odebench.json").read_bytes()):
        states, t = sympy.symbols(f"x_:{len(system['rhs'])}"), np.linspace(0, system["t_end"], 512)
        field = sympy.lambdify([sympy.Dummy(), states], sympy.sympify(system["rhs"]))
        kind = next((word for word in ("chaotic", "complex") if word in system["about"]), "other")
        for (i, start), level in itertools.product(enumerate(system["x0"]), levels):
            x = integrate(field, start, t)
            for seed in range(draws if level else 1):
                rng = np.random.default_rng([FIRST_SEED + seed, i, *system["name"].encode()])
                try:
                    model = js.discover(x * (1 + level * rng.standard_normal(x.shape)), t)
                    passed, follows = not model.status, reconstructs(js.to_function(model), x, t)
                except js.FitError:
                    passed = follows = False
                counts["Fits"][level] += 1
                counts["Flagged or refused, and fail"][level] += not passed and not follows
                counts["Flagged, but reconstruct"][level] += not passed and follows
                counts[f"OK, but fail: {kind} systems"][level] += passed and not follows
    header("ODEBench, σ", *map(str, levels))
    for title, by_level in counts.items():
        row(title, *(str(by_level[level]) for level in levels))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--float64", action="store_true")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", options.float64)
    header("Right fits that are flagged", "0%", "1%", "5%", "10%")
    false_alarms("The suite", cases(), options.draws)
    false_alarms("The held-out systems", cases(held_out=True), options.draws)
    odebench(options.draws)
