import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from checks import kept
from scipy.integrate import solve_ivp

import jsindy as js
from jsindy.data import read_record
from jsindy.sklearn import SINDy

FORCING = {"forcing": lambda s: jnp.cos(s.t)}
LIBRARY = js.library.polynomial(2) + FORCING
T = np.linspace(7, 27, 401)


def forced(t, excess=2.0):
    """A solution of x' = −x + cos t."""
    return (np.cos(t) + np.sin(t)) / 2 + excess * np.exp(t[0] - t)


def truth():
    return js.Model.from_equations({"x0": {"x0": -1, "forcing": 1}}, LIBRARY)


def test_the_time_is_a_variable_only_if_a_term_reads_it():
    system = js.ode(forced(T), T, LIBRARY, u=np.sin(3 * T)).system
    assert system.timed and system.terms.variables == ("x0", "u0", "t")
    assert system.terms.names == ("1", "x0", "u0", "x0^2", "x0 u0", "u0^2", "forcing")
    assert not js.ode(forced(T), T, {"last": lambda s: s[-1]}).system.timed
    assert not js.ode(forced(T), T, FORCING, names=["t"]).system.timed
    with pytest.raises(ValueError, match=r"\['t'\], but the variables"):
        js.library.fourier().on("t")([1.0])


def test_places_do_not_count_the_time():
    model = js.Model.from_equations({"x": {"last": 1}}, {"last": lambda s: s[-1]} | FORCING)
    assert model.predict([3.0], t=5).tolist() == [3]


def test_a_record_gains_its_times_as_they_were_given():
    x = forced(T)
    x[100:200] = np.nan
    record = read_record([x[::-1], x], [T[::-1], T + 100], u=[x[::-1], x]).with_time().with_time()
    assert record.inputs == ("u0",) and len(record.segments) == 4
    for part in (*record.segments, *record.whole):
        given = (T[::-1], T + 100)[part.run][part.rows]
        np.testing.assert_allclose(part.u, np.column_stack([part.x, given]))
    days = pd.date_range("2020-01-01", periods=3)
    assert read_record([1, 2, 3], days).with_time().whole[0].u[:, 0].tolist() == [0, 86400, 172800]


@pytest.mark.slow
@pytest.mark.parametrize(
    "fit",
    [
        lambda x, t: js.fit(js.ode(x, t, LIBRARY), js.STLSQ(0.1)),
        lambda x, t: js.fit(js.ode(x, t, LIBRARY)),
        lambda x, t: js.fit(js.weak(x, t, LIBRARY), js.STLSQ(0.1)),
        lambda x, t: js.discover(x, t, LIBRARY),
        lambda x, t: jax.jit(lambda x, t: js.fit(js.ode(x, t, LIBRARY), js.STLSQ(0.1)))(x, t),
    ],
)
def test_fits_read_each_runs_own_times(float32, fit):
    times = [T, T - 9]
    model = fit([forced(times[0]), forced(times[1], -3)], times)
    assert js.scores.right_terms(model, truth())
    assert js.scores.coefficient_error(model, truth()) < 0.005


def test_a_family_may_be_put_on_the_time():
    library = js.library.identity() + js.library.fourier(2).on("t")
    assert kept(js.fit(js.ode(forced(T), T, library), js.STLSQ(0.1))) == [["x0", "cos(1 t)"]]


def test_a_stream_and_a_map_count_the_time_from_zero():
    t = np.arange(1000) * 0.02
    model = js.fit(js.stream_ode(forced(t), 0.02, LIBRARY, piece=300), js.STLSQ(0.1))
    assert js.scores.coefficient_error(model, truth()) < 1e-3
    x = [3.0]
    for k in range(40):
        x.append(0.8 * x[-1] + np.cos(k))
    steps = js.fit(js.discrete(np.array(x), LIBRARY), js.STLSQ(0.1))
    assert js.equations(steps) == ["x0[k+1] = 0.8000 x0 + 1.000 forcing"]
    np.testing.assert_allclose(js.simulate(steps, x[:1], 41).states[:, 0], x, atol=1e-8)


@pytest.mark.slow
def test_a_forced_model_runs_from_any_time(dtype, tmp_path):
    x, model = forced(T), truth()
    np.testing.assert_allclose(js.simulate(model, x[:1], T).states[:, 0], x, atol=2e-5)
    np.testing.assert_allclose(model.predict(x, t=T)[:, 0], np.cos(T) - x, atol=1e-5)
    found = solve_ivp(js.to_function(model), T[[0, -1]], x[:1], rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(found.y[0, -1], x[-1], atol=1e-5)
    assert js.scores.run_error(model, x, T) < 1e-4 and js.scores.run_error(model, x, T - 7) > 0.1
    js.save(tmp_path / "m", model)
    assert eqx.tree_equal(js.load(tmp_path / "m", FORCING), model)


@pytest.mark.slow
def test_ensembles_plots_and_sklearn_take_a_forced_model():
    x = forced(T)
    models = js.ensemble(js.ode(x, T, LIBRARY), js.STLSQ(0.1), size=8, key=jax.random.key(0))
    np.testing.assert_allclose(js.forecast(models, x[:1], T).middle[:, 0], x, atol=2e-3)
    assert js.plot.fit(models, x, T)[0].get_title("left").startswith("follows")
    assert js.plot.fit(models, x, T + 2)[0].get_title("left").startswith("misfit")
    estimator = SINDy(0.1, library=LIBRARY).fit(x[:200], T[:200])
    assert estimator.score(x[200:], T[200:]) > 0.999
    np.testing.assert_allclose(estimator.predict(x, T)[:, 0], np.cos(T) - x, atol=5e-3)
    grids = {"noise": [0.0], "counts": [100], "thresholds": [0.1], "key": jax.random.key(0)}
    assert js.achievability([x], T, truth(), LIBRARY, **grids).success.all()


@pytest.mark.slow
def test_a_run_does_not_step_over_a_pulse_in_the_time(dtype):
    pulse = {"pulse": lambda s: jnp.where((s.t > 60) & (s.t < 60.5), s.x, 0)}
    run = js.simulate(js.Model.from_equations({"x": {"pulse": 1}}, pulse), [1.0], [10, 110])
    np.testing.assert_allclose(run.states[1], np.exp(0.5), rtol=1e-4)


def test_times_that_cannot_be_read_are_refused(float32):
    with pytest.raises(ValueError, match="give `t`"):
        truth().predict([1.0])
    with pytest.raises(ValueError, match=r"t has shape \(401,\)"):
        truth().predict([[1.0], [2.0]], t=T)
    with pytest.raises(ValueError, match="float32 resolves only"):
        js.ode(forced(T), T + 1.7e9, LIBRARY)
    with pytest.raises(ValueError, match="float32 resolves only"):
        js.simulate(truth(), [1.0], T + 1.7e9)
