"""Known systems, integrated by SciPy, for the benchmarks and the tests."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from scipy.integrate import solve_ivp

# Over 1, x, y, z, x^2, x y, x z, y^2, y z, z^2.
LORENZ = np.zeros((3, 10))
LORENZ[[0, 0, 1, 1, 1, 2, 2], [1, 2, 1, 2, 6, 3, 5]] = [-10, 10, 28, -1, -1, -8 / 3, 1]
# Over 1, x, y, x^2, x y, y^2.
OSCILLATOR = np.array([[0, -0.2, 2, 0, 0, 0], [0, -2, -0.2, 0, 0, 0]])


def integrate(field: Callable, start: Sequence[float], t: np.ndarray) -> np.ndarray:
    return solve_ivp(field, (t[0], t[-1]), start, "DOP853", t, rtol=1e-11, atol=1e-12).y.T.copy()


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
    return integrate(lambda _, x: (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8, start, t), t


def oscillator(t: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """x' = −0.2x + 2y, y' = −2x − 0.2y from (2, 0), in closed form."""
    t = np.arange(2000) * 0.01 if t is None else t
    return 2 * np.exp(-0.2 * t)[:, None] * np.column_stack([np.cos(2 * t), -np.sin(2 * t)]), t


def noisy(x: np.ndarray, level: float, seed: int = 0) -> np.ndarray:
    """With Gaussian noise of `level` times each state's standard deviation."""
    return x + level * x.std(axis=0) * np.random.default_rng(seed).standard_normal(x.shape)


def error(found: np.ndarray, true: np.ndarray) -> float:
    return float(np.linalg.norm(np.asarray(found) - true) / np.linalg.norm(true))
