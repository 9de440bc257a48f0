"""Two sets of polynomial systems for scoring recovery, with their noise model.

suite.json has the 32 systems that jsindy's constants were set on. They are from ODEBench (d'Ascoli
et al., 2023) and dysts (Gilpin, 2021).

held_out.json only measures: never use its systems to set a constant or to choose a method. It has
every autonomous flow of dysts 0.96 (Gilpin, 2021; Apache 2.0 licence) that has no delay, at most
five states and a polynomial right-hand side of degree three or less. It leaves out those with the
terms of Lorenz-96 or of a system in the suite or ODEBench, in any order of the states and with any
coefficients.

In both sets a flow of dysts has 1,000 samples over ten of its periods, from its own start.
"""

import dataclasses
import functools
import json
from pathlib import Path

import numpy as np
from systems import integrate

import jsindy as js


@dataclasses.dataclass
class Case:
    name: str
    degree: int
    truth: np.ndarray  # over the polynomial library of that degree
    t: np.ndarray
    runs: list[np.ndarray]

    def noisy(self, level: float, seed: int) -> list[np.ndarray]:
        """Gaussian noise of `level` times each state's spread, pooled over the runs."""
        rng, spread = np.random.default_rng(seed), np.concatenate(self.runs).std(axis=0)
        return [x + level * spread * rng.standard_normal(x.shape) for x in self.runs]


def _case(entry: dict) -> Case:
    states = [f"x{i}" for i in range(entry["dim"])]
    members = js.library.polynomial(entry["degree"]).bind(states).members
    powers = [[term.factors.count(state) for state in states] for term in members]
    truth = np.zeros((len(states), len(powers)))
    for row, equation in zip(truth, entry["terms"], strict=True):
        for exponents, value in equation:
            row[powers.index(exponents)] = value
    t, table = np.linspace(0, entry["t_end"], entry["n_samples"]), np.array(powers)
    runs = [
        integrate(lambda _, x: truth @ (x**table).prod(axis=1), x0, t, 1e-12) for x0 in entry["x0"]
    ]
    return Case(entry["name"], entry["degree"], truth, t, runs)


@functools.cache
def cases(held_out: bool = False) -> list[Case]:
    path = Path(__file__).with_name("held_out.json" if held_out else "suite.json")
    return [_case(entry) for entry in json.loads(path.read_bytes())]
