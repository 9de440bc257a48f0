"""Known systems, integrated by SciPy, and forms for measured records, for benchmarks and tests."""

import functools
import itertools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp
from scipy.signal import lfilter

# Over 1, x, y, z, x^2, x y, x z, y^2, y z, z^2.
LORENZ = np.zeros((3, 10))
LORENZ[[0, 0, 1, 1, 1, 2, 2], [1, 2, 1, 2, 6, 3, 5]] = [-10, 10, 28, -1, -1, -8 / 3, 1]
# Over 1, x, y, x^2, x y, y^2.
OSCILLATOR = np.array([[0, -0.2, 2, 0, 0, 0], [0, -2, -0.2, 0, 0, 0]])
LOTKA_VOLTERRA = np.array([[0, 1, 0, 0, -0.1, 0], [0, 0, -1.5, 0, 0.075, 0]])
# Over 1, x, y, u.
DRIVEN = np.array([[0, 0, 1, 0], [0, -2, -0.5, 1]])
# Over 1, x, y.
CHAIN = np.array([[0, -5, 0], [0, 5, -0.1]])


def integrate(
    field: Callable, start: Sequence[float], t: np.ndarray, rtol: float = 1e-11
) -> np.ndarray:
    return solve_ivp(field, (t[0], t[-1]), start, "DOP853", t, rtol=rtol, atol=1e-12).y.T.copy()


def lorenz_field(t: float, s: np.ndarray) -> list[float]:
    x, y, z = s
    return [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]


@functools.cache
def lorenz(
    samples: int = 5000, step: float = 0.002, start: tuple[float, ...] = (-8, 8, 27)
) -> tuple[np.ndarray, np.ndarray]:
    t = step * np.arange(samples)
    x = integrate(lorenz_field, start, t)
    x.flags.writeable = t.flags.writeable = False
    return x, t


def lorenz96(states: int, samples: int, step: float = 0.01) -> tuple[np.ndarray, np.ndarray]:
    t = step * np.arange(samples)
    start = 2 + 3 * np.random.default_rng(0).standard_normal(states)
    return integrate(
        lambda _, x: (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8, start, t
    ), t


def oscillator(t: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """x' = −0.2x + 2y, y' = −2x − 0.2y from (2, 0), in closed form."""
    t = np.arange(2000) * 0.01 if t is None else t
    return 2 * np.exp(-0.2 * t)[:, None] * np.column_stack([np.cos(2 * t), -np.sin(2 * t)]), t


def lotka_volterra(t: np.ndarray) -> np.ndarray:
    return integrate(
        lambda _, s: [s[0] * (1 - 0.1 * s[1]), s[1] * (0.075 * s[0] - 1.5)], [10, 5], t
    )


def chain(t: np.ndarray) -> np.ndarray:
    """x' = −5x, y' = 5x − 0.1y from (1, 0) at the first time, in closed form."""
    fast, slow = np.exp(-5 * (t - t[0])), np.exp(-0.1 * (t - t[0]))
    return np.column_stack([fast, (slow - fast) * 5 / 4.9])


def driven(force: Callable, t: np.ndarray) -> np.ndarray:
    """x' = y, y' = −2x − 0.5y + force(t) from (1, 0)."""
    return integrate(lambda time, s: DRIVEN @ [1, *s, force(time)], [1, 0], t)


def driven_in_steps(u: np.ndarray, t: np.ndarray) -> np.ndarray:
    """The same, with each value of the force held until the next time."""
    states = [np.array([1.0, 0])]
    for force, span in zip(u, itertools.pairwise(t), strict=False):
        step = integrate(lambda _, s, force=force: DRIVEN @ [1, *s, force], states[-1], span)
        states.append(step[-1])
    return np.array(states)


def noisy(x: np.ndarray, level: float, seed: int = 0) -> np.ndarray:
    """With Gaussian noise of `level` times each state's standard deviation."""
    return x + level * x.std(axis=0) * np.random.default_rng(seed).standard_normal(x.shape)


def error(found: np.ndarray, true: np.ndarray) -> float:
    return float(np.linalg.norm(widened(found, true) - widened(true, found)) / np.linalg.norm(true))


def widened(coefficients: np.ndarray, other: np.ndarray) -> np.ndarray:
    """With zeros for the further polynomial terms that `other` has."""
    extra = max(0, other.shape[-1] - coefficients.shape[-1])
    return np.pad(coefficients, ((0, 0), (0, extra)))


def right_terms(found: np.ndarray, true: np.ndarray) -> bool:
    return bool(((widened(found, true) != 0) == (widened(true, found) != 0)).all())


def van_der_pol(samples: int = 2000, step: float = 0.01) -> tuple[np.ndarray, np.ndarray]:
    """Position and velocity under x'' = x' − x²x' − x."""
    t = step * np.arange(samples)
    return integrate(lambda _, s: [s[1], s[1] - s[0] ** 2 * s[1] - s[0]], [2, 0], t), t


def imperfect_lorenz(kind: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Lorenz for ten time units at step 0.01, through a flawed sensor."""
    (x, t), rng = lorenz(1001, 0.01), np.random.default_rng(seed)
    spread, white = x.std(axis=0), rng.standard_normal(x.shape)
    errors = {
        "outliers": lambda: 0.01 * spread * white + 30 * (rng.random(x.shape) < 0.01),
        "correlated": lambda: 0.05 * spread * lfilter([0.6], [1, -0.8], white, axis=0),
        "multiplicative": lambda: 0.05 * x * white,
        "heavy-tailed": lambda: 0.05 * spread * rng.standard_t(2, x.shape),
        "nonlinear sensor": lambda: spread * (0.001 * white + 0.01 * np.sin(2 * x / spread)),
    }
    return x + errors[kind](), t


FLAWS = ("outliers", "correlated", "multiplicative", "heavy-tailed", "nonlinear sensor")


def heated_rod(force: Callable, t: np.ndarray, points: int = 200) -> np.ndarray:
    """u_t = 0.1 u_ss − u² on a rod with cold ends, and a heater of strength `force(t)` near one."""
    s = np.linspace(0, 1, points + 2)[1:-1]
    diffusion = (
        0.1 * (points + 1) ** 2 * (np.eye(points, k=1) - 2 * np.eye(points) + np.eye(points, k=-1))
    )
    heater = 5 * np.exp(-100 * (s - 0.25) ** 2)
    return solve_ivp(
        lambda time, u: diffusion @ u - u**2 + heater * force(time),
        (t[0], t[-1]),
        np.sin(np.pi * s) * s,
        "LSODA",
        t,
        jac=lambda _, u: diffusion - np.diag(2 * u),
        rtol=1e-9,
        atol=1e-11,
    ).y.T


def table(name: str) -> pd.DataFrame:
    """A measured table from the folder JSINDY_DATA. These have no public copy to fetch as CSV."""
    return pd.read_csv(Path(os.environ.get("JSINDY_DATA", ""), f"{name}.csv"))


def rmse(found: Any, wanted: Any) -> np.ndarray:
    """Of each column."""
    return np.sqrt(np.mean((np.asarray(found) - np.asarray(wanted)) ** 2, axis=0))


def influenza(s: Any, p: Any) -> dict:
    """SIR in a school of 763."""
    infections = p.beta * s.S * s.in_bed / 763
    return {"in_bed": infections - p.gamma * s.in_bed, "S": -infections}


def pinene(s: Any, p: Any) -> dict:
    """The five first-order steps of Box et al. (1973)."""
    dimerising = p.k4 * s.alloocimene - p.k5 * s.dimer
    return {
        "alpha_pinene": -(p.k1 + p.k2) * s.alpha_pinene,
        "dipentene": p.k1 * s.alpha_pinene,
        "alloocimene": p.k2 * s.alpha_pinene - p.k3 * s.alloocimene - dimerising,
        "pyronene": p.k3 * s.alloocimene,
        "dimer": dimerising,
    }


def oral_dose(s: Any, p: Any) -> dict:
    return {"conc": p.ka * s.gut / p.V - p.ke * s.conc, "gut": -p.ka * s.gut}


def concentration(dose: Any, t: Any, ka: Any, ke: Any, V: Any) -> Any:
    """The solution of `oral_dose`, from no concentration."""
    return dose * ka / V / (ka - ke) * (np.exp(-ke * t) - np.exp(-ka * t))


def tanks(s: Any, p: Any) -> dict:
    """Each drains as a power of its head, and spills above 10. The pump has a dead zone."""
    drain = jnp.maximum(s.upper, 1e-3) ** p.m
    outflow = jnp.maximum(s.level - p.outlet, 1e-3) ** p.n
    spill, loss = jnp.maximum(s.upper - 10, 0), jnp.maximum(s.level - 10, 0)
    return {
        "level": p.c * drain + p.share * spill - p.d * outflow - loss,
        "upper": p.b * (s.pump - p.dead) - p.a * drain - spill,
    }


TANKS_GUESS = dict.fromkeys("abcd", 0.05) | dict.fromkeys(
    ["m", "n", "outlet", "dead", "share"], 0.5
)
# Plain least squares on the trajectories, except α-pinene's rates, which are the published ones.
INFLUENZA = {"beta": 1.79, "gamma": 0.456}
PINENE = {"k1": 5.926e-5, "k2": 2.963e-5, "k3": 2.047e-5, "k4": 27.45e-5, "k5": 3.998e-5}
RECHARGE = {("nino34", "wwv"): 0.021, ("wwv", "nino34"): -1.27}
