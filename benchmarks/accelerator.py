"""Large batches, for a GPU or TPU. Each is timed from a key, compiled already."""

import sys

import jax
import numpy as np
from systems import LORENZ, lorenz, noisy
from timing import header, once, row, seconds, warm

import jsindy as js

jax.config.update("jax_enable_x64", "--float64" in sys.argv)
KEY = jax.random.key(0)


def works() -> dict:
    x, t = lorenz()
    x = noisy(x, 0.01)

    def members(size: int, degree: int = 2) -> js.Model:
        return js.ensemble(
            js.ode(x, t, js.library.polynomial(degree)), js.STLSQ(0.1), size=size, key=KEY
        )

    models, times = members(100_000), np.linspace(0, 10, 500)
    short = lorenz(1000, 0.01)[0]
    records = jax.device_put(np.stack([noisy(short, 0.05, seed) for seed in range(1000)]))
    plan = js.plan(records[0], 0.01)
    discover = jax.jit(
        jax.vmap(lambda x: js.scores.right_terms(js.discover(x, 0.01, plan=plan), LORENZ))
    )
    return {
        "100,000 bootstrap STLSQ fits, 10 terms": lambda: members(100_000).ok,
        "1,000,000 of them": lambda: members(1_000_000).ok,
        "10,000 fits, 56 terms": lambda: members(10_000, 5).ok,
        "100,000 simulated members, 500 outputs": lambda: (
            js.simulate(models, x[0], times, rtol=1e-6, atol=1e-6).ok
        ),
        "`discover` on 1,000 records of 1,000 samples": lambda: discover(records),
    }


if __name__ == "__main__":
    header(jax.devices()[0].device_kind, "Time", "First call", "Succeeded")
    for name, work in works().items():
        first = once(work)
        row(name, seconds(warm(work, 5)), seconds(first), f"{work().mean():.1%}")
