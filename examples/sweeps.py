# %% [markdown]
# # Sweeps with `vmap`
# Fits are pure functions, so a sweep over thresholds or data sets is one call.

# %%
import jax
import numpy as np

import jsindy as js

x, t, truth = js.datasets.lorenz(noise=0.01)
problem, thresholds = js.ode(x, t, names=truth.names), np.geomspace(1e-3, 30, 64)
path = jax.vmap(lambda threshold: js.fit(problem, js.STLSQ(threshold)))(thresholds)
js.plot.path(thresholds, path)

# %% [markdown]
# `select` runs the same sweep, scores it, and chooses.

# %%
chosen = js.select(problem, js.STLSQ, threshold=thresholds)
js.plot.selection(thresholds, chosen)
chosen.model

# %% [markdown]
# With a plan made on one record, `discover` runs on many at once.

# %%
starts = np.random.default_rng(0).uniform(5, 15, (16, 3))
records, t, _ = js.datasets.lorenz(noise=0.05, start=starts, samples=2000)
plan = js.plan(records[0], t)
models = jax.jit(jax.vmap(lambda x: js.discover(x, t, names=truth.names, plan=plan)))(records)
print(f"Right terms in {js.scores.right_terms(models, truth).sum()} of {len(records)} records")
