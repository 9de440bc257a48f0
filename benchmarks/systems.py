"""Known systems, integrated by SciPy, for the benchmarks and the tests."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from scipy.integrate import solve_ivp
from scipy.signal import lfilter

# Over 1, x, y, z, x^2, x y, x z, y^2, y z, z^2.
LORENZ = np.zeros((3, 10))
LORENZ[[0, 0, 1, 1, 1, 2, 2], [1, 2, 1, 2, 6, 3, 5]] = [-10, 10, 28, -1, -1, -8 / 3, 1]
# Over 1, x, y, x^2, x y, y^2.
OSCILLATOR = np.array([[0, -0.2, 2, 0, 0, 0], [0, -2, -0.2, 0, 0, 0]])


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
