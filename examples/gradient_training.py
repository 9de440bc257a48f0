# %% [markdown]
# # Gradient training
# Coefficients train on minibatches with any optax optimiser, with pruning and a final refit.

# %%
import jax
import numpy as np
import optax

import jsindy as js

starts = np.random.default_rng(0).uniform(-15, 15, (50, 3))
runs, t, truth = js.datasets.lorenz(start=starts, samples=500)
problem = js.ode(runs, t, names=truth.names)
result = js.train(problem, optax.adam(1e-3), key=jax.random.key(0), l1=1e-3, threshold=0.1)
js.plot.history(result)
result.model

# %% [markdown]
# A model is an equinox module, so it can sit inside your own loss. Here the loss is a simulation.

# %%
guess = result.model.replace(coefficients=1.1 * result.model.coefficients)


def loss(coefficients: jax.Array) -> jax.Array:
    model = guess.replace(coefficients=coefficients * guess.support)
    return ((js.simulate(model, starts[:4], t[:150]).states - runs[:4, :150]) ** 2).mean()


optimiser, coefficients = optax.adam(optax.cosine_decay_schedule(0.1, 1500)), guess.coefficients
state, slope = optimiser.init(coefficients), jax.jit(jax.grad(loss))
for _ in range(1500):
    change, state = optimiser.update(slope(coefficients), state)
    coefficients = optax.apply_updates(coefficients, change)
guess.replace(coefficients=coefficients)
