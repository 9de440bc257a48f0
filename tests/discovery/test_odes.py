import jax
import jax.numpy as jnp
import numpy as np
import pytest
from checks import assert_recovers, kept
from systems import (
    FLAWS,
    LORENZ,
    OSCILLATOR,
    imperfect_lorenz,
    integrate,
    lorenz,
    lorenz96,
    noisy,
    oscillator,
)

import jsindy as js

CLEAN, T = lorenz(1001, 0.01)
KEY = jax.random.key(0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("level", "tolerance"), [(0, 1e-5), (0.01, 1e-3), (0.1, 0.02), (0.3, 0.06)]
)
def test_lorenz_with_nothing_given(level, tolerance, dtype):
    model = js.discover(noisy(CLEAN, level), T)
    assert_recovers(model, LORENZ, tolerance)
    assert len(model.terms) == 10 and model.coefficients.dtype == dtype


@pytest.mark.parametrize("kind", FLAWS)
@pytest.mark.slow
def test_flawed_sensors(kind):
    assert_recovers(js.discover(*imperfect_lorenz(kind, 0)), LORENZ, 0.05)


def test_the_report():
    model = js.discover(noisy(CLEAN, 0.1), T, names=["x", "y", "z"])
    report = model.report
    np.testing.assert_allclose(report.noise, 0.1 * CLEAN.std(axis=0), rtol=0.15)
    assert 0.85 < report.misfit < 1.15 and (report.rival_costs > 0).all()
    assert ((report.states - CLEAN).std(axis=0) < 0.03 * CLEAN.std(axis=0)).all()
    scores = (model.coefficients / model.standard_errors)[model.support] ** 2
    np.testing.assert_allclose(report.evidence[report.support], scores, rtol=0.5)
    assert "y'        x z" in str(report) and "closest rivals" in str(report)


@pytest.mark.slow
def test_a_plan_runs_under_jit_and_vmap_and_intervals_cover(dtype):
    x, t = oscillator(np.linspace(0, 12, 300))
    records = np.stack([noisy(x, 0.05, seed) for seed in range(150)])
    plan = js.plan(records[0], t)
    models = jax.jit(jax.vmap(lambda x: js.discover(x, t, plan=plan)))(records)
    assert models.terms == ("1", "x0", "x1")
    np.testing.assert_allclose(
        models[3].coefficients, js.discover(records[3], t, plan=plan).coefficients, rtol=1e-4
    )
    low, high = js.intervals(models)
    truth = OSCILLATOR[:, :3]
    assert (models.support == (truth != 0)).all(axis=(1, 2)).mean() > 0.98
    assert 0.91 < ((low <= truth) & (truth <= high))[:, truth != 0].mean() < 0.985
    with pytest.raises(ValueError, match=r"js\.plan"):
        jax.jit(lambda x: js.discover(x, t))(records[0])


@pytest.mark.slow
def test_the_gradient_is_the_sensitivity_to_the_samples():
    x, t = oscillator(np.linspace(0, 12, 300))
    x = noisy(x, 0.01)
    plan = js.plan(x, t)
    gradient = jax.grad(lambda x: js.discover(x, t, plan=plan).coefficients[0, 2])(x)
    step = 1e-3 * gradient / np.linalg.norm(gradient)
    above, below = (js.discover(x + s, t, plan=plan).coefficients[0, 2] for s in (step, -step))
    np.testing.assert_allclose((above - below) / 2, np.vdot(gradient, step), rtol=0.02)
    batch = jax.vmap(lambda x: js.discover(x, t, plan=plan).coefficients[0, 2])
    both = jax.grad(lambda xs: batch(xs).sum())(np.stack([x, -x]))
    np.testing.assert_allclose(both, [gradient, -gradient], atol=1e-6 * np.abs(gradient).max())


@pytest.mark.slow
@pytest.mark.parametrize(
    "force",
    [lambda t: np.sin(2.3 * t) + np.cos(0.7 * t), lambda t: np.sign(np.sin(1.1 * t + 0.3))],
    ids=["smooth", "steps"],
)
@pytest.mark.parametrize("level", [0, 0.02])
def test_a_forced_duffing_oscillator_from_its_position(force, level):
    t = np.arange(3000) * 0.01
    x = integrate(lambda t, s: [s[1], -0.2 * s[1] + s[0] - s[0] ** 3 + 0.8 * force(t)], [1, 0], t)
    model = js.discover(noisy(x[:, 0], level), t, u=force(t), order=2, names=["q"])
    assert kept(model) == [["q", "q'", "u0", "q^3"]]
    np.testing.assert_allclose(model.coefficients[model.support], [1, -0.2, 0.8, -1], rtol=0.03)
    run = js.simulate(model, x[0], t[:500], u=force(t[:500]))
    np.testing.assert_allclose(run.states, x[:500], atol=0.1)


@pytest.mark.slow
def test_third_order():
    t = np.arange(3000) * 0.02
    x = integrate(lambda _, s: [s[1], s[2], -2.017 * s[2] + s[1] ** 2 - s[0]], [0, 0, 1], t)
    model = js.discover(noisy(x[:, 0], 0.001), t, order=3, names=["x"])
    assert kept(model) == [["x", "x''", "x'^2"]]
    np.testing.assert_allclose(model.coefficients[model.support], [-1, -2.017, 1], rtol=0.01)


@pytest.mark.slow
def test_third_order_with_a_scrap_before_a_gap():
    t = np.linspace(0, 60, 6000)
    x = noisy(np.sin(t) + np.exp(-0.1 * t), 1e-4)
    x[9:40] = np.nan
    model = js.discover(x, t, js.library.polynomial(1), order=3)
    np.testing.assert_allclose(model.coefficients[0], [0, -0.1, -1, -0.1], rtol=0.01)


@pytest.mark.slow
def test_terms_that_are_not_polynomials():
    t = np.arange(1500) * 0.02
    x = integrate(lambda _, s: [s[1], -9 * np.sin(s[0]) - 0.1 * s[1]], [3, 0], t)
    model = js.discover(noisy(x, 0.05), t, js.library.polynomial(3) + js.library.fourier())
    assert kept(model) == [["x1"], ["x1", "sin(1 x0)"]]


@pytest.mark.slow
@pytest.mark.parametrize("level", [0, 0.02])
def test_a_chaotic_map_with_measurement_noise(level, dtype):
    x = [[0.1, 0.1]]
    for _ in range(499):
        x.append([1 - 1.4 * x[-1][0] ** 2 + x[-1][1], 0.3 * x[-1][0]])
    x = noisy(np.array(x), level)
    for model in js.discover(x, discrete=True), js.fit(js.discrete(x)):
        assert_recovers(model, np.array([[1, 0, 1, -1.4], [0, 0.3, 0, 0]]), 1e-5 + level / 2)


@pytest.mark.slow
def test_a_map_with_an_input_and_process_noise():
    rng = np.random.default_rng(0)
    u, x = rng.standard_normal(1000), [0.0]
    for push in u[:-1]:
        x.append(0.8 * x[-1] + 0.5 * push + 0.3 * rng.standard_normal())
    assert_recovers(js.discover(x, u=u, discrete=True), np.array([[0, 0.8, 0.5]]), 0.05)
    models = js.ensemble(js.discrete(x, u=u), size=50, key=KEY)
    assert_recovers(js.aggregate(models), np.array([[0, 0.8, 0.5]]), 0.05)


@pytest.mark.slow
def test_a_parameter_that_differs_between_runs():
    t, rates = np.linspace(0, 6, 200), [0.5, 1.0, 2.0]
    runs = [noisy(1 / (1 / r + (10 - 1 / r) * np.exp(-r * t)), 0.01) for r in rates]
    assert kept(js.discover(runs, t, parameters={"r": rates}, names=["n"])) == [["n^2", "n r"]]


@pytest.mark.slow
def test_lorenz96_with_twenty_states():
    x, t = lorenz96(20, 1500)
    model = js.discover(noisy(x, 0.01), t)
    for i, terms in enumerate(kept(model)):
        pairs = [sorted([(i - 1) % 20, (i + k) % 20]) for k in (1, -2)]
        assert set(terms) == {"1", f"x{i}", *(f"x{a} x{b}" for a, b in pairs)}
    np.testing.assert_allclose(model.coefficients[:, 0], 8, rtol=0.02)


@pytest.mark.slow
def test_pure_noise_has_no_dynamics():
    with pytest.warns(js.FitWarning, match="No term"):
        model = js.discover(np.random.default_rng(0).standard_normal((1001, 3)), T)
    assert not model.support.any()


@pytest.mark.slow
def test_missing_values_in_traced_data():
    x = jnp.asarray(noisy(CLEAN, 0.01)).at[500:509, 1].set(jnp.nan)
    plan = js.Plan(js.library.polynomial(2), 3)
    assert_recovers(jax.jit(lambda x: js.discover(x, T, plan=plan))(x), LORENZ, 2e-3)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The data cannot tell")
def test_states_are_denoised_at_extreme_noise(float32):
    noise = 0.4 * CLEAN.std()
    x = CLEAN + noise * np.random.default_rng(0).standard_normal((6, *CLEAN.shape))
    models = [js.discover(draw, T, js.library.polynomial(2)) for draw in x]
    assert sum(js.scores.right_terms(model, LORENZ) for model in models) >= 4
    assert np.median([(model.report.states - CLEAN).std() for model in models]) < 0.12 * noise


@pytest.mark.slow
def test_the_noise_of_a_hundred_uneven_samples_is_the_sensors(float32):
    rng, found = np.random.default_rng(0), []
    for _ in range(20):
        t = np.sort(rng.choice(200, 100, replace=False)) / 20
        x = 3 - 2 * np.exp(-0.4 * t) + 0.02 * rng.standard_normal(100)
        found.append(js.discover(x, t, js.library.polynomial(1)).report.noise)
    assert np.mean(found) == pytest.approx(0.02, rel=0.07)
