"""`estimate`, against least squares on closed forms."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit
from systems import concentration, lorenz, noisy, oral_dose

import jsindy as js

T = np.array([0, 0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24])
TRUE = {"ka": 1.5, "ke": 0.08, "V": 0.5}
CONC = concentration(4, T, **TRUE) + 0.2 * np.random.default_rng(0).standard_normal(len(T))
START = {"gut": 4, "conc": 0}
slow = pytest.mark.slow


def values(table):
    return [table[name] for name in TRUE]


@pytest.mark.parametrize("dtype", [np.float32, pytest.param(np.float64, marks=slow)], indirect=True)
def test_constants_and_errors_are_those_of_the_closed_form(dtype):
    best, covariance = curve_fit(lambda t, *p: concentration(4, t, *p), T, CONC, values(TRUE))
    model = js.estimate(oral_dose, {"ka": 1, "ke": 0.1, "V": 1}, CONC, T, x0=START)
    np.testing.assert_allclose(values(model.constants), best, rtol=1e-3)
    np.testing.assert_allclose(values(model.constant_errors), np.diag(covariance) ** 0.5, rtol=0.02)
    np.testing.assert_allclose(model.report.states[:, 1], 4 * np.exp(-best[0] * T), atol=5e-3)
    run = js.simulate(model, [0, 4], T)
    np.testing.assert_allclose(run.states[:, 0], concentration(4, T, *best), atol=0.01)
    assert model.rows == len(T)


@pytest.mark.parametrize("noise", [0, 0.001, 0.01, 0.2])
def test_constants_that_the_data_leave_open_are_named(noise, float32):
    x = concentration(4, T, **TRUE) + noise * np.random.default_rng(0).standard_normal(len(T))
    with pytest.warns(js.FitWarning, match=r"cannot determine V\."):
        model = js.estimate(oral_dose, TRUE, x, T, x0={"conc": 0})
    assert model.status == js.Status.NOT_UNIQUE and np.isinf(model.constant_errors["V"])
    rates = np.sort([model.constants["ka"], model.constants["ke"]])  # They fit as well if swapped.
    np.testing.assert_allclose(rates, [0.08, 1.5], rtol=0.15)


def test_it_is_saved_whole(tmp_path, float32):
    model = js.estimate(oral_dose, TRUE, CONC, T, x0=START)
    js.save(tmp_path / "m", model)
    loaded = js.load(tmp_path / "m")
    assert str(loaded) == str(model) and str(loaded.report) == str(model.report)
    assert eqx.tree_equal(loaded.report.states, model.report.states)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="0 values that are not missing"):
        js.estimate(oral_dose, TRUE, CONC * np.nan, T)
    with pytest.raises(ValueError, match=r"5 values .* for 5 unknown"):
        js.estimate(oral_dose, TRUE, CONC[:5], T[:5])
    with pytest.raises(ValueError, match="liver"):
        js.estimate(oral_dose, TRUE, CONC, T, x0={"liver": 1})
    with pytest.raises(ValueError, match="several runs"):
        js.estimate(oral_dose, TRUE, CONC, T, varying="ka")
    with pytest.raises(ValueError, match="cannot vary"):
        js.estimate(oral_dose, TRUE, [CONC, CONC], T, varying="kb")


@slow
@pytest.mark.parametrize("factor", [0.1, 10])
def test_chaos_from_one_state_and_guesses_ten_times_off(factor, float32):
    def form(s, p):
        return {"x": p.σ * (s.y - s.x), "y": s.x * (p.ρ - s.z) - s.y, "z": s.x * s.y - p.β * s.z}

    x, t = lorenz(400, 0.025)
    guess = {"σ": 10 * factor, "ρ": 28 / factor, "β": 8 / 3 * factor}
    model = js.estimate(form, guess, pd.DataFrame({"x": noisy(x, 0.02)[:, 0]}), t)
    np.testing.assert_allclose([model.constants[k] for k in guess], [10, 28, 8 / 3], rtol=0.02)
    assert np.abs(model.report.states - x)[20:].max() < 1


@slow
def test_constants_by_run_are_drawn_toward_their_mean(float32):
    rng, t = np.random.default_rng(0), np.linspace(0, 2, 5)
    rates = np.exp(0.1 * rng.standard_normal(40))
    runs = np.exp(-rates[:, None] * t) + 0.05 * rng.standard_normal((40, 5))
    alone = [curve_fit(lambda t, k: np.exp(-k * t), t, x)[0][0] for x in runs]
    model = js.estimate(
        lambda s, p: {"x": -p.k * s.x}, {"k": 3}, list(runs[..., None]), t, x0={"x": 1}, varying="k"
    )
    misses = model.constants["k"] - rates
    assert misses.std() < 0.9 * np.std(alone - rates)
    assert (misses / model.constant_errors["k"]).std() == pytest.approx(1, abs=0.3)


@slow
def test_two_runs_fix_their_own_constants_though_not_the_mean(float32):
    runs = [noisy(concentration(4, T, ka, 0.08, 0.5)[:, None], 0.01) for ka in (0.3, 6)]
    model = js.estimate(oral_dose, TRUE, runs, T, x0=START, varying="ka")
    np.testing.assert_allclose(model.constants["ka"], [0.3, 6], rtol=0.05)
    assert (model.constant_errors["ka"] < 0.05 * model.constants["ka"]).all()


@slow
def test_a_form_reads_the_time(float32):
    t = np.linspace(3, 9, 20)
    x = (np.cos(2 * t) + 2 * np.sin(2 * t)) / 5
    model = js.estimate(
        lambda s, p: {"x": p.a * jnp.cos(2 * s.t) - p.k * s.x}, {"a": 4, "k": 0.2}, x, t
    )
    np.testing.assert_allclose([model.constants["a"], model.constants["k"]], 1, rtol=1e-3)


@slow
def test_vmap_and_grad_in_the_data():
    def rate(x):
        return js.estimate(oral_dose, TRUE, x, T, x0=START).constants["ke"]

    push = 0.01 * np.sin(T)
    ends = jax.jit(jax.vmap(rate))(np.stack([CONC - push, CONC + push]))
    np.testing.assert_allclose(ends, [rate(CONC - push), rate(CONC + push)], rtol=1e-4)
    np.testing.assert_allclose(jax.grad(rate)(CONC) @ push, (ends[1] - ends[0]) / 2, rtol=0.1)


@slow
def test_a_wrong_form_is_flagged(float32):
    t = np.linspace(0, 10, 60)
    with pytest.warns(js.FitWarning, match="does not follow"):
        js.estimate(lambda s, p: {"x": -p.k * s.x}, {"k": 1}, noisy(2 + np.sin(t), 0.01), t)
