"""`discover` on measured data, through flawed sensors, and at extreme noise."""

import sys
import warnings

import jax
import jax.numpy as jnp
import numpy as np
from systems import FLAWS, LORENZ, imperfect_lorenz, lorenz, right_terms
from timing import header, row

import jsindy as js

jax.config.update("jax_enable_x64", "--float64" in sys.argv)
warnings.simplefilter("ignore")
polynomial = js.library.polynomial


def measured() -> None:
    pelts = js.datasets.lynx_hare()
    print(js.discover(pelts, pelts.index))
    past, future = pelts.loc[:1913], pelts.loc[1913:]
    refined = js.refine(js.discover(past, past.index), past, past.index)
    errors = js.simulate(refined, future.iloc[0], future.index).states - future.to_numpy()
    print("Refined on 1900–13, RMSE over 1913–20:", np.sqrt(np.mean(errors**2, axis=0)))

    library = polynomial(1) + polynomial(2).on("θ'") + js.library.fourier().on("θ")
    model, swing = (
        js.discover(js.datasets.pendulum(), 0.001, library, order=2, names="θ"),
        js.datasets.pendulum(True)[0],
    )
    print(
        model, f"\nHeld-out RMSE {js.scores.run_error(model, swing, 0.001) * swing.std():.4f} rad"
    )

    drive, pulses = js.datasets.drive(), js.datasets.drive(True)
    library = polynomial(2) + {"sign(q')": lambda s: jnp.sign(s["q'"])}
    model = js.discover(drive[["q"]], 0.001, library, u=drive[["F"]], order=2)
    rmse = js.scores.run_error(model, pulses, 0.001, u=pulses) * pulses.q.std()
    print(
        model,
        f"\nHeld-out RMSE {1e3 * rmse:.2f} mm",
    )

    x, t = js.datasets.cylinder_wake()
    model = js.discover(x, t)
    print(f"Wake: {model.support.sum()} terms, status {js.Status(int(model.status)).name}")


def simulated(draws: int = 100) -> None:
    header("Lorenz", "Right terms")
    for kind in FLAWS:
        right = sum(
            right_terms(js.discover(*imperfect_lorenz(kind, seed)).coefficients, LORENZ)
            for seed in range(10)
        )
        row(kind, f"{right} of 10")
    x, t = lorenz(1001, 0.01)
    for level in (0.1, 0.2, 0.3, 0.4):
        noises = level * x.std() * np.random.default_rng(2027).standard_normal((draws, *x.shape))
        right = sum(
            right_terms(js.discover(x + noise, t, polynomial(2)).coefficients, LORENZ)
            for noise in noises
        )
        row(f"{level:.0%} of the pooled spread", f"{right} of {draws}")


if __name__ == "__main__":
    measured()
    simulated()
