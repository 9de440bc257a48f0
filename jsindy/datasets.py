"""Data for the examples. Public files are fetched once, into JSINDY_DATA or the user's cache.

Credits: the Hudson's Bay Company's pelt records, by way of Stan's example models; the pendulum of
Kaheman et al. (arXiv 2205.06231); the EMPS drive of Janot, Gautier and Brunot; the cascaded tanks
of Schoukens, Mattsson, Wigren and Noël; the fields and the cylinder wake of PySINDy and PDE-FIND;
opinf's examples; and DeePyMoD's diffusion field.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from jsindy.core import Model
from jsindy.data import TableLike
from jsindy.errors import require
from jsindy.library import polynomial
from jsindy.simulation.runs import simulate

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["cylinder_wake", "drive", "fetch", "field", "lorenz", "lynx_hare", "pendulum", "tanks"]


def fetch(name: str) -> str:
    """The path of a file, which is downloaded if the cache lacks it.

    Returns:
        The path in the cache. The file's checksum has been checked.

    Examples:
        >>> js.datasets.fetch("hudson-bay-lynx-hare.csv")
        '...hudson-bay-lynx-hare.csv'
    """
    pooch = require("pooch", "examples")
    files = pooch.create(pooch.os_cache("jsindy"), base_url="", env="JSINDY_DATA")
    files.load_registry(Path(__file__).with_suffix(".txt"))
    return files.fetch(name)


def _matlab(name: str, squeeze: bool = False) -> dict[str, np.ndarray]:
    from scipy.io import loadmat

    return loadmat(fetch(name), squeeze_me=squeeze)


def lorenz(
    noise: float = 0.0, start: TableLike = (-8, 8, 27), samples: int = 5000
) -> tuple[np.ndarray, np.ndarray, Model]:
    """Simulated states at step 0.002, their times, and the true model.

    `noise` is a share of each state's standard deviation. A batch of starts gives a batch of runs.

    Returns:
        The states (*starts, samples, 3), the times (samples,), and the model x' = 10 (y − x), y' =
        x (28 − z) − y, z' = x y − 8 z / 3.

    Examples:
        >>> x, t, truth = js.datasets.lorenz()
        >>> print(truth)
        x' = -10.00 x + 10.00 y
        y' = 28.00 x - 1.000 y - 1.000 x z
        z' = -2.667 z + 1.000 x y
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


def lynx_hare() -> "DataFrame":
    """Thousands of pelts, by year from 1900 to 1920.

    Returns:
        A frame of (21, 2), indexed by year.

    Examples:
        >>> js.datasets.lynx_hare().loc[1900].to_dict()
        {'hare': 30.0, 'lynx': 4.0}
    """
    pandas = require("pandas", "examples")
    table = pandas.read_csv(fetch("hudson-bay-lynx-hare.csv"), comment="#", skipinitialspace=True)
    return table.rename(columns=str.lower).set_index("year")[["hare", "lynx"]]


def pendulum(held_out: bool = False) -> list[np.ndarray]:
    """Pieces of one swing: the angle in radians, hanging at π, every millisecond.

    Returns:
        One vector for each piece: those for fitting, or those `held_out`.

    Examples:
        >>> all(piece.min() < np.pi < piece.max() for piece in js.datasets.pendulum())
        True
    """
    file = _matlab("SinglePendulumDataForParameterEstimation.mat")
    return [piece[0] for piece in file["Y_vad" if held_out else "Y_id"].ravel()]


def drive(held_out: bool = False) -> "DataFrame":
    """A positioning drive with dry friction: position q (m) and force F (N), every millisecond.

    Returns:
        A frame of (time, 2): the record for fitting, or the one `held_out`.

    Examples:
        >>> list(js.datasets.drive().columns)
        ['q', 'F']
    """
    file = _matlab("DATA_EMPS_PULSES.mat" if held_out else "DATA_EMPS.mat", squeeze=True)
    columns = {"q": file["qm"], "F": file["gtau"] * file["vir"]}
    return require("pandas", "examples").DataFrame(columns)


def tanks(held_out: bool = False) -> "DataFrame":
    """Two water tanks, one above the other: the lower one's level and the pump's drive, in volts.

    The pump fills the upper tank, which is not measured. Both tanks overflow, and the level reads
    at most 10. The two records start from the same unknown state.

    Returns:
        A frame of (1024, 2), indexed by seconds: the record for fitting, or the one `held_out`.

    Examples:
        >>> js.datasets.tanks().loc[4].to_dict()
        {'level': 5.2154, 'pump': 3.2466}
    """
    table = require("pandas", "examples").read_csv(fetch("tanks.csv"))
    part = "Val" if held_out else "Est"
    record = table[[f"y{part}", f"u{part}"]].set_axis(["level", "pump"], axis=1)
    return record.set_axis(table["Ts"][0] * table.index.rename("seconds"))


def cylinder_wake() -> tuple[np.ndarray, np.ndarray]:
    """The amplitudes of the two leading modes and the shift mode, and their times.

    Returns:
        The amplitudes (time, 3), and the times (time,).

    Examples:
        >>> x, t = js.datasets.cylinder_wake()
        >>> x.shape, t.shape
        ((3000, 3), (3000,))
    """
    table = np.loadtxt(fetch("vonKarman_a.dat"))
    return table[:, [1, 2, 9]], table[:, 0]


def field(name: str) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """A simulated field: "burgers", "kdv", "ks" or "diffusion".

    Returns:
        The values (time, *space), the times, and the coordinates of each space axis by name.

    Examples:
        >>> u, t, space = js.datasets.field("burgers")
        >>> u.shape, t.shape, space["x"].shape
        ((101, 256), (101,), (256,))
    """
    if name == "diffusion":
        table = _matlab("Diffusion_2D.mat")["Expression1"].reshape(51, 51, 41, 4)
        x, y, t = table[:, 0, 0, 0], table[0, :, 0, 1], table[0, 0, :, 2]
        return np.moveaxis(table[..., 3], -1, 0), t, {"x": x, "y": y}
    path, u, t = ("kuramoto_sivishinky", "uu", "tt") if name == "ks" else (name, "usol", "t")
    file = _matlab(f"{path}.mat", squeeze=True)
    return np.real(file[u]).T, file[t], {"x": file["x"]}
