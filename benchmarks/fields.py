"""Known PDEs for the benchmarks and the tests, integrated by SciPy or in closed form."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.integrate import solve_ivp

import jsindy as js

Equations = Mapping[str, Mapping[str, complex]]
Data = tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]

TRUTH: dict[str, Equations] = {
    "ks": {"u": {"u u_x": -1, "u_xx": -1, "u_xxxx": -1}},
    "kdv": {"u": {"u u_x": -6, "u_xxx": -1}},
    "burgers": {"u": {"u u_x": -1, "u_xx": 0.1}},
    "diffusion": {"u": {"u_y": 0.2, "u_xx": 0.25, "u_yy": 0.25}},
    "drift": {"u": {"u_x": 0.25, "u_y": 0.5, "u_xx": 0.5, "u_yy": 0.5}},
    "schrodinger": {"u": {"u_xx": 0.5j, "u^2 conj(u)": 1j}},
    "spiral": {
        "u0": {
            "u0": 1,
            "u0^3": -1,
            "u0^2 u1": 1,
            "u0 u1^2": -1,
            "u1^3": 1,
            "u0_xx": 0.1,
            "u0_yy": 0.1,
        },
        "u1": {
            "u1": 1,
            "u0^3": -1,
            "u0^2 u1": -1,
            "u0 u1^2": -1,
            "u1^3": -1,
            "u1_xx": 0.1,
            "u1_yy": 0.1,
        },
    },
}


def table(model: js.Model, equations: Equations) -> np.ndarray:
    return np.array(
        [[equations[name].get(term, 0) for term in model.terms] for name in model.names]
    )


def with_noise(u: np.ndarray, level: float, seed: int) -> np.ndarray:
    """Gaussian noise of `level` times the field's root mean square."""
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal(u.shape)
    if np.iscomplexobj(u):
        noise = (noise + 1j * rng.standard_normal(u.shape)) / np.sqrt(2)
    return u + level * np.sqrt(np.mean(np.abs(u) ** 2)) * noise


def _evolve(rate: Callable, start: np.ndarray, t: np.ndarray) -> np.ndarray:
    run = solve_ivp(
        lambda _, v: rate(v.reshape(start.shape)).ravel(),
        t[[0, -1]],
        start.ravel(),
        t_eval=t,
        rtol=1e-8,
        atol=1e-10,
    )
    return run.y.T.reshape(-1, *start.shape)


def spiral(points: int = 64, times: int = 100) -> Data:
    """The λ–ω reaction–diffusion system, from a spiral that fades toward the edges."""
    x, t = np.linspace(-8, 8, points, endpoint=False), np.linspace(0, 5, times)
    k, z = 2 * np.pi * np.fft.fftfreq(points, x[1] - x[0]), x[:, None] + 1j * x
    start = z * np.exp(-1j * np.sqrt(1 + np.abs(z) ** 2) - np.abs(z) ** 2 / 10)
    w = _evolve(
        lambda w: (
            w
            - (1 + 1j) * np.abs(w) ** 2 * w
            - 0.1 * np.fft.ifft2((k[:, None] ** 2 + k**2) * np.fft.fft2(w))
        ),
        start,
        t,
    )
    return np.stack([w.real, w.imag], axis=-1), t, {"x": x, "y": x}


def schrodinger() -> Data:
    """A breather of the nonlinear Schrödinger equation."""
    x, t = np.linspace(-8, 8, 256, endpoint=False), np.linspace(0, np.pi, 251)
    k = 2 * np.pi * np.fft.fftfreq(256, x[1] - x[0])
    return (
        _evolve(
            lambda u: 1j * np.abs(u) ** 2 * u - 0.5j * np.fft.ifft(k**2 * np.fft.fft(u)),
            2 / np.cosh(x) + 0j,
            t,
        ),
        t,
        {"x": x},
    )


def scattered_drift(seed: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """1,000 samples of a drifting, spreading blob, with noise of a tenth of their spread."""
    rng = np.random.default_rng(seed)
    t, x, y = rng.uniform([0, -5, -5], [6, 5, 5], (1000, 3)).T
    u = np.exp(-((x + 0.25 * t) ** 2 + (y + 0.5 * t) ** 2) / (2 * (1 + t))) / (1 + t)
    return {"t": t, "x": x, "y": y}, u + 0.1 * u.std() * rng.standard_normal(1000)


def scattered(
    data: Data, samples: int, level: float, seed: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Noisy samples at random points of a grid."""
    u, t, space = data
    picks = np.unravel_index(
        np.random.default_rng(seed).choice(u.size, samples, replace=False), u.shape
    )
    points = {
        name: axis[i] for (name, axis), i in zip({"t": t, **space}.items(), picks, strict=True)
    }
    return points, with_noise(u, level, seed)[picks]
