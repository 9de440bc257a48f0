"""Simulated ensembles, achievability maps, and the coverage of forecast bands."""

import warnings
from typing import Any

import jax
import numpy as np
import peers
import pysindy as ps
from scipy.integrate import odeint, solve_ivp
from systems import LORENZ, lorenz, noisy
from timing import compare, header, once, row, seconds, warm

import jsindy as js

jax.config.update("jax_enable_x64", True)
warnings.simplefilter("ignore")
KEY = jax.random.key(0)


def achievability() -> None:
    starts = np.random.default_rng(0).uniform([-15, -15, 10], [15, 15, 40], (10, 3))
    runs = [lorenz(2000, 0.002, tuple(start))[0] for start in starts]
    noise, thresholds = np.geomspace(1e-4, 0.1, 10), np.geomspace(0.01, 1, 10)
    counts = np.arange(200, 2000, 200)
    ours = once(
        lambda: js.achievability(
            runs, 0.002, LORENZ, noise=noise, counts=counts, thresholds=thresholds, key=KEY
        )
    )

    def one_start_and_level() -> None:
        a, b = peers.rows(noisy(runs[0], noise[5]), 0.002)
        for count, threshold in ((c, h) for c in counts for h in thresholds):
            bagging = ps.EnsembleOptimizer(
                peers.stlsq(threshold), bagging=True, n_models=10, n_subset=count, replace=False
            )
            bagging.fit(a, b)

    compare(
        "Achievability map, 90,000 fits, compilation included (PySINDy from 1%)",
        ours,
        100 * once(one_start_and_level),
    )


def simulation() -> None:
    x, t = lorenz()
    models = js.ensemble(js.ode(noisy(x, 0.01), t), js.STLSQ(0.1), key=KEY)
    times, tolerances = np.linspace(0, 10, 500), {"rtol": 1e-6, "atol": 1e-6}
    members = np.asarray(models.coefficients)[:, LORENZ != 0]

    def rates(c: Any, x: Any, y: Any, z: Any) -> list:
        a, b, r, s, p, q, w = c
        return [a * x + b * y, r * x + s * y + p * x * z, q * z + w * x * y]

    def scipy(c: list[float]) -> np.ndarray:
        """`odeint` takes its steps in compiled code, and `solve_ivp` in Python."""
        return odeint(lambda state, _: rates(c, *state.tolist()), x[0], times, **tolerances)

    def stacked() -> np.ndarray:
        """The members share their steps and one norm of the error, so one blow-up stops all."""
        c, starts = members.T.copy(), np.repeat(x[0], len(members))
        return solve_ivp(
            lambda _, states: np.concatenate(rates(c, *states.reshape(3, -1))),
            (0, 10),
            starts,
            t_eval=times,
            **tolerances,
        ).y

    def run(models: js.Model) -> js.Run:
        return js.simulate(models, x[0], times, **tolerances)

    first, ours = once(lambda: run(models)), warm(lambda: run(models))
    loop = once(lambda: [scipy(c) for c in members.tolist()])
    compare("1,000 Lorenz members (a loop over SciPy's `odeint`)", ours, loop)
    compare("The same (SciPy, stacked by hand into one system)", ours, warm(stacked, 3))
    peer, options = ps.SINDy().fit(x, t), {"method": "LSODA", **tolerances}
    compare(
        "The same (PySINDy, from 1)",
        ours,
        1000 * once(lambda: peer.simulate(x[0], times, integrator_kws=options)),
    )
    row("The same, first call", seconds(first), "", "")
    wild = models.replace(
        coefficients=models.coefficients.at[::10, 2, 9].set(np.linspace(0.1, 0.3, 100))
    )
    stopped = int((~run(wild).ok).sum())
    row(f"The same, with {stopped} blowing up", seconds(warm(lambda: run(wild))), "", "")
    one = models[0]
    compare(
        "One model (`odeint`)",
        warm(lambda: run(one)),
        warm(lambda: scipy(members[0].tolist())),
    )


def bands() -> None:
    x, t = lorenz()
    span, covered, widths = t <= 1 / 0.9056, [], []
    for seed in range(50):
        models = js.ensemble(js.weak(noisy(x, 0.05, seed), t), key=jax.random.key(seed))
        band = js.forecast(models, x[0], t[span])
        covered.append(((band.low <= x[span]) & (x[span] <= band.high))[1:].mean())
        widths.append(((band.high - band.low) / x.std(axis=0)).mean())
    print(
        f"\n95% bands at 5% noise hold {np.mean(covered):.1%} of the true points over one Lyapunov "
        f"time. Their mean width is {np.mean(widths):.1%} of a state's standard deviation."
    )


if __name__ == "__main__":
    header("Work", "jsindy", "Peer", "Ratio")
    achievability()
    simulation()
    bands()
