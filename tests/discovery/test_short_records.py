"""`discover` on short, patchy and coarse records, which it follows from sample to sample."""

import jax
import numpy as np
import pytest
import systems
from checks import assert_recovers, kept
from systems import CHAIN, DRIVEN, LORENZ, LOTKA_VOLTERRA, integrate, lorenz, noisy

import jsindy as js

T = np.linspace(0, 20, 25)
CLEAN = systems.lotka_volterra(T)
FEW = noisy(CLEAN, 0.05)
slow = pytest.mark.slow


def test_lotka_volterra_from_25_samples(float32):
    model = js.discover(FEW, T)
    assert_recovers(model, LOTKA_VOLTERRA, 0.05)
    assert systems.rmse(model.report.states, CLEAN).sum() < systems.rmse(FEW, CLEAN).sum() * 0.7


def test_intervals_cover_and_the_noise_is_the_sensors(float32):
    models = [js.discover(noisy(CLEAN, 0.05, seed), T) for seed in range(40)]
    true = LOTKA_VOLTERRA != 0
    right = [m for m in models if systems.right_terms(m.coefficients, LOTKA_VOLTERRA)]
    ends = np.array([[np.asarray(end)[true] for end in js.intervals(m)] for m in right])
    covered = (ends[:, 0] < LOTKA_VOLTERRA[true]) & (LOTKA_VOLTERRA[true] < ends[:, 1])
    assert len(right) >= 36 and 0.87 < covered.mean() < 1
    noise = np.mean([m.report.noise for m in right], axis=0)
    np.testing.assert_allclose(noise, 0.05 * CLEAN.std(axis=0), rtol=0.1)


def test_units_do_not_change_the_terms(float32):
    model = js.discover(FEW * [1e6, 1e-5], T * 1e4)
    rates = model.coefficients[model.support] * 1e4 * np.array([1, 1e-5, 1, 1e6])
    plain = js.discover(FEW, T)
    np.testing.assert_allclose(rates, plain.coefficients[plain.support], rtol=1e-3)


def test_a_spike_is_set_aside_and_a_nan_costs_one_value(float32):
    x = FEW.copy()
    x[7, 0], x[::4, 1] = 500, np.nan
    model = js.discover(x, T)
    assert_recovers(model, LOTKA_VOLTERRA, 0.05)
    assert list(model.report.outlier_rows) == [7] and model.rows == 25
    assert (np.abs(model.report.states - CLEAN) < 0.2 * CLEAN.std(axis=0)).all()


@slow
def test_a_library_that_lacks_a_term_is_flagged(float32):
    with pytest.warns(js.FitWarning, match="does not follow"):
        assert js.discover(FEW, T, js.library.polynomial(1)).status >= js.Status.MISFIT


@slow
def test_lorenz_at_a_coarse_step(dtype):
    x, t = lorenz(300, 0.2)
    assert_recovers(js.discover(noisy(x, 0.01), t), LORENZ, 0.005)


@slow
def test_a_fit_of_differences_with_no_solver_follows_a_coarse_record_too(float32):
    x, t = lorenz(300, 0.08)
    assert_recovers(js.fit(js.ode(noisy(x, 0.01), t)), LORENZ, 0.005)


@slow
def test_lorenz_with_one_state_seen_at_a_time(dtype):
    x, t = lorenz(400, 0.025)
    seen = np.arange(400)[:, None] % 3 == np.arange(3)
    model = js.discover(np.where(seen, noisy(x, 0.05), np.nan), t)
    assert_recovers(model, LORENZ, 0.02)
    assert (systems.rmse(model.report.states, x) < 0.03 * x.std(axis=0)).all()
    np.testing.assert_allclose(model.report.noise, 0.05 * x.std(axis=0), rtol=0.2)


@slow
@pytest.mark.parametrize("rows", [1, 20])
def test_a_held_input_is_found_and_simulated_as_held(rows, float32):
    t = 0.2 * np.arange(200)
    u = np.random.default_rng(1).standard_normal(200 // rows).repeat(rows)
    x = systems.driven_in_steps(u, t)
    model = js.discover(noisy(x, 0.02), t, u=u)
    assert_recovers(model, DRIVEN, 0.01)
    assert (systems.rmse(js.simulate(model, x[0], t, u=u).states, x) < 0.02 * x.std(axis=0)).all()


@slow
def test_log_spaced_times(dtype):
    t = np.geomspace(0.01, 100, 40)
    model = js.discover(noisy(systems.chain(t), 0.02), t)
    assert_recovers(model, CHAIN, 0.03)
    assert model.rows == 40


@slow
def test_a_zero_far_from_the_record_loses_no_term(float32):
    model = js.discover(noisy(CLEAN, 0.01) + 273, T)
    assert kept(model) == [["1", "x0", "x1", "x0 x1"]] * 2
    np.testing.assert_allclose(model.coefficients[:, 4], LOTKA_VOLTERRA[:, 4], rtol=0.05)


@slow
def test_a_constant_total_is_conserved(float32):
    t = np.linspace(0, 6, 15)
    x = integrate(lambda _, s: [-s[0], s[0] - 0.4 * s[1], 0.4 * s[1]], [1, 0, 0], t)
    with pytest.warns(js.FitWarning, match="states are dependent"):
        model = js.discover(x + 0.005 * np.random.default_rng(0).standard_normal(x.shape), t)
    assert kept(model) == [["x0"], ["x0", "x1"], ["x1"]]
    np.testing.assert_allclose(model.coefficients.sum(axis=0), 0, atol=1e-6)


@slow
def test_second_order_from_few_positions(float32):
    t = np.linspace(0, 12, 30)
    model = js.discover(noisy(np.exp(-0.2 * t) * np.cos(2 * t), 0.02), t, order=2)
    assert_recovers(model, np.array([[0, -4.04, -0.4]]), 0.02)


@slow
def test_a_plan_gives_the_same_under_jit_and_vmap(float32):
    plan, batch = js.plan(FEW, T), np.stack([FEW, noisy(CLEAN, 0.05, 1)])
    batch[1, ::5, 0] = np.nan
    models = jax.jit(jax.vmap(lambda x: js.discover(x, T, plan=plan)))(batch)
    assert plan.cell == 0 and not models.status.any()
    for x, found in zip(batch, models.coefficients, strict=True):
        np.testing.assert_allclose(found, js.discover(x, T, plan=plan).coefficients, rtol=2e-3)


@slow
@pytest.mark.parametrize("formulation", [js.weak, js.ode])
def test_constraints_and_ensembles_take_its_rows(formulation, float32):
    problem = formulation(FEW, T, js.library.polynomial(2))
    model = js.fit(problem)
    members = js.ensemble(problem, size=500, key=jax.random.key(0))
    assert ((js.inclusion(members) > 0.5) == (LOTKA_VOLTERRA != 0)).all()
    spread = js.std(members)[model.support] / model.standard_errors[model.support]
    np.testing.assert_allclose(spread, 1, atol=0.5)

    known = {
        "fix": {"x0": {"x0": 1}},
        "equalities": [({"x0": {"x0 x1": 3}, "x1": {"x0 x1": 4}}, 0)],
    }
    model = js.fit(js.constrain(problem, **known))
    assert_recovers(model, LOTKA_VOLTERRA, 0.03)
    assert model.coefficient("x0", "x0") == 1
    assert model.coefficient("x0", "x0 x1") == pytest.approx(
        -4 / 3 * model.coefficient("x1", "x0 x1")
    )


@slow
def test_sensors_that_take_turns_give_rows_to_any_solver(float32):
    problem = js.weak(np.where(np.arange(25)[:, None] % 2 == np.arange(2), FEW, np.nan), T)
    model = js.select(problem, js.STLSQ, threshold=[0.02, 0.05]).model
    true = LOTKA_VOLTERRA != 0
    np.testing.assert_allclose(model.coefficients[true], LOTKA_VOLTERRA[true], rtol=0.1)
    with pytest.raises(ValueError, match="whiten"):
        js.scores.derivative_error(model, problem)


def test_a_state_with_no_values_and_too_wide_a_library_are_refused():
    with pytest.raises(ValueError, match="x1 are missing"):
        js.discover(FEW * [1, np.nan], T)
    with pytest.raises(ValueError, match="up to 600 coefficients"):
        js.weak(FEW, T, js.library.polynomial(25), cell=0)
