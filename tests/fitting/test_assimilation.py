"""`assimilate`, against linear least squares and against known paths."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm
from scipy.signal import lfilter
from systems import OSCILLATOR, lorenz, noisy, oscillator, rmse

import jsindy as js

SPRING = {"x": {"x": -0.2, "y": 2}, "y": {"x": -2, "y": -0.2}}
pytestmark = pytest.mark.slow


def test_a_hidden_state_and_a_forecast_are_near_those_of_least_squares_on_the_start(dtype):
    x, t = oscillator(np.linspace(0, 8, 60))
    flows = expm(t[:, None, None] * OSCILLATOR[:, 1:3])
    model, figures = js.Model.from_equations(SPRING, js.library.identity()), []
    for seed in range(30):
        values = np.where(np.arange(60) < 50, noisy(x, 0.05, seed)[:, 0], np.nan)
        best = flows @ np.linalg.lstsq(flows[:50, 0], values[:50])[0]
        found = js.assimilate(model, pd.DataFrame({"x": values}), t)
        misses = found.states - x
        figures.append([misses.std(), (best - x).std(), (misses / found.standard_errors).std()])
    ours, theirs, scaled = np.mean(figures, axis=0)
    # It allows for an error in the equations, which costs a little where there is none.
    assert ours < 1.4 * theirs and 0.7 < scaled < 1.1
    assert np.isnan(found.noise[1])


def test_lorenz_from_x_alone_has_honest_errors(float32):
    x, t = lorenz(1000, 0.02)
    found = js.assimilate(js.datasets.lorenz()[2], noisy(x, 0.05)[:, :1], t)
    assert (rmse(found.states, x) < 0.03 * x.std(axis=0)).all()
    np.testing.assert_allclose(((found.states - x) / found.standard_errors).std(), 1, atol=0.35)


def test_a_sensors_noise_is_told_from_noise_that_drives_the_system(float32):
    rng, step = np.random.default_rng(0), 0.05
    x = lfilter([0.1], [1, -np.exp(-step)], rng.standard_normal(2000))
    model = js.Model.from_equations({"x": {"x": -1}}, js.library.identity())
    with pytest.warns(js.FitWarning, match="noise drives the system"):
        found = js.assimilate(model, x + 0.1 * rng.standard_normal(2000), step)
    assert found.noise[0] == pytest.approx(0.1, rel=0.1)
    # The steady state of the Rauch–Tung–Striebel smoother, with equal variances, is 0.1 / 5^¼.
    assert rmse(found.states[:, 0], x) == pytest.approx(0.1 / 5**0.25, rel=0.05)
    assert np.median(found.standard_errors) == pytest.approx(0.1 / 5**0.25, rel=0.05)


def test_a_map(float32):
    x = [np.array([0.1, 0.1])]
    for _ in range(99):
        x.append(np.array([1 - 1.4 * x[-1][0] ** 2 + x[-1][1], 0.3 * x[-1][0]]))
    x = np.array(x)
    model = js.fit(js.discrete(x, js.library.polynomial(2)), js.STLSQ(0.1))
    found = js.assimilate(model, noisy(x, 0.02)[:, :1])
    assert (rmse(found.states[1:], x[1:]) < 0.015 * x.std(axis=0)).all()
