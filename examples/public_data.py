"""Public data sets, fetched once into the folder JSINDY_DATA names, or else the user's cache.

Credits: the Hudson's Bay Company's pelt records, by way of Stan's example models; the pendulum of
Kaheman et al. (arXiv 2205.06231); the EMPS drive of Janot, Gautier and Brunot; the fields and the
cylinder wake of PySINDy and PDE-FIND; opinf's examples; and DeePyMoD's diffusion field.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pooch
from scipy.io import loadmat

_FILES = pooch.create(pooch.os_cache("jsindy"), base_url="", env="JSINDY_DATA")
_FILES.load_registry(Path(__file__).with_name("registry.txt"))
fetch = _FILES.fetch


def lynx_hare() -> pd.DataFrame:
    """Thousands of pelts, by year from 1900 to 1920."""
    table = pd.read_csv(fetch("hudson-bay-lynx-hare.csv"), comment="#", skipinitialspace=True)
    return table.rename(columns=str.lower).set_index("year")[["hare", "lynx"]]


def pendulum(held_out: bool = False) -> list[np.ndarray]:
    """Pieces of one swing: the angle in radians, hanging at π, every millisecond."""
    file = loadmat(fetch("SinglePendulumDataForParameterEstimation.mat"))
    return [piece[0] for piece in file["Y_vad" if held_out else "Y_id"].ravel()]


def drive(held_out: bool = False) -> pd.DataFrame:
    """A positioning drive with dry friction: position q (m) and force F (N), every millisecond."""
    file = loadmat(fetch("DATA_EMPS_PULSES.mat" if held_out else "DATA_EMPS.mat"), squeeze_me=True)
    return pd.DataFrame({"q": file["qm"], "F": file["gtau"] * file["vir"]})


def cylinder_wake() -> tuple[np.ndarray, np.ndarray]:
    """The amplitudes of the two leading modes and the shift mode, and their times."""
    table = np.loadtxt(fetch("vonKarman_a.dat"))
    return table[:, [1, 2, 9]], table[:, 0]
