"""PDE discovery over ten noise draws, with PySINDy's weak form and DeepMoD as the timed peers."""

import argparse
import resource
import warnings
from collections.abc import Callable

import fields
import jax
import numpy as np
import pysindy as ps
from systems import error, right_terms
from timing import compare, header, once, row, seconds, warm

import jsindy as js

warnings.simplefilter("ignore")
KEY = jax.random.key(0)


def worst(found: np.ndarray, truth: np.ndarray) -> float:
    return np.abs(np.asarray(found)[truth != 0] / truth[truth != 0] - 1).max()


def draws(
    name: str, truth: str, find: Callable[[int], js.Model], measure: Callable = error
) -> None:
    models = [find(seed) for seed in range(10)]
    table = fields.table(models[0], fields.TRUTH[truth])
    errors = [measure(model.coefficients, table) for model in models]
    right = sum(right_terms(model.coefficients, table) for model in models)
    row(name, f"{right} of 10", f"{np.median(errors):.2%}", f"{max(errors):.2%}")


def sr3_ensemble(u: np.ndarray, t: np.ndarray, space: dict) -> js.Model:
    problem = js.weak_pde(u, t, space, js.library.pde(2, 4))
    return js.aggregate(js.ensemble(problem, js.SR3(0.5), size=10, key=KEY))


def grids() -> None:
    header("Field", "Right terms", "Median error", "Largest error")
    u, t, space = js.datasets.field("ks")
    draws(
        "ks, 150 times, 10%, SR3 ensemble",
        "ks",
        lambda seed: sr3_ensemble(fields.with_noise(u[:150], 0.1, seed), t[:150], space),
    )
    simulated = {"spiral": fields.spiral, "schrodinger": fields.schrodinger}
    cases = [
        ("ks", 0.5),
        ("kdv", 0.5),
        ("burgers", 0.5),
        ("ks", 1),
        ("kdv", 1),
        ("diffusion", 0.2),
        ("spiral", 0.1),
        ("schrodinger", 0.1),
    ]
    for name, level in cases:
        u, t, space = simulated[name]() if name in simulated else js.datasets.field(name)
        draws(
            f"{name}, {level:.0%}",
            name,
            lambda seed, d=(u, level, t, space): js.discover_pde(
                fields.with_noise(*d[:2], seed), *d[2:]
            ),
        )


def speed() -> None:
    u, t, space = js.datasets.field("ks")
    u, t = fields.with_noise(u[:150], 0.1, 0), t[:150]
    points = np.stack(np.meshgrid(space["x"], t, indexing="ij"), axis=-1)

    functions = ps.PolynomialLibrary(2, include_bias=False)
    library = ps.WeakPDELibrary(functions, 4, points, include_bias=True, K=100)

    def theirs() -> None:
        bagging = ps.EnsembleOptimizer(ps.SR3(reg_weight_lam=0.125), bagging=True, n_models=10)
        ps.SINDy(bagging, library).fit(u.T[..., None], t)

    header("Work", "jsindy", "Peer", "Ratio")
    compare("ks, SR3 ensemble (PySINDy)", warm(lambda: sr3_ensemble(u, t, space)), warm(theirs, 3))


def memory() -> None:
    grid, t = np.linspace(0, 6, 256, dtype=np.float32), np.linspace(0, 1, 200, dtype=np.float32)
    u = np.zeros((200, 256, 256), np.float32)
    for a, b in np.random.default_rng(0).uniform(-4, 4, (12, 2)).tolist():
        u += np.exp(-0.1 * (a**2 + b**2) * t)[:, None, None] * np.sin(
            a * grid[:, None] + b * grid + a
        )
    library = js.library.pde(4, 3)
    took = once(lambda: print(js.discover_pde(u, t, {"x": grid, "y": grid}, library)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"256 × 256 × 200, 50 terms: {seconds(took)} with compilation, {peak:.2f} GB at the peak")


def neural() -> None:
    first = once(lambda: js.neural.discover(*fields.scattered_drift(0), key=KEY))
    header("Samples", "Right terms", "Median worst coefficient", "Largest")
    draws(
        "advection–diffusion",
        "drift",
        lambda seed: js.neural.discover(*fields.scattered_drift(seed), key=KEY),
        worst,
    )
    burgers = js.datasets.field("burgers")
    draws(
        "Burgers",
        "burgers",
        lambda seed: js.neural.discover(*fields.scattered(burgers, 2000, 0.2, seed), key=KEY),
        worst,
    )
    print(f"\nThe first call took {seconds(first)}, compilation included.")


def deepmod(steps: int = 500) -> None:
    """The cost of DeepMoD's 30,000 steps, from a few. Needs deepymod, and setuptools below 80."""
    import torch
    from deepymod import DeepMoD
    from deepymod.model.constraint import GradParams
    from deepymod.model.func_approx import NN
    from deepymod.model.library import Library2D
    from deepymod.model.sparse_estimators import Threshold

    points, u = fields.scattered_drift(0)
    x, y = (
        torch.tensor(v, dtype=torch.float32)
        for v in (np.column_stack(list(points.values())), u[:, None])
    )
    model = DeepMoD(NN(3, [20] * 6, 1), Library2D(2), Threshold(0.1), GradParams(18, 1))
    optimiser = torch.optim.Adam(model.parameters())

    def train() -> None:
        for _ in range(steps):
            prediction, rates, features = model(x)
            residual = rates[0] - features[0] @ model.constraint_coeffs()[0]
            optimiser.zero_grad()
            (((prediction - y) ** 2).mean() + (residual**2).mean()).backward()
            optimiser.step()

    print(f"DeepMoD's first stage, from {steps} steps: {seconds(once(train) * 30_000 / steps)}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (grids, speed, memory, neural, deepmod)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--float64", action="store_true")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", options.float64)
    parts[options.part]()
