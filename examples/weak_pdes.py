# %% [markdown]
# # PDEs in weak form
# The Kuramoto–Sivashinsky equation, from a field with as much noise as signal.

# %%
import jax
import numpy as np

import jsindy as js

clean, t, space = js.datasets.field("ks")
u = clean + clean.std() * np.random.default_rng(0).standard_normal(clean.shape)
js.plot.field(u, {"t": t, **space})
model = js.discover_pde(u, t, space=space)
model

# %% [markdown]
# The found equation runs, though it is stiff, and the same rows make an ensemble.

# %%
js.plot.field(js.simulate_pde(model, clean[0], t, space).states, {"t": t, **space})
js.ensemble(js.weak_pde(u, t, space), size=200, key=jax.random.key(0))
