"""Status OK means that the model's runs follow the record, and a message names the cause if not."""

import dataclasses

import equinox as eqx
import fields
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from checks import assert_recovers, kept
from scipy.linalg import expm
from systems import OSCILLATOR, integrate, lorenz, noisy, oscillator

import jsindy as js

KEY, LINEAR = jax.random.key(0), js.library.polynomial(1)
T = 0.02 * np.arange(1000)
DOORS = {
    "discover": js.discover,
    "fit": lambda *data, **options: js.fit(js.ode(*data, **options)),
    "ensemble": lambda *data, **options: js.aggregate(
        js.ensemble(js.weak(*data, **options), size=20, key=KEY)
    ),
}
pytestmark = pytest.mark.usefixtures("float32")


def flagged(status, pattern, find, *data, **options):
    with pytest.warns(js.FitWarning, match=pattern) as caught:
        model = find(*data, **options)
    assert model.status == status and "threshold" not in str(caught[0].message)
    return model


def driven(force=2.0):
    def rates(t, s):
        return [s[1], -4 * s[0] - 0.4 * s[1] + force * np.sin(0.9 * t)]

    return noisy(integrate(rates, [1, 0], T), 0.02)


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.slow
def test_an_input_that_was_left_out(door):
    model = flagged(js.Status.MISFIT, "input is missing", DOORS[door], driven(), T, LINEAR)
    assert kept(model)[0] == ["x1"]


@pytest.mark.slow
def test_the_remedy_for_a_missing_input_works():
    model = js.discover(driven(), T, LINEAR, u=np.sin(0.9 * T))
    assert_recovers(model, np.array([[0, 0, 1, 0], [0, -4, -0.4, 2]]), 0.01)


@pytest.mark.slow
def test_the_status_is_the_same_under_jit_and_vmap():
    plan = js.Plan(LINEAR, 3)
    find = jax.jit(jax.vmap(lambda x: js.discover(x, T, plan=plan)))
    models = find(np.stack([driven(0), driven()]))
    assert models.status.tolist() == [js.Status.OK, js.Status.MISFIT]


@pytest.mark.slow
def test_the_error_is_that_of_the_best_run():
    # The best straight line through t + a sin(ωt) leaves a/√2.
    x = noisy(T + 1.5 * np.sin(2 * np.pi * T), 0.002)
    model = flagged(js.Status.MISFIT, "order=2", js.discover, x, T, LINEAR)
    assert kept(model) == [["1"]]
    np.testing.assert_allclose(model.report.verdict.error, 1.5 / 2**0.5 / x.std(), rtol=0.1)
    np.testing.assert_allclose(model.report.verdict.noise, 0.002, rtol=0.25)


@pytest.mark.slow
def test_a_random_walk_has_no_equation():
    walk = np.cumsum(0.2 + np.random.default_rng(5).standard_normal(1000))
    flagged(js.Status.MISFIT, "noise drives", js.discover, walk, T, LINEAR)


@pytest.mark.slow
def test_a_saturation_is_not_a_cubic():
    t = np.linspace(0, 5, 250)
    runs = [integrate(lambda _, x: 1 - 3 * x / (0.2 + x), [x0], t) for x0 in (0, 1, 3, 6)]
    runs = [run + 1e-3 * np.random.default_rng(0).standard_normal(run.shape) for run in runs]
    flagged(js.Status.MISFIT, "library lacks a term", js.discover, runs, t)


@pytest.mark.slow
@pytest.mark.parametrize("flaw", ["clipped", "code"])
def test_stuck_values_are_named_and_the_remedy_works(flaw):
    x = noisy(oscillator(T)[0], 0.01)
    if flaw == "clipped":
        x, value = np.minimum(x, 0.9), 0.9
    else:
        x[400:415], value = 9999, 9999
    with pytest.warns(js.FitWarning, match=rf"exactly {value}\. If the sensor is clipped.*NaN"):
        js.fit(js.weak(x, T, LINEAR))
    assert_recovers(js.discover(np.where(x == value, np.nan, x), T, LINEAR), OSCILLATOR, 0.01)


@pytest.mark.slow
def test_discover_sets_a_clipped_sensors_values_aside():
    x = noisy(oscillator(T)[0], 0.01)
    model = js.discover(np.minimum(x, 0.9), T, LINEAR)
    assert_recovers(model, OSCILLATOR, 0.01)
    assert model.report.outliers[x > 1].all() and not model.report.outliers[x < 0.9].any()


@pytest.mark.slow
@pytest.mark.parametrize(("step", "cell"), [(0.08, 3), (0.15, 3), (0.4, None)])
def test_coarse_sampling_is_blamed(step, cell):
    x, t = lorenz(1000 if cell else 300, step)
    with pytest.warns(js.FitWarning, match="Most likely the sampling .* too coarse") as caught:
        js.fit(js.weak(noisy(x, 0.01), t, cell=cell))
    assert not {"dependent:", "threshold."} & set(str(caught[0].message).split())


@pytest.mark.slow
@pytest.mark.parametrize("offset", [2e3, -7e3])
def test_round_off_chooses_no_term(offset):
    x = noisy(oscillator(T)[0], 0.01, 3) + offset
    truth = OSCILLATOR + np.outer([-1.8 * offset, 2.2 * offset], np.eye(6)[0])
    assert_recovers(js.discover(x, T), truth, 0.01)


@pytest.mark.slow
def test_an_offset_too_large_for_float32_is_named():
    with pytest.raises((js.FitError, js.FitWarning), match=r"float32.*float64"):
        js.discover(noisy(oscillator(T)[0], 0.01) + 3e5, T)


@pytest.mark.slow
@pytest.mark.parametrize("level", [0, 0.05])
def test_an_input_that_copies_a_term(level):
    x = integrate(lambda _, s: [s[1], -s[0] - 0.6 * np.sin(s[1])], [2, 0], T)
    library = LINEAR + js.library.fourier().on("x1")
    pattern = r"cannot tell (u0|sin\(1 x1\)) in x1' from (u0|sin\(1 x1\))"
    flagged(
        js.Status.NOT_UNIQUE, pattern, js.discover, noisy(x, level), T, library, u=np.sin(x[:, 1])
    )


@pytest.mark.slow
def test_a_run_that_the_coefficients_do_not_determine():
    # A double well, from just above the orbit that ends on the hilltop.
    x = integrate(lambda _, s: [s[1], s[0] - s[0] ** 3], [2**0.5 + 1e-5, 0], 0.8 * T)
    flagged(js.Status.NOT_UNIQUE, "do not determine the runs", js.discover, noisy(x, 0.02), 0.8 * T)


@pytest.mark.slow
def test_a_stiff_model_is_not_taken_for_one_that_blows_up():
    t, rates = np.geomspace(1e-7, 5, 1000), np.array([[-1e5, 0], [1e5, -1]])
    model = js.discover(np.array([expm(rates * time)[:, 0] for time in t]), t, LINEAR)
    assert kept(model) == [["x0"], ["x0", "x1"]] and model.report.verdict.error.max() < 0.01


@pytest.mark.slow
def test_a_map_with_a_missing_term_or_input():
    x, y = [0.3], [0.0]
    for k in range(999):
        x.append(3.9 * x[-1] * (1 - x[-1]))
        y.append(0.9 * y[-1] + np.sin(0.2 * k))
    for states in x, y:
        flagged(js.Status.MISFIT, "follow", js.discover, states, library=LINEAR, discrete=True)


def test_rows_with_the_users_own_rates_are_judged():
    x = integrate(lambda _, s: [s[1], -9 * np.sin(s[0])], [2, 0], T)
    rates = np.column_stack([x[:, 1], -9 * np.sin(x[:, 0])])
    flagged(js.Status.MISFIT, "library lacks a term", js.fit, js.ode(x, T, LINEAR, x_dot=rates))
    library = LINEAR + js.library.fourier().on("x0")
    model = js.fit(js.ode(x, T, library, x_dot=noisy(rates, 0.3)))
    assert kept(model) == [["x1"], ["sin(1 x0)"]]


def test_a_threshold_is_blamed_only_if_one_was_given():
    problem = js.ode(*oscillator(T), LINEAR)
    with pytest.warns(js.FitWarning, match="lower the threshold"):
        js.fit(problem, js.Trimmed(js.STLSQ(9.0), 0.1))
    flagged(js.Status.EMPTY_EQUATION, "No term", js.fit, problem, js.Lasso(1e9))


@pytest.mark.slow
@pytest.mark.parametrize("dense", [1, 9])
def test_a_wide_problem_finds_a_long_equation_or_says_that_it_cannot(dense, monkeypatch):
    monkeypatch.setattr("jsindy.estimation.candidates._MOST_COLUMNS", 0)
    monkeypatch.setattr("jsindy.estimation.candidates._LEAST_PER_EQUATION", 4)
    rng, t = np.random.default_rng(0), 0.05 * np.arange(40)
    rates = -np.diag(np.linspace(0.5, 2, 9))
    rates[:dense] += rng.choice([-0.6, 0.6], (9, 9))[:dense] * (1 - np.eye(9))[:dense]
    flows = np.array([expm(rates * time) for time in t])
    runs = [noisy(flows @ start, 1e-3, k) for k, start in enumerate(rng.standard_normal((12, 9)))]
    if dense == 1:
        assert_recovers(js.discover(runs, t, LINEAR), np.pad(rates, ((0, 0), (1, 0))), 0.01)
    else:
        with pytest.warns(js.FitWarning, match="needs more candidates"):
            js.fit(js.weak(runs, t, LINEAR))


X, TIMES = np.linspace(0, 2 * np.pi, 64, endpoint=False), np.linspace(0, 2, 60)[:, None]
BOTH_WAYS = sum(np.cos(k * TIMES) * np.sin(k * X + k) / k for k in (1, 2, 3))
HEATED = np.exp(-0.1 * TIMES) * np.sin(X) + np.sin(3 * TIMES) * np.cos(2 * X) * TIMES
FIELD_DOORS = {
    "discover_pde": js.discover_pde,
    "fit": lambda *data, **options: js.fit(js.pde(*data, **options)),
}


@pytest.mark.slow
@pytest.mark.parametrize("door", FIELD_DOORS)
def test_fields_are_judged(door):
    def find(u):
        return FIELD_DOORS[door](fields.with_noise(u, 0.02, 0), TIMES, {"x": X}, js.library.pde(1))

    for u in BOTH_WAYS, HEATED:
        with pytest.warns(js.FitWarning, match=r"does not follow.*a source.*order=2"):
            find(u)
    one_mode = np.exp(-0.9 * TIMES) * np.cos(3 * X)
    flagged(js.Status.NOT_UNIQUE, "cannot tell (u|u_xx) in u_t from (u|u_xx) in", find, one_mode)


@pytest.mark.slow
def test_scattered_samples_are_judged():
    samples = fields.scattered((HEATED, TIMES[:, 0], {"x": X}), 800, 0.05, 0)
    with pytest.warns(js.FitWarning, match="does not follow"):
        model = js.neural.discover(*samples, js.library.pde(1), key=KEY)
    assert model.status >= js.Status.MISFIT


def scaled(problem, factor, how):
    if how == "tree_at":
        return eqx.tree_at(lambda p: p.targets, problem, factor * problem.targets)
    edit = dataclasses.replace if how == "dataclass" else type(problem).replace
    return edit(problem, targets=factor * problem.targets)


@pytest.mark.slow
@pytest.mark.parametrize("form", [js.ode, js.weak])
def test_an_edit_to_the_rows_is_never_dropped(form):
    problem = form(noisy(oscillator(T)[0], 1e-4), T, LINEAR)

    def rate(problem):
        return js.fit(problem).coefficient("x0", "x1")

    for how in "replace", "tree_at", "dataclass":
        assert rate(scaled(problem, 3, how)) == pytest.approx(6, rel=0.01)
    slope = jax.jit(jax.grad(lambda factor: rate(scaled(problem, factor, "tree_at"))))(1.0)
    assert slope == pytest.approx(2, rel=0.01)
    passed = jax.jit(rate)
    assert passed(scaled(problem, 3, "tree_at")) == pytest.approx(6, rel=0.01)
    assert passed(problem) == pytest.approx(float(rate(problem)), rel=1e-5)


@pytest.mark.slow
def test_an_edit_that_whitening_cannot_see_in_time_fails_the_fit():
    problem = scaled(js.ode(*oscillator(T), LINEAR), 3, "tree_at")
    model = jax.jit(lambda problem: js.fit(js.whiten(problem)))(problem)
    assert not model.ok and jnp.isnan(model.coefficients).all()
