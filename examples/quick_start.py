# %% [markdown]
# # Quick start
# Simulate the Lorenz system, add 5% noise, and get its equations back.

# %%
import jax

import jsindy as js

x, t, truth = js.datasets.lorenz(noise=0.05)

# %% [markdown]
# 10,000 bootstrap fits are one call. With no solver given, there is no threshold to choose.

# %%
models = js.ensemble(js.weak(x, t, names=truth.names), size=10_000, key=jax.random.key(0))
print(models)
