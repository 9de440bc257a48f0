"""Records as they are measured: short, patchy and coarse ones, known forms, and their speed.

The measured tables are read from the folder JSINDY_DATA.
"""

import argparse
import dataclasses
import functools
import math
import types
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np
import systems
from scipy.integrate import odeint
from scipy.optimize import least_squares
from suite import Case, cases
from systems import noisy, right_terms, rmse, table, widened
from timing import compare, header, once, row, seconds, warm

import jsindy as js

warnings.simplefilter("ignore")
FIRST_SEED = 1000  # Lower seeds served to develop the estimator.
SCORES = ("Right terms", "Coverage, right terms", "Noise, reported over true", "Wrong fits flagged")


@dataclasses.dataclass
class Draw:
    x: np.ndarray | list[np.ndarray]
    t: np.ndarray
    truth: np.ndarray
    noise: np.ndarray
    u: np.ndarray | None = None

    @functools.cached_property
    def model(self) -> js.Model | None:
        try:
            return js.discover(self.x, self.t, u=self.u)
        except js.FitError:
            return None

    @property
    def right(self) -> bool:
        return self.model is not None and right_terms(self.model.coefficients, self.truth)


def sensed(x: np.ndarray, t: np.ndarray, truth: np.ndarray, level: float, seed: int) -> Draw:
    return Draw(noisy(x, level, seed), t, truth, level * x.std(axis=0))


def few(seed: int) -> Draw:
    t = np.linspace(0, 20, 25)
    return sensed(systems.lotka_volterra(t), t, systems.LOTKA_VOLTERRA, 0.05, seed)


def coarse(seed: int) -> Draw:
    return sensed(*systems.lorenz(300, 0.2), systems.LORENZ, 0.01, seed)


def in_turns(seed: int, rows: int) -> Draw:
    draw = sensed(*systems.lorenz(400, 0.025), systems.LORENZ, 0.05, seed)
    unseen = np.arange(400)[:, None] // rows % 3 != np.arange(3)
    return dataclasses.replace(draw, x=np.where(unseen, np.nan, draw.x))


def held(seed: int, rows: int) -> Draw:
    t = 0.2 * np.arange(200)
    u = np.random.default_rng([seed, 1]).standard_normal(len(t) // rows).repeat(rows)
    draw = sensed(systems.driven_in_steps(u, t), t, systems.DRIVEN, 0.02, seed)
    return dataclasses.replace(draw, u=u)


def noisy_input(seed: int, samples: int) -> Draw:
    def force(t: np.ndarray) -> np.ndarray:
        return np.sin(0.5 * t) + np.cos(1.1 * t)

    t = np.linspace(0, 20, samples)
    both = noisy(np.column_stack([x := systems.driven(force, t), force(t)]), INPUT_NOISE, seed)
    return Draw(both[:, :2], t, systems.DRIVEN, INPUT_NOISE[:2] * x.std(axis=0), both[:, 2])


def log_spaced(seed: int) -> Draw:
    t = np.geomspace(0.01, 100, 40)
    return sensed(systems.chain(t), t, systems.CHAIN, 0.02, seed)


def thinned(case: Case, seed: int) -> Draw:
    rng = np.random.default_rng([seed, 1])
    runs = [
        np.where(rng.random(x[::5].shape) < 0.5, np.nan, x[::5]) for x in case.noisy(0.02, seed)
    ]
    return Draw(runs, case.t[::5], case.truth, 0.02 * np.concatenate(case.runs).std(axis=0))


INPUT_NOISE = np.array([0.02, 0.02, 0.05])  # of the two states, and of the input
RECORDS: dict[str, Callable[[int], Draw]] = {
    "Lotka–Volterra, 25 samples, 5%": few,
    "Lorenz, 300 samples at step 0.2, 1%": coarse,
    "Lorenz, one state a row, 400 values, 5%": functools.partial(in_turns, rows=1),
    "Lorenz, one state for ten rows, 400 values, 5%": functools.partial(in_turns, rows=10),
    "An input held for 20 samples, 200 samples, 2%": functools.partial(held, rows=20),
    "An input held for one sample, 200 samples, 2%": functools.partial(held, rows=1),
    "An input with 5% noise, 1,000 samples, 2%": functools.partial(noisy_input, samples=1000),
    "An input with 5% noise, 50 samples, 2%": functools.partial(noisy_input, samples=50),
    "Two decays, 40 log-spaced times, 2%": log_spaced,
}


def scores(draws: list[Draw]) -> list[str]:
    """The noise is the median and the middle 80%, over the states of all fits."""
    covered, ratios = [], []
    for draw in draws:
        if draw.model is not None:
            ratios += list(np.asarray(draw.model.report.noise) / draw.noise)
        if draw.right:
            low, high = (widened(np.asarray(end), draw.truth) for end in js.intervals(draw.model))
            truth = widened(draw.truth, low)
            covered += list(((low <= truth) & (truth <= high))[truth != 0])
    flagged = [
        draw.model is None or int(draw.model.status) != 0 for draw in draws if not draw.right
    ]
    return [
        f"{len(draws) - len(flagged)} of {len(draws)}",
        f"{np.mean(covered):.1%}" if covered else "–",
        "{:.2f} ({:.2f} to {:.2f})".format(*np.percentile(ratios, [50, 10, 90])) if ratios else "–",
        f"{sum(flagged)} of {len(flagged)}" if flagged else "–",
    ]


def input_bias(draws: list[Draw]) -> str:
    """The mean error of the input's coefficient, which is 1, with that mean's standard error."""
    driven = [draw.model for draw in draws if draw.u is not None and draw.model is not None]
    errors = [float(model.coefficient("x1", "u0")) - 1 for model in driven]
    if not errors:
        return "–"
    return f"{np.mean(errors):+.2%} ± {np.std(errors, ddof=1) / len(errors) ** 0.5:.2%}"


def seeds(count: int) -> range:
    return range(FIRST_SEED, FIRST_SEED + count)


def simulated(options: argparse.Namespace) -> None:
    header("Record", *SCORES, "Mean error of the input's coefficient")
    for name, make in RECORDS.items():
        draws = [make(seed) for seed in seeds(options.draws or 10)]
        row(name, *scores(draws), input_bias(draws))


def suite(options: argparse.Namespace) -> None:
    header("A fifth of the rows, half of their values missing, 2%", *SCORES)
    chosen, every = cases(options.held_out)[: options.first], []
    for case in chosen:
        draws = [thinned(case, seed) for seed in seeds(options.draws or 2)]
        row(case.name, *scores(draws))
        every += draws
        jax.clear_caches()
    row(f"All {len(chosen)} systems", *scores(every))


def fit_influenza() -> Callable[[], js.Model]:
    counts = table("flu").set_index("day")[["in_bed"]]
    guess = {"beta": 1.0, "gamma": 0.5}
    return lambda: js.estimate(systems.influenza, guess, counts, counts.index, x0={"S": 762})


def fit_pinene() -> Callable[[], js.Model]:
    shares = table("pinene").set_index("t_min")
    guess, start = dict.fromkeys(systems.PINENE, 1e-4), shares.iloc[0].to_dict()
    return lambda: js.estimate(systems.pinene, guess, shares, shares.index, x0=start)


def measured(_: argparse.Namespace) -> None:
    def show(data: str, call: str, model: js.Model, result: str) -> None:
        row(data, f"`{call}`", result, js.Status(int(model.status)).name)

    header("Data", "Call", "Result", "Status")
    counts = table("gause_competition").set_index("day")
    model = js.discover(counts, counts.index)
    run = js.simulate(model, model.report.states[0], counts.index).states
    errors = "RMSE {:.1f} and {:.1f}".format(*rmse(run, counts))
    show("Gause's competition", "discover", model, f"{model.support.sum()} terms; {errors}")

    model = js.discover(table("enso")[["nino34", "wwv"]], 1.0)
    couplings = " and ".join(f"{model.coefficient(*place):.3g}" for place in systems.RECHARGE)
    show("El Niño", "discover", model, f"{model.support.sum()} terms; couplings {couplings}")

    shares = table("pinene").set_index("t_min")
    model = js.discover(shares, shares.index)
    run = np.asarray(js.simulate(model, shares.iloc[0], shares.index).states)
    result = (
        f"{model.support.sum()} terms; the total moves by {np.ptp(run.sum(axis=1)):.0e}; "
        f"sum of squares {np.sum((run - shares.to_numpy()) ** 2):.1f}"
    )
    show("α-pinene", "discover", model, result)

    model = fit_pinene()()
    off = (
        abs(model.constants[k] - v) / model.constant_errors[k] for k, v in systems.PINENE.items()
    )
    show("α-pinene", "estimate", model, f"Published rates within {max(off):.2f} standard errors")

    model = fit_influenza()()
    show("Influenza", "estimate", model, "β {beta:.3g}, γ {gamma:.3g}".format(**model.constants))

    subjects = [part for _, part in table("theoph").groupby("Subject")]
    model = js.estimate(
        systems.oral_dose,
        {"ka": 1.0, "ke": 0.1, "V": 0.5},
        [part[["conc"]] for part in subjects],
        [part.Time for part in subjects],
        x0=[{"gut": part.Dose.iloc[0], "conc": 0} for part in subjects],
        varying=["ka", "ke", "V"],
    )
    dose, t, values = np.stack([part[["Dose", "Time", "conc"]] for part in subjects]).T
    found = systems.concentration(dose, t, **jax.tree.map(np.asarray, dict(model.constants)))
    error = rmse(found.ravel(), values.ravel())
    show("Theophylline", "estimate", model, f"RMSE {error:.2f}; {model.rows} samples used")

    record, test = js.datasets.tanks(), js.datasets.tanks(held_out=True)
    model = js.estimate(
        systems.tanks, systems.TANKS_GUESS, record[["level"]], record.index, u=record[["pump"]]
    )
    run = js.simulate(model, model.report.states[0], test.index, u=test[["pump"]])
    error = rmse(np.minimum(run.states[:, 0], 10), test.level)
    show("Cascaded tanks", "estimate", model, f"Test RMSE {error:.3f}")


def calls(x: np.ndarray, t: np.ndarray, equations: dict) -> dict[str, Callable[[], Any]]:
    """Each verb on the record, at 2% noise with a quarter of its values missing.

    `estimate` and `refine` start from coefficients that are a tenth too large.
    """
    x = np.where(np.random.default_rng(1).random(x.shape) < 0.25, np.nan, noisy(x, 0.02))
    truth = js.Model.from_equations(equations, js.library.polynomial(2))
    rough = truth.replace(coefficients=1.1 * truth.coefficients)
    terms = [(state, term) for state in equations for term in equations[state]]
    guess = {f"k{i}": 1.1 * equations[state][term] for i, (state, term) in enumerate(terms)}

    def form(s: Any, p: Any) -> dict:
        rates = dict.fromkeys(equations, 0)
        for name, (state, term) in zip(guess, terms, strict=True):
            factors = (s[factor] for factor in term.split() if factor != "1")
            rates[state] += getattr(p, name) * math.prod(factors)
        return rates

    return {
        "discover": lambda: js.discover(x, t),
        "estimate": lambda: js.estimate(form, guess, x, t),
        "refine": lambda: js.refine(rough, x, t),
        "assimilate": lambda: js.assimilate(truth, x, t),
    }


def written(truth: np.ndarray) -> dict[str, dict[str, float]]:
    states = [f"x{i}" for i in range(len(truth))]
    terms = js.library.polynomial(2).bind(states).names
    return {
        state: {terms[j]: float(equation[j]) for j in np.flatnonzero(equation)}
        for state, equation in zip(states, truth, strict=True)
    }


def ring(states: int) -> dict[str, dict[str, float]]:
    """The equations of Lorenz-96."""

    def pair(*places: int) -> str:
        return " ".join(sorted(f"x{i % states}" for i in places))

    return {
        f"x{i}": {"1": 8, f"x{i}": -1, pair(i + 1, i - 1): 1, pair(i - 2, i - 1): -1}
        for i in range(states)
    }


def timed(records: Iterable[tuple[np.ndarray, np.ndarray, dict]], repeats: int) -> None:
    header("Samples", "States", "Call", "Once compiled", "First call", "Status")
    for x, t, equations in records:
        for name, call in calls(x, t, equations).items():
            jax.clear_caches()
            results = []
            first = once(lambda call=call, results=results: results.append(call()) or results)
            again = np.median([once(call) for _ in range(repeats)])
            status = js.Status(int(results[0].status)).name
            row(f"{len(t):,}", x.shape[1], f"`{name}`", seconds(again), seconds(first), status)


def speed(options: argparse.Namespace) -> None:
    t = np.linspace(0, 20, 25)
    records = [
        (systems.lotka_volterra(t), t, written(systems.LOTKA_VOLTERRA)),
        (*systems.lorenz(400, 0.025), written(systems.LORENZ)),
        (*systems.lorenz96(4, 499, 0.05), ring(4)),
    ]
    timed(records[: options.first], 5)


def growth(options: argparse.Namespace) -> None:
    sizes = (1000, 10_000, 100_000)[: options.first]
    timed(((*systems.lorenz(size, 0.025), written(systems.LORENZ)) for size in sizes), 1)


def by_scipy(form: Callable, guess: dict, start: dict, x: Any) -> dict[str, float]:
    """Least squares from one guess, in logarithms. A key of `guess` may be a state's start."""
    t, values, space = x.index.to_numpy(float), x.to_numpy(), types.SimpleNamespace
    states = list(dict.fromkeys([*x, *start]))

    def misses(logarithms: np.ndarray) -> np.ndarray:
        known = start | dict(zip(guess, np.exp(logarithms).tolist(), strict=True))
        p = space(**known)

        def rates(z: np.ndarray, _: float) -> list[float]:
            return list(form(space(**dict(zip(states, z.tolist(), strict=True))), p).values())

        run = odeint(rates, [known[state] for state in states], t)
        return (run[:, : values.shape[1]] - values).ravel()

    found = least_squares(misses, np.log(list(guess.values())))
    return dict(zip(guess, np.exp(found.x), strict=True))


def scipy(_: argparse.Namespace) -> None:
    counts, shares = table("flu").set_index("day")[["in_bed"]], table("pinene").set_index("t_min")
    flu = systems.influenza, {"beta": 1, "gamma": 0.5, "in_bed": 3}, {"S": 762}, counts
    steps = systems.pinene, dict.fromkeys(systems.PINENE, 1e-4), shares.iloc[0].to_dict(), shares
    header("Data", "`estimate`", "SciPy", "Speed-up", "First call", "Constants differ by at most")
    for name, ours, problem in (
        ("Influenza", fit_influenza(), flu),
        ("α-pinene", fit_pinene(), steps),
    ):
        theirs = functools.partial(by_scipy, *problem)
        jax.clear_caches()
        first, reference = once(ours), theirs()
        apart = max(abs(value / reference[k] - 1) for k, value in ours().constants.items())
        compare(name, warm(ours), warm(theirs), seconds(first), f"{apart:.1%}")


if __name__ == "__main__":
    sections = {f.__name__: f for f in (simulated, suite, measured, speed, growth, scipy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    parser.add_argument("--draws", type=int, help="by default 10 of a record, and 2 of a system")
    parser.add_argument("--first", type=int, help="only so many of the systems, and of the sizes")
    parser.add_argument("--float32", action="store_true")
    parser.add_argument("--held-out", action="store_true", help="in place of the suite")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", not options.float32)
    if {"speed", "growth", "scipy"} & set(options.only):
        # A cache on disk would hide the first call's cost.
        jax.config.update("jax_enable_compilation_cache", False)
    for name in options.only:
        sections[name](options)
