"""A record larger than memory, and a wide library beside PySINDy. Run each part on its own."""

import resource
import sys

import jax
from systems import LORENZ, error, lorenz, lorenz96, noisy
from timing import compare, header, once, seconds, warm

import jsindy as js

jax.config.update("jax_enable_x64", "--float32" not in sys.argv)
KEY = jax.random.key(0)


def long() -> None:
    """1e8 rows in 400 pieces, each a fresh noise draw on one run."""
    x, _ = lorenz(250_000)

    def work() -> None:
        problem = js.stream(js.ode(noisy(x, 0.001, seed), 0.002) for seed in range(400))
        model, models = js.fit(problem, js.STLSQ(0.1)), js.ensemble(problem, js.STLSQ(0.1), key=KEY)
        print(
            f"{int(model.rows):,} rows, {models.ok.sum()} members",
            error(model.coefficients, LORENZ),
        )

    print(seconds(once(work)))


def wide() -> None:
    import peers  # PySINDy would add to the other part's peak memory

    x, t = lorenz96(40, 5000)
    ours = warm(lambda: js.ensemble(js.ode(x, t), js.STLSQ(0.1), size=100, key=KEY), 1)
    header("Work", "jsindy", "PySINDy", "Ratio")
    compare(
        "Lorenz-96, 861 terms, 100 members (PySINDy from 5)",
        ours,
        peers.bagging_time(peers.stlsq(), x, t[1], 2, 100, 5),
    )


if __name__ == "__main__":
    {"long": long, "wide": wide}[sys.argv[1]]()
    print(f"Peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")
