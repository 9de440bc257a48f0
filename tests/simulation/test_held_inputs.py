import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jsindy as js
from jsindy.data import stepwise

RANDOM = np.random.default_rng(0)


def lag(rate=1.0, **options):
    equations = {"x": {"x": -rate, "u": 1}}
    return js.Model.from_equations(equations, js.library.identity(), inputs=["u"], **options)


def under_held(u, t, rate=1.0):
    """x' = −rate x + u from x = 1, interval by interval."""
    x = [1.0]
    for value, decay in zip(u, np.exp(-rate * np.diff(t)), strict=False):
        x.append(decay * x[-1] + (1 - decay) * value / rate)
    return np.array(x)


def close(run, exact, dtype):
    np.testing.assert_allclose(
        run.states[..., 0], exact, atol=5e-6 if dtype == np.float32 else 1e-7
    )


@pytest.mark.parametrize(
    ("u", "expected"),
    [
        ([0, 0, 0, 1, 1, 1, 0, 0, 0], True),
        ([False] * 4 + [True], True),
        ([0, 0, 0, np.nan, 0, 0, 1, 1], True),
        ([0, 0, 1, 1], False),
        ([2, 2, 2, 2], False),
        ([0] * 9 + [1, 2] + [2] * 9, False),
        ([0] * 9 + [np.nan] + [0] * 9, False),
        ([1], False),
    ],
)
def test_only_a_plain_staircase_is_stepwise(u, expected):
    table = np.column_stack([u, np.arange(len(u))])
    assert stepwise(table).tolist() == jax.jit(stepwise)(table).tolist() == [expected, False]


@pytest.mark.slow
@pytest.mark.parametrize("count", [37, 3000])
def test_a_held_input_gives_the_closed_form(dtype, count):
    t = np.cumsum(RANDOM.integers(1, 64, count)) / 64
    u = RANDOM.normal(size=count)
    errors = abs(js.simulate(lag(held=["u"]), [1.0], t, u=u).states[:, 0] - under_held(u, t))
    # A step may end one tick short of a sample, and the next then takes that tick with it.
    assert errors.max() < 1e-6 + np.ptp(u) * np.spacing(dtype(t[-1]))
    assert errors.mean() < (1e-6 if dtype == np.float32 else 1e-8)


@pytest.mark.slow
def test_a_staircase_is_held_while_a_ramp_beside_it_is_joined(dtype):
    equations = {"x": {"x": -1, "u": 1}, "y": {"v": 1}}
    model = js.Model.from_equations(equations, js.library.identity(), inputs=["u", "v"])
    t, steps = np.arange(20) / 2, np.repeat([0.0, 2, -1, 1], 5)
    u = np.column_stack([steps, t])
    for run in (
        js.simulate(model, [1.0, 0], t, u=u),
        jax.jit(lambda u: js.simulate(model, [1.0, 0], t, u=u))(u),
    ):
        close(run, under_held(steps, t), dtype)
        np.testing.assert_allclose(run.states[:, 1], t**2 / 2, rtol=1e-5)


@pytest.mark.slow
def test_padding_does_not_make_a_ramp_a_staircase():
    model = js.Model.from_equations({"x": {"u": 1}}, js.library.identity(), inputs=["u"])
    run = js.simulate(model, [0.0], [0, 1, 2, 3], u=[0, 0, 1, 1])
    np.testing.assert_allclose(run.states[:, 0], [0, 0, 0.5, 1.5], atol=1e-7)


@pytest.mark.slow
def test_held_runs_under_vmap_and_grad(dtype):
    t, u, rates = np.arange(11) / 2, RANDOM.normal(size=11), np.array([0.5, 2.0])

    def end(rate, u):
        return js.simulate(lag(rate, held="u"), [1.0], t, u=u).states[-1, 0]

    ends, slopes = jax.vmap(jax.value_and_grad(end, (0, 1)), (0, None))(jnp.asarray(rates), u)
    for i, rate in enumerate(rates):
        exact = under_held(u, t, rate)[-1]
        by_rate = (under_held(u, t, rate + 1e-6)[-1] - exact) / 1e-6
        by_input = [under_held(u + push, t, rate)[-1] - exact for push in np.eye(11)]
        found = [ends[i], slopes[0][i], *slopes[1][i]]
        np.testing.assert_allclose(found, [exact, by_rate, *by_input], atol=2e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"solver": diffrax.Kvaerno5()}, {"adjoint": diffrax.ForwardMode()}]
)
def test_a_held_run_retraces_itself_backward(options):
    t, u = np.arange(9) / 4, RANDOM.normal(size=9)
    x = under_held(u, t)
    run = js.simulate(lag(held=["u"]), x[-1:], t[::-1], u=u[::-1], **options)
    np.testing.assert_allclose(run.states[::-1, 0], x, atol=1e-6)


def test_only_inputs_can_be_held():
    with pytest.raises(ValueError, match=r"\['x'\] cannot be held"):
        lag(held=["x"])
