"""`discover` on public measured data, against the published models."""

import os
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from checks import kept
from public import need
from systems import integrate

import jsindy as js

polynomial = js.library.polynomial
PUBLISHED_DRIVE = [0.03328, -2.1397, 0.010514, -0.21442]  # Janot, Gautier and Brunot
pytestmark = pytest.mark.slow


def test_lynx_and_hare(dtype):
    need("hudson-bay-lynx-hare.csv")
    pelts = js.datasets.lynx_hare()
    model = js.discover(pelts, pelts.index)
    assert kept(model) == [["hare", "hare lynx"], ["lynx", "hare lynx"]]
    found = model.coefficients[model.support]
    np.testing.assert_allclose(found, [0.55, -0.028, -0.84, 0.026], rtol=0.15)


def test_the_pendulum(dtype):
    need("SinglePendulumDataForParameterEstimation.mat")
    library = polynomial(1) + polynomial(2).on("θ'") + js.library.fourier().on("θ")
    model = js.discover(js.datasets.pendulum(), 0.001, library, order=2, names="θ")
    assert kept(model) == [["θ'", "sin(1 θ)"]]
    assert model.coefficient("θ", "sin(1 θ)") == pytest.approx(64.219, rel=0.01)
    swing = js.datasets.pendulum(held_out=True)[0]
    t = 0.001 * np.arange(len(swing))
    start = np.polynomial.polynomial.polyfit(t[:200], swing[:200], 5)[:2]

    def miss(rates):
        return np.sqrt(np.mean((integrate(rates, start, t, 1e-8)[:, 0] - swing) ** 2))

    # Kaheman et al. (arXiv 2205.06231) were given the form of the equation.
    published = miss(lambda _, s: [s[1], 64.219 * np.sin(s[0]) - 0.06723 * s[1]])
    assert miss(js.to_function(model)) < 1.05 * published


def test_the_drive(dtype):
    need("DATA_EMPS.mat", "DATA_EMPS_PULSES.mat")
    drive, pulses = js.datasets.drive(), js.datasets.drive(held_out=True)
    library = polynomial(2) + {"sign(q')": lambda s: jnp.sign(s["q'"])}
    model = js.discover(drive[["q"]], 0.001, library, u=drive[["F"]], order=2)
    assert kept(model) == [["1", "q'", "F", "sign(q')"]]
    found = model.coefficients[model.support]
    np.testing.assert_allclose(found, PUBLISHED_DRIVE, rtol=0.05)
    published = model.replace(
        coefficients=model.coefficients.at[model.support].set(PUBLISHED_DRIVE)
    )
    ours, theirs = (js.scores.run_error(m, pulses, 0.001, u=pulses) for m in (model, published))
    assert ours < theirs


def test_the_wake_is_flagged_as_its_best_fit_does_not_run(dtype):
    need("vonKarman_a.dat")
    x, t = js.datasets.cylinder_wake()
    with pytest.warns(js.FitWarning, match="misfit"):
        model = js.discover(x, t)
    assert model.status == js.Status.MISFIT
    with pytest.warns(js.FitWarning, match="stopped"):
        js.simulate(model, x[0], 3 * t)


@pytest.mark.parametrize(
    ("name", "states", "time", "runs"),
    [
        ("theoph", ["conc"], "Time", "Subject"),
        ("gause_competition", ["caudatum", "aurelia"], "day", None),
        ("enso", ["nino34", "wwv"], None, None),
    ],
)
def test_models_that_do_not_follow_measured_records_are_flagged(name, states, time, runs, float32):
    path = Path(os.environ.get("JSINDY_DATA", ""), f"{name}.csv")
    if not path.exists():
        pytest.skip("JSINDY_DATA does not hold this table")
    table = pd.read_csv(path)
    parts = [part for _, part in table.groupby(runs)] if runs else [table]
    times = [part[time] for part in parts] if time else 1.0
    with pytest.warns(js.FitWarning, match="does not follow"):
        js.discover([part[states] for part in parts], times)
