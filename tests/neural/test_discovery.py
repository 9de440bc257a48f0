import equinox as eqx
import fields
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from checks import assert_recovers, kept
from systems import integrate, noisy

import jsindy as js

KEY = jax.random.key(0)


@pytest.mark.slow
def test_scattered_advection_and_diffusion_in_other_units(float32, tmp_path):
    points, u = fields.scattered_drift(2)
    points = {"x": 1e3 * points["x"], "t": points["t"] + 1.7e9, "y": 1e3 * points["y"]}
    model = js.neural.discover(points, 1e-3 * u, key=KEY)
    truth = {"u": {"u_x": 250, "u_y": 500, "u_xx": 5e5, "u_yy": 5e5}}
    assert_recovers(model, fields.table(model, truth), 0.08)
    js.save(tmp_path / "model", model)
    report = js.load(tmp_path / "model").report
    np.testing.assert_allclose(report.field(t=1.7e9 + 1, x=-250, y=-500), 0.5e-3, rtol=0.03)
    assert report.history.misfit[-1] < 0.012 < report.history.misfit[0]


@pytest.mark.slow
def test_an_ode_with_a_custom_term_and_the_users_own_network(float32, tmp_path):
    t = np.sort(np.random.default_rng(0).uniform(0, 6, 300))
    x = integrate(lambda _, s: [s[1], -2 * np.sin(s[0]) - 0.3 * s[1]], [2.8, 0], t)
    terms, network = {"sin(q)": lambda s: jnp.sin(s.q)}, eqx.nn.MLP(1, 2, 20, 2, jnp.tanh, key=KEY)
    library = js.library.polynomial(1) + terms
    model = js.neural.discover(
        {"t": t},
        noisy(x, 0.02),
        library,
        names=["q", "v"],
        network=network,
        optimiser=optax.adamw(0.02),
        key=KEY,
    )
    assert kept(model) == [["v"], ["v", "sin(q)"]]
    np.testing.assert_allclose(model.coefficients[model.support], [1, -0.3, -2], rtol=0.05)
    np.testing.assert_allclose(js.simulate(model, x[0], t).states, x, atol=0.2)
    js.save(tmp_path / "model", model)
    with pytest.raises(ValueError, match="network="):
        js.load(tmp_path / "model", terms)
    np.testing.assert_allclose(
        js.load(tmp_path / "model", terms, network=network).report.field(t=t),
        model.report.field(t=t),
        atol=1e-5,
    )


@pytest.mark.slow
def test_new_names_compile_nothing(float32, compilations):
    t, x = np.random.default_rng(0).uniform([0, 0], [1, 3], (200, 2)).T
    u = noisy((x + 1) * np.exp(-t), 0.01)

    def discover(name, axis):
        library = js.library.pde(1, 1) + js.library.polynomial(1).on(axis)
        model = js.neural.discover({"t": t, axis: x}, u, library, names=[name], steps=200, key=KEY)
        return model, model.report.field(t=t, **{axis: x})

    first, values = discover("u", "x")
    compilations.clear()
    second, again = discover("c", "z")
    assert compilations == [] and kept(second) == [["c"]] and {"c_z", "z"} <= set(second.terms)
    np.testing.assert_array_equal(first.coefficients, second.coefficients)
    np.testing.assert_array_equal(values, again)


@pytest.mark.slow
def test_a_nearly_clean_decay_after_a_fit_with_the_same_terms(float32):
    t = np.linspace(0, 2, 100)
    x = np.exp(-t) + 0.003 * np.random.default_rng(0).normal(size=100)
    js.fit(js.ode(x, t, js.library.polynomial(2)), js.STLSQ(0.1))
    model = js.neural.discover({"t": t}, x, key=KEY)
    np.testing.assert_allclose(model.coefficients, [[0, -1, 0]], atol=0.02)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match='"t"'):
        js.neural.discover({"x": [1, 2]}, [1, 2], key=KEY)
    with pytest.raises(ValueError, match="3 values"):
        js.neural.discover({"t": [1, 2]}, [1, 2, 3], key=KEY)
