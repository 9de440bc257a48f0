"""Data for the examples. Public files are fetched once, into JSINDY_DATA or the user's cache.

Credits: the Hudson's Bay Company's pelt records, by way of Stan's example models; the pendulum of
Kaheman et al. (arXiv 2205.06231); the EMPS drive of Janot, Gautier and Brunot; the fields and the
cylinder wake of PySINDy and PDE-FIND; opinf's examples; and DeePyMoD's diffusion field.
"""

from pathlib import Path
from typing import Any

import numpy as np

from jsindy.core.model import Model
from jsindy.errors import require
from jsindy.library import polynomial
from jsindy.simulation.runs import simulate

__all__ = ["cylinder_wake", "drive", "fetch", "field", "lorenz", "lynx_hare", "pendulum"]


def fetch(name: str) -> str:
    """The path of a file, which is downloaded if the cache lacks it."""
    pooch = require("pooch", "examples")
    files = pooch.create(pooch.os_cache("jsindy"), base_url="", env="JSINDY_DATA")
    files.load_registry(Path(__file__).with_suffix(".txt"))
    return files.fetch(name)


def _matlab(name: str, **options: Any) -> Any:
    from scipy.io import loadmat

    return loadmat(fetch(name), **options)


def lorenz(
    noise: float = 0.0, start: Any = (-8, 8, 27), samples: int = 5000
) -> tuple[np.ndarray, np.ndarray, Model]:
    """Simulated states at step 0.002, their times, and the true model.

    `noise` is a share of each state's standard deviation. A batch of starts gives a batch of runs.
    """
    equations = {
        "x": {"x": -10, "y": 10},
        "y": {"x": 28, "y": -1, "x z": -1},
        "z": {"z": -8 / 3, "x y": 1},
    }
    truth, t = Model.from_equations(equations, polynomial(2)), 0.002 * np.arange(samples)
    x = np.asarray(simulate(truth, start, t).states)
    errors = np.random.default_rng(0).standard_normal(x.shape, x.dtype)
    return x + noise * x.std(axis=-2, keepdims=True) * errors, t, truth


def lynx_hare() -> Any:
    """Thousands of pelts, by year from 1900 to 1920."""
    table = require("pandas", "examples").read_csv(
        fetch("hudson-bay-lynx-hare.csv"), comment="#", skipinitialspace=True
    )
    return table.rename(columns=str.lower).set_index("year")[["hare", "lynx"]]


def pendulum(held_out: bool = False) -> list[np.ndarray]:
    """Pieces of one swing: the angle in radians, hanging at π, every millisecond."""
    file = _matlab("SinglePendulumDataForParameterEstimation.mat")
    return [piece[0] for piece in file["Y_vad" if held_out else "Y_id"].ravel()]


def drive(held_out: bool = False) -> Any:
    """A positioning drive with dry friction: position q (m) and force F (N), every millisecond."""
    file = _matlab("DATA_EMPS_PULSES.mat" if held_out else "DATA_EMPS.mat", squeeze_me=True)
    return require("pandas", "examples").DataFrame(
        {"q": file["qm"], "F": file["gtau"] * file["vir"]}
    )


def cylinder_wake() -> tuple[np.ndarray, np.ndarray]:
    """The amplitudes of the two leading modes and the shift mode, and their times."""
    table = np.loadtxt(fetch("vonKarman_a.dat"))
    return table[:, [1, 2, 9]], table[:, 0]


def field(name: str) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """u (time, *space), t and the space axes of "burgers", "kdv", "ks" or "diffusion"."""
    if name == "diffusion":
        table = _matlab("Diffusion_2D.mat")["Expression1"].reshape(51, 51, 41, 4)
        x, y, t = table[:, 0, 0, 0], table[0, :, 0, 1], table[0, 0, :, 2]
        return np.moveaxis(table[..., 3], -1, 0), t, {"x": x, "y": y}
    path, u, t = ("kuramoto_sivishinky", "uu", "tt") if name == "ks" else (name, "usol", "t")
    file = _matlab(f"{path}.mat", squeeze_me=True)
    return file[u].real.T, file[t], {"x": file["x"]}
