# %% [markdown]
# # Ensembles
# Every way to resample, and every step from an ensemble to a forecast.

# %%
import os

import jax
import numpy as np

import jsindy as js

SIZE = 50 if os.environ.get("JSINDY_QUICK") else 1000
key, solver = jax.random.key(0), js.STLSQ(0.5)
starts = np.array([[-8, 8, 27], [5, 5, 20], [1, -9, 30], [12, 2, 15]])
runs, t, truth = js.datasets.lorenz(noise=0.005, start=starts, samples=2000)
problem = js.ode(runs[:3], t, names=truth.names)

# %% [markdown]
# ## Resamplers

# %%
for resampler in [
    js.Rows(),
    js.Rows(1000, replace=False),
    js.Blocks(50),
    js.Runs(),
    js.DropTerms(1, js.Rows()),
]:
    models = js.ensemble(problem, solver, size=SIZE, key=key, resampler=resampler)
    print(type(resampler).__name__, js.scores.coefficient_error(js.aggregate(models), truth))
js.plot.inclusion(models)

# %% [markdown]
# ## Cut by inclusion, then aggregate, refit or resample again

# %%
print(js.aggregate(models, min_inclusion=0.8), js.refit(problem, models, 0.8), sep="\n\n")
js.two_stage(problem, solver, size=SIZE, key=key, min_inclusion=0.8)

# %% [markdown]
# ## Screen out unstable members, and weight the rest by a held-out run

# %%
models = js.ensemble(problem, solver, size=SIZE, key=key)
screened = js.screen(models, starts, [0, 2])
errors = js.scores.run_error(screened.models, runs[3, :300], t[:300])
print(f"{screened.excluded} members diverged")
js.aggregate(screened.models, "mean", weights=js.weights(errors), min_inclusion=0.8)

# %% [markdown]
# ## Calibrated intervals and bands
# These come from the weak form with no solver, which whitens the rows first.

# %%
x, t, _ = js.datasets.lorenz(noise=0.2)
models = js.ensemble(js.weak(x, t, names=truth.names), size=SIZE, key=key)
js.plot.coefficients(models)
js.plot.distributions(models)
js.plot.forecast(js.forecast(models, starts[0], t[:2500]), data=x[:2500])
js.plot.phase(js.simulate(models[:20], starts[0], t[:2500]), pair=(0, 2), names=truth.names)
print("Measure next from", starts[js.rank_starts(models, starts).order[0]])

# %% [markdown]
# ## Stability selection, and where recovery is possible at all

# %%
js.plot.stability(js.stability_selection(problem, np.geomspace(1e-3, 30, 25), key=key, size=SIZE))
clean, t, _ = js.datasets.lorenz(start=starts, samples=2000)
reach = js.achievability(
    clean,
    t,
    truth,
    noise=np.geomspace(1e-4, 0.1, 7),
    counts=[15, 30, 100, 300, 1000],
    thresholds=np.geomspace(0.01, 1, 8),
    key=key,
)
js.plot.achievability(reach)
