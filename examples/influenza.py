# %% [markdown]
# # Influenza in a boarding school
# How many of 763 boys were in bed on each day from 22 January 1978. The report is in the British
# Medical Journal (1978, volume 1, page 578). De Vries et al. read the counts off its figure, and
# they come by way of the R package `outbreaks`.

# %%
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd

import jsindy as js

in_bed = [3, 8, 26, 76, 225, 298, 258, 233, 189, 128, 68, 29, 14, 4]
counts = pd.DataFrame({"in_bed": in_bed}, pd.RangeIndex(1, 15, name="day"))

# %% [markdown]
# ## Fit the SIR model
# Nobody counted the susceptibles S. A state with no column is hidden, and `x0` says what is known
# of its start: all but one of the boys.


# %%
def sir(s: Any, p: Any) -> dict:
    infections = p.beta * s.S * s.in_bed / 763
    return {"in_bed": infections - p.gamma * s.in_bed, "S": -infections}


guess, start = {"beta": 1.0, "gamma": 0.5}, {"S": 762}
model = js.estimate(sir, guess, counts, counts.index, x0=start)
print(model, model.report, sep="\n\n")
print(f"R0 = {model.constants['beta'] / model.constants['gamma']:.1f}")

# %% [markdown]
# ## The hidden susceptibles
# The report has every state on every day. The bands are two standard errors of the true state, and
# so leave out the scatter of the counts.


# %%
def draw(path: js.Assimilation) -> None:
    _, ax = plt.subplots(figsize=(7, 3), layout="constrained")
    for name, state, error in zip(model.names, path.states.T, path.standard_errors.T, strict=True):
        ax.plot(counts.index, state, label=name)
        ax.fill_between(counts.index, state - 2 * error, state + 2 * error, alpha=0.25)
    ax.plot(counts, "k.", label="counted")
    ax.set(xlabel="day", ylabel="boys")
    ax.legend()


path = model.report
print(f"Never infected: {path.states[-1, 1]:.0f} ± {path.standard_errors[-1, 1]:.0f}")
draw(path)

# %% [markdown]
# ## Forecast from the first week
# Rows of NaN at the end are forecast. This fit sees nothing of the second week.

# %%
week = counts.loc[:7].reindex(counts.index)
ahead = js.estimate(sir, guess, week, week.index, x0=start).report
table = counts.assign(forecast=ahead.states[:, 0], error=ahead.standard_errors[:, 0]).loc[8:]
print(table.round().astype(int))
draw(ahead)

# %% [markdown]
# The forecast has the outbreak over in two weeks, but falls too early: days 8 to 11 lie far outside
# its band. The band assumes that SIR is right, and the first week gives no sign that it is not.
