"""Fits, ensembles and sweeps beside PySINDy, from raw arrays to ready coefficients."""

import argparse
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import jax
import numpy as np
import peers
import pysindy as ps
from systems import lorenz, noisy
from timing import compare, header, once, row, seconds, warm

import jsindy as js
from jsindy._numerics import draws

warnings.simplefilter("ignore")

OURS = """
import sys, jax, numpy as np, jsindy as js
jax.config.update("jax_enable_x64", {x64})
problem = js.ode(np.load(sys.argv[1]), 0.002)
print(js.aggregate(js.ensemble(problem, js.STLSQ(0.1), size={size}, key=jax.random.key(0))))
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""
THEIRS = """
import sys, numpy as np, pysindy as ps
optimizer = ps.EnsembleOptimizer(ps.STLSQ(0.1, 0, unbias=False), bagging=True, n_models=1000)
ps.SINDy(optimizer).fit(np.load(sys.argv[1]), 0.002).print()
"""


def process(code: str, x: np.ndarray) -> str:
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "x.npy"), x)
        return subprocess.check_output([sys.executable, "-c", code, path], text=True)


def floor(samples: int, members: int = 1000, columns: int = 13) -> tuple[float, float]:
    """What the main job cannot avoid: its one matrix product, and a random word for each weight."""
    rng, keys = np.random.default_rng(0), jax.random.split(jax.random.key(0), members)
    weights, pairs = jax.device_put(
        (rng.random((members, samples)), rng.random((columns * (columns + 1) // 2, samples)))
    )
    product = jax.jit(lambda weights, pairs: weights @ pairs.T)
    words = jax.jit(jax.vmap(lambda key: draws.words(key, samples)))
    return warm(lambda: product(weights, pairs), 21), warm(lambda: words(keys), 21)


def main(samples: int, x64: bool) -> None:
    jax.config.update("jax_enable_x64", x64)
    x, t = lorenz(samples)
    x, key, thresholds = noisy(x, 0.01), jax.random.key(0), np.geomspace(1e-3, 1, 100)

    def bagged(
        name: str, degree: int, solver: js.Solver, peer: ps.BaseOptimizer, timed: int = 1000
    ) -> None:
        library = js.library.polynomial(degree)
        ours = warm(lambda: js.ensemble(js.ode(x, t, library), solver, size=1000, key=key))
        compare(name, ours, peers.bagging_time(peer, x, t[1], degree, 1000, timed))

    def swept() -> list[np.ndarray]:
        a, b = peers.rows(x, t[1])
        return [peers.stlsq(h).fit(a, b).coef_ for h in thresholds]

    header(f"Lorenz, {samples:,} samples", "jsindy", "PySINDy", "Ratio")
    bagged("1,000 bootstrap STLSQ fits, degree 2", 2, js.STLSQ(0.1), peers.stlsq())
    row(
        "Its floor: the matrix product, and the random words",
        " + ".join(map(seconds, floor(samples))),
        "",
        "",
    )
    bagged("The same, degree 5 (PySINDy from 200)", 5, js.STLSQ(0.1), peers.stlsq(), 200)
    bagged("1,000 bootstrap SR3 fits", 2, js.SR3(0.1, unbias=False, max_iter=30), ps.SR3())
    compare(
        "100 thresholds",
        warm(lambda: js.sweep(js.ode(x, t), js.STLSQ, threshold=thresholds), 51),
        warm(swept, 3),
    )
    compare(
        "One fit",
        warm(lambda: js.fit(js.ode(x, t), js.STLSQ(0.1)), 51),
        warm(lambda: ps.SINDy(peers.stlsq()).fit(x, t[1]), 51),
    )
    compare(
        "The first row as a whole process",
        warm(lambda: process(OURS.format(size=1000, x64=x64), x), 3),
        once(lambda: process(THEIRS, x)),
    )
    peak = int(process(OURS.format(size=100_000, x64=x64), x).split()[-1])
    row("100,000 members, peak memory of the process", f"{peak / 1024:.0f} MB", "", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=5000)
    parser.add_argument("--float32", action="store_true", help="PySINDy stays in float64")
    options = parser.parse_args()
    main(options.samples, not options.float32)
