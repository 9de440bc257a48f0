# %% [markdown]
# # Measured data
# ## Lynx and hare
# 21 years of pelt counts from the Hudson's Bay Company. So short a record is followed from sample
# to sample. `discover` finds Lotka and Volterra's terms, and an ensemble gives the bands.

# %%
import jax
import jax.numpy as jnp
import numpy as np

import jsindy as js

pelts = js.datasets.lynx_hare()
model = js.discover(pelts, pelts.index)
print(model, model.report, sep="\n\n")
problem = js.weak(pelts, pelts.index, model.library)
models = js.ensemble(problem, size=1000, key=jax.random.key(0))
bands = js.forecast(models, pelts.iloc[0], np.linspace(1900, 1920, 21), level=0.5)
js.plot.forecast(bands, data=pelts)

# %% [markdown]
# ## A pendulum, from its angle alone
# Kaheman et al. (arXiv 2205.06231) give θ'' = 64.219 sin θ − 0.06723 θ'.

# %%
library = (
    js.library.polynomial(1) + js.library.polynomial(2).on("θ'") + js.library.fourier().on("θ")
)
model = js.discover(js.datasets.pendulum(), 0.001, library, order=2, names=["θ"])
print(model, model.report, sep="\n\n")

# %% [markdown]
# ## A drive with dry friction
# Janot, Gautier and Brunot give q'' = 0.010514 F − 2.1397 q' − 0.21442 sign(q') + 0.03328.

# %%
drive, held_out = js.datasets.drive(), js.datasets.drive(held_out=True)
library = js.library.polynomial(2) + {"sign(q')": lambda s: jnp.sign(s["q'"])}
model = js.discover(drive[["q"]], 0.001, library, u=drive[["F"]], order=2)
error = js.scores.run_error(model, held_out, 0.001, u=held_out) * held_out["q"].std()
print(f"{model}\nHeld-out error: {1000 * error:.1f} mm")
