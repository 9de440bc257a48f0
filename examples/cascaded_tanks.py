# %% [markdown]
# # Two tanks, one of them hidden
# A pump fills an upper tank, which drains into a lower one. Only the lower level is measured, and
# both tanks overflow. The data are the benchmark of Schoukens, Mattsson, Wigren and Noël.

# %%
from typing import Any

import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

import jsindy as js

record, test = js.datasets.tanks(), js.datasets.tanks(held_out=True)
record.plot(figsize=(7, 2.6))

# %% [markdown]
# ## Write the form, and fit its constants
# Each tank drains as a power of its head, which Torricelli's law would put at 1/2. The pump has a
# dead zone. Water above the rim spills, and a share of the upper tank's spill lands in the lower.
# `upper` has no column, so it is hidden. Its rim, at 10, sets its scale.
#
# The fit warns that it misfits: the sensor is so fine that the form's own error shows. So the
# standard errors, which assume that the form is right, are too small.


# %%
def tanks(s: Any, p: Any) -> dict:
    drain = jnp.maximum(s.upper, 1e-3) ** p.m
    outflow = jnp.maximum(s.level - p.outlet, 1e-3) ** p.n
    spill, loss = jnp.maximum(s.upper - 10, 0), jnp.maximum(s.level - 10, 0)
    return {
        "level": p.c * drain + p.share * spill - p.d * outflow - loss,
        "upper": p.b * (s.pump - p.dead) - p.a * drain - spill,
    }


guess = dict.fromkeys("abcd", 0.05) | dict.fromkeys(["m", "n", "outlet", "dead", "share"], 0.5)
model = js.estimate(tanks, guess, record[["level"]], record.index, u=record[["pump"]])
print(model, model.report, sep="\n\n")

# %% [markdown]
# ## Run it on the test record
# Both records start from the same unknown state, so the run takes the start that was just
# estimated, and sees no level of the test. Published errors of such a run are 0.55 for SINDy with
# a hidden state, 0.33 for a neural state-space model, 0.28 for physics and 0.19 for the best grey
# box.

# %%
run = js.simulate(model, model.report.states[0], test.index, u=test[["pump"]])
levels = test[["level"]].assign(run=np.minimum(run.states[:, 0], 10))  # the sensor stops at 10
print(f"Test RMSE: {np.sqrt(np.mean((levels.run - levels.level) ** 2)):.2f}")
levels.plot(figsize=(7, 2.6))

# %% [markdown]
# ## See the hidden tank
# `js.assimilate` keeps the model as it is, and finds both states along the new record.

# %%
path = js.assimilate(model, test[["level"]], test.index, u=test[["pump"]])
upper, doubt = path.states[:, 1], 2 * path.standard_errors[:, 1]
print(f"The upper tank overflows for {np.mean(upper > 10):.0%} of the test")

_, ax = plt.subplots(figsize=(7, 2.6), layout="constrained")
ax.plot(test.index, upper)
ax.fill_between(test.index, upper - doubt, upper + doubt, alpha=0.25)
ax.set(xlabel="seconds", ylabel="upper tank")
