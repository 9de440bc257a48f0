import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pysindy as ps
import pytest
from checks import assert_recovers, kept
from jax.test_util import check_grads
from scipy.stats import linregress
from systems import LORENZ, OSCILLATOR, lorenz, noisy, oscillator

import jsindy as js

CLEAN, T = lorenz()
X = noisy(CLEAN, 0.01)
TABLE = np.random.default_rng(0).uniform(0.01, 0.5, (3, 10))


def sr3(penalty, weight, nu=1.0):
    return ps.SR3(reg_weight_lam=weight, regularizer=penalty, relax_coeff_nu=nu, max_iter=1000)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (js.STLSQ(0.1), ps.STLSQ(0.1, alpha=0)),
        (js.STLSQ(0.1, 0.05), ps.STLSQ(0.1)),
        (js.STLSQ(0.05, 300, unbias=False), ps.STLSQ(0.05, alpha=300, unbias=False)),
        (js.SR3(0.1, unbias=False), sr3("L0", 0.005)),
        (js.SR3(0.1), ps.SR3(unbias=True)),
        (js.SR3(0.1, nu=0.01, unbias=False), sr3("L0", 0.5, 0.01)),
        (js.SR3(0.1, "l1", nu=0.01, unbias=False), sr3("L1", 10, 0.01)),
        (js.SR3(0.3, "l2"), sr3("L2", 0.3)),
        (js.SR3(TABLE, unbias=False), sr3("weighted_l0", TABLE**2 / 2)),
    ],
)
def test_coefficients_match_pysindy(ours, theirs):
    expected = ps.SINDy(theirs).fit(X, T).coefficients()
    np.testing.assert_allclose(js.fit(js.ode(X, T), ours).coefficients, expected, rtol=0, atol=1e-8)


def test_smoothed_runs_with_inputs_match_pysindy():
    xs, ts = [X[:2000], X[3000:3900]], [T[:2000], T[3000:3900]]
    us = [np.sin(5 * t)[:, None] for t in ts]
    peer = ps.SINDy(ps.STLSQ(0.05, 0), differentiation_method=ps.SmoothedFiniteDifference())
    problem = js.ode(xs, ts, u=us, derivative=js.derivatives.SavitzkyGolay())
    expected = peer.fit(xs, ts, u=us).coefficients()
    np.testing.assert_allclose(js.fit(problem, js.STLSQ(0.05)).coefficients, expected, atol=1e-8)


def test_cad_shrinks_only_the_middling_coefficients():
    features = 1e4 * np.linalg.qr(np.random.default_rng(0).standard_normal((50, 3)))[0]
    rates = np.tile(features @ [0.5, 2, 6], (3, 1)).T
    problem = js.ode(features, 1.0, js.library.identity(), x_dot=rates)
    model = js.fit(problem, js.SR3(1.0, "cad", unbias=False))
    np.testing.assert_allclose(model.coefficients[0], [0, 1, 6], atol=1e-6)


def test_own_derivatives_and_own_method(dtype):
    x, t = oscillator()
    exact = js.ode(x, t, x_dot=x @ OSCILLATOR[:, 1:3].T)
    assert_recovers(js.fit(exact, js.STLSQ(0.1)), OSCILLATOR, 20 * np.finfo(dtype).eps)
    own = js.ode(x, t, derivative=lambda x, t: np.gradient(x, t, axis=0))
    assert_recovers(js.fit(own, js.STLSQ(0.1)), OSCILLATOR, 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "solver", [js.STLSQ(0.01, relative=True), js.SR3(0.01, relative=True), None]
)
def test_terms_do_not_depend_on_units(solver, dtype):
    model = js.fit(js.ode(CLEAN * [1e6, 1, 1e-6], T * 1e3), solver)
    assert (np.asarray(model.support) == (LORENZ != 0)).all()


def test_standard_errors_match_scipy():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(40)
    y = 1 + 2 * x + 0.1 * rng.standard_normal(40)
    model = js.fit(js.ode(x, 1.0, js.library.polynomial(1), x_dot=y), js.STLSQ(0.1))
    line = linregress(x, y)
    np.testing.assert_allclose(model.standard_errors[0], [line.intercept_stderr, line.stderr])


@pytest.mark.slow
def test_sweeps_nest_with_data_sets_and_equal_single_fits():
    data, thresholds, ridges = (
        jnp.stack([X[:800], X[800:1600]]),
        jnp.array([0.05, 0.5]),
        jnp.array([0.0, 9.0]),
    )

    def one(x, threshold, ridge):
        return js.fit(js.ode(x, 0.002), js.STLSQ(threshold, ridge))

    models = jax.jit(jax.vmap(jax.vmap(one, (None, 0, 0)), (0, None, None)))(
        data, thresholds, ridges
    )
    assert models.shape == (2, 2)
    for i, j in np.ndindex(2, 2):
        single = one(data[i], thresholds[j], ridges[j])
        np.testing.assert_allclose(models[i, j].coefficients, single.coefficients, atol=1e-9)


def test_new_thresholds_and_keys_do_not_recompile(compilations):
    def calls(threshold, key):
        problem = js.ode(X[:333], T[:333], js.library.polynomial(1))
        js.fit(problem, js.STLSQ(threshold))
        js.ensemble(problem, js.SR3(threshold), size=4, key=key)

    keys = list(jax.random.split(jax.random.key(0), 3))
    calls(0.1, keys[0])
    before = len(compilations)
    calls(np.float32(0.2), keys[1])
    calls(0, keys[2])
    assert len(compilations) == before > 0


@pytest.mark.slow
@pytest.mark.parametrize("exact", [False, True])
def test_gradients_with_respect_to_the_data(exact):
    x = oscillator()[0][::20]
    x = x if exact else noisy(x, 0.01)

    @jax.jit
    def coefficients(x):
        problem = js.ode(x, 0.2, x_dot=x @ OSCILLATOR[:, 1:3].T + x[:, :1] ** 2 if exact else None)
        members = js.ensemble(problem, js.STLSQ(0.1), size=3, key=jax.random.key(0))
        return js.fit(problem, js.STLSQ(0.1)).coefficients + members.coefficients

    check_grads(coefficients, (x,), 1, eps=1e-6)


def test_higher_order_and_maps():
    t = np.arange(500) * 0.01
    model = js.fit(js.ode(np.exp(-t) * np.cos(3 * t), t, order=2, names=["q"]), js.STLSQ(0.5))
    assert_recovers(model, np.array([[0, -10, -2]]), 1e-3)
    assert str(model).startswith("q'' = ") and kept(model) == [["q", "q'"]]
    x = [0.3]
    for _ in range(60):
        x.append(3.7 * x[-1] * (1 - x[-1]))
    x[20] = np.nan
    assert str(js.fit(js.discrete(x), js.STLSQ(0.1))) == "x0[k+1] = 3.700 x0 - 3.700 x0^2"


def test_printing_uses_names_and_significant_figures():
    assert str(
        js.fit(
            js.ode(CLEAN, T, names=["x", "y", "z"], derivative=js.derivatives.FiniteDifference(6)),
            js.STLSQ(0.1),
        )
    ).splitlines() == [
        "x' = -10.00 x + 10.00 y",
        "y' = 28.00 x - 1.000 y - 1.000 x z",
        "z' = -2.667 z + 1.000 x y",
    ]
    model = js.Model.from_equations({"x": {"1": 1234.5678, "x": -1e-7}}, js.library.polynomial(1))
    assert str(model) == "x' = 1235 - 1.000e-07 x"


def test_caveats_and_failures_name_their_cause():
    with pytest.warns(js.FitWarning, match="x2'"):
        assert js.fit(js.ode(CLEAN, T), js.STLSQ(5)).status == js.Status.EMPTY_EQUATION
    with pytest.warns(js.FitWarning, match="max_iter"):
        js.fit(js.ode(X, T), js.STLSQ(0.1, max_iter=1))
    with pytest.raises(js.FitError, match=r"term log is not finite in row 0"):
        js.fit(js.ode(X, T, {"log": lambda s: jnp.log(s.x0)}), js.STLSQ(0.1))
    with pytest.raises(js.FitError, match="8 rows for 20 terms"):
        js.fit(js.ode(X[:8], T[:8], js.library.polynomial(3)), js.STLSQ(0.1))
    with pytest.raises(ValueError, match="threshold"):
        js.STLSQ(-1)


@pytest.mark.slow
@pytest.mark.parametrize("level", [0.05, 0.2])
def test_the_default_fit_is_right_under_noise(level, dtype):
    x, t = lorenz()
    assert_recovers(js.fit(js.ode(noisy(x, level), t)), LORENZ, level / 8)


@pytest.mark.slow
@pytest.mark.parametrize("even", [True, False])
def test_the_default_fit_is_the_same_under_jit(even, float32):
    x, t = lorenz(2000, 0.004)
    rows = np.flatnonzero(even | (np.random.default_rng(0).random(2000) < 0.7))
    x, t = noisy(x, 0.05)[rows], t[rows]
    plain = js.fit(js.ode(x, t))
    assert_recovers(plain, LORENZ, 0.02)
    for model in jax.jit(js.fit)(js.ode(x, t)), jax.jit(lambda *d: js.fit(js.ode(*d)))(x, t):
        np.testing.assert_allclose(model.coefficients, plain.coefficients, rtol=1e-3)


@pytest.mark.slow
def test_the_default_fit_obeys_row_weights():
    x, t = lorenz()
    problem = js.ode(np.concatenate([x[:2500], 3 * x[2500:]]), t)
    assert_recovers(js.fit(problem.replace(weights=1.0 * (t < 4.9))), LORENZ, 1e-3)


@pytest.mark.slow
def test_the_default_fit_obeys_rows_edited_as_a_pytree():
    problem = js.ode(noisy(lorenz()[0], 1e-4), lorenz()[1])
    doubled = eqx.tree_at(lambda p: p.targets, problem, 2 * problem.targets)
    np.testing.assert_allclose(js.fit(doubled).coefficient("x0", "x1"), 20, rtol=0.01)
    copied = jax.tree.map(np.array, problem)
    np.testing.assert_array_equal(js.fit(copied).coefficients, js.fit(problem).coefficients)


@pytest.mark.slow
def test_the_rows_alone_are_fitted_as_they_are():
    problem = js.ode(*lorenz(1001, 0.01))
    model = js.fit(problem.rows())
    a, b = np.asarray(problem.features)[:, 1:3], np.asarray(problem.targets)[:, 0]
    np.testing.assert_allclose(model.coefficients[0, 1:3], np.linalg.lstsq(a, b)[0])
    # Differences at this step are 0.2% off, and the samples' weak form is not.
    assert abs(model.coefficients[0, 2] - 10) > 100 * abs(js.fit(problem).coefficients[0, 2] - 10)
