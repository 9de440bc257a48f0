import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.linalg import expm
from systems import oscillator

import jsindy as js

QUADRATIC = js.library.polynomial(2)


def known(equations, **options):
    return js.Model.from_equations(equations, QUADRATIC, **options)


def damped():
    return known({"x": {"x": -0.2, "y": 2}, "y": {"x": -2, "y": -0.2}})


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_run_matches_the_closed_form_in_any_units(dtype, unit):
    x, t = oscillator()
    run = js.simulate(damped(), unit * x[0], t + 1.7e9)
    assert run.ok and run.states.dtype == dtype
    np.testing.assert_allclose(run.states / unit, x, atol=3e-5 if dtype == np.float32 else 3e-7)


def test_members_by_starts_with_some_blowing_up(dtype):
    rates, starts, t = (
        jnp.array([-1.0, 1.0, jnp.nan]),
        np.array([[1.0], [0.25]]),
        np.linspace(0, 2, 10),
    )
    run = js.simulate(jax.vmap(lambda rate: known({"x": {"x^2": rate}}))(rates), starts, t)
    exact = starts / (1 - np.asarray(rates)[:, None, None] * starts * t)
    np.testing.assert_allclose(run.states[..., 0], np.where(exact > 0, exact, np.nan), rtol=1e-4)
    assert run.status.tolist() == [[0, 0], [js.Status.DIVERGED, 0], [js.Status.NOT_FINITE] * 2]


def test_a_single_blow_up_warns_with_its_time(dtype):
    with pytest.warns(js.FitWarning, match=r"after t = (0\.99|1,).*blows up") as caught:
        run = js.simulate(known({"x": {"x^2": 1}}), 1.0, np.linspace(0, 2, 201))
    assert caught[0].filename == __file__
    assert run.states.shape == (201, 1) and np.isnan(run.states[101:]).all()


@pytest.mark.slow
def test_stiff_equations_ask_for_a_stiff_solver_and_run_with_one():
    model, t = known({"x": {"x": -1e6, "y": 1e6}, "y": {"y": -1}}), np.linspace(0, 5, 6)
    with pytest.warns(js.FitWarning, match="stiff"):
        assert js.simulate(model, [0, 1], t).status == js.Status.TOO_MANY_STEPS
    run = js.simulate(model, [0, 1], t, solver=diffrax.Kvaerno5())
    np.testing.assert_allclose(run.states[1:, 0], np.exp(-t[1:]), rtol=1e-4)


@pytest.mark.slow
def test_inputs_as_a_function_samples_or_a_constant():
    model, t = known({"x": {"u": 1}}, inputs=["u"]), np.linspace(3, 8, 501)
    np.testing.assert_allclose(
        js.simulate(model, np.sin(3), t, u=jnp.cos).states[:, 0], np.sin(t), atol=1e-6
    )
    np.testing.assert_allclose(js.simulate(model, 0, t, u=2.0).states[:, 0], 2 * (t - 3), atol=1e-9)
    pulse = 100.0 * (np.arange(501) == 400)
    np.testing.assert_allclose(js.simulate(model, 0, t, u=pulse).states[-1], 1, rtol=1e-6)
    with pytest.raises(ValueError, match="inputs"):
        js.simulate(model, 0, t)
    with pytest.raises(TypeError, match=r"u cannot be traced.*jax\.numpy"):
        js.simulate(model, 0, t, u=np.cos)


def test_second_order_backwards_and_maps():
    t = np.linspace(0, -3, 7)
    run = js.simulate(known({"q": {"q": -4}}, order=2), [1, 0], t)
    np.testing.assert_allclose(run.states.T, [np.cos(2 * t), -2 * np.sin(2 * t)], atol=1e-6)
    model = known({"x": {"x": 0.5, "u": 1}}, inputs=["u"], discrete=True)
    np.testing.assert_allclose(
        js.simulate(model, 8, 4, u=[1, 0, 2, 9]).states[:, 0], [8, 5, 2.5, 3.25]
    )


@pytest.mark.slow
def test_gradients_match_the_closed_form():
    def end(rate, start):
        return js.simulate(known({"x": {"x": rate}}), start, np.array([0, 2.0])).states[-1, 0]

    np.testing.assert_allclose(jax.grad(end, (0, 1))(-0.5, 3.0), [6 / np.e, 1 / np.e], rtol=1e-6)
    flow = jax.jacrev(lambda x0: js.simulate(damped(), x0, np.array([0, 1.0])).states[-1])
    np.testing.assert_allclose(
        flow(jnp.ones(2)), expm(np.array([[-0.2, 2], [-2, -0.2]])), atol=1e-6
    )
