# %% [markdown]
# # Neural discovery
# u_t = 0.25 u_x + 0.5 u_y + 0.5 (u_xx + u_yy), from 1,000 scattered samples with 10% noise.

# %%
import jax
import numpy as np

import jsindy as js

rng = np.random.default_rng(2)
t, x, y = rng.uniform([0, -5, -5], [6, 5, 5], (1000, 3)).T
u = np.exp(-((x + 0.25 * t) ** 2 + (y + 0.5 * t) ** 2) / (2 + 2 * t)) / (1 + t)
u += 0.1 * u.std() * rng.standard_normal(1000)
model = js.neural.discover({"t": t, "x": x, "y": y}, u, key=jax.random.key(0))
model

# %% [markdown]
# The report holds the history, and the fitted field as a function.

# %%
js.plot.history(model.report.history)
grid = np.linspace(-5, 5, 80)
js.plot.field(model.report.field(t=2.0, x=grid[:, None], y=grid), {"x": grid, "y": grid})
