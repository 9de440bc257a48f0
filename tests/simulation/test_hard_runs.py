"""Pulses, jumps, stiffness, walls and empty members: a run is right, or says that it is not."""

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.integrate import solve_ivp

import jsindy as js
from jsindy.simulation.integration import settings_for

LINEAR = js.library.polynomial(1)
SWITCHES = LINEAR + {"sign v": lambda s: jnp.sign(s.v), "slip": lambda s: jnp.sign(s.v - s.x)}


def kick(t):
    """Of area 1, beside a slow ramp."""
    return jnp.where((t > 37.25) & (t < 37.3125), 16.0, 0.0) + 0.01 * t


def test_a_pulse_between_the_output_times_is_felt(dtype):
    model, t = js.Model.from_equations({"x": {"u": 1}}, LINEAR, inputs=["u"]), np.arange(0, 70, 10)
    exact = (t > 37) + 0.005 * t**2
    np.testing.assert_allclose(js.simulate(model, 0, t, u=kick).states[:, 0], exact, atol=1e-3)
    back = js.simulate(model, exact[-1], t[::-1], u=kick)
    np.testing.assert_allclose(back.states[::-1, 0], exact, atol=1e-3)


def rubbing_spring(start, friction, t):
    """x'' = −x − friction × sign(x'): half a cosine about ±friction for each swing, then rest."""
    x, since = np.empty(len(t)), 0
    while abs(start) > friction:
        centre = friction * np.sign(start)
        x[t >= since] = centre + (start - centre) * np.cos(t[t >= since] - since)
        start, since = 2 * centre - start, since + np.pi
    return np.where(t >= since, start, x)


@pytest.mark.slow
def test_friction_stops_a_fast_spring_and_holds_it_for_long(dtype):
    def spring(friction):
        equations = {"x": {"v": 40}, "v": {"x": -40, "sign v": -40 * friction}}
        return js.Model.from_equations(equations, SWITCHES)

    t, frictions = np.append(np.linspace(0, 1, 50), 500), np.array([0.07, 0.4])
    run = js.simulate(jax.vmap(spring)(frictions), [1, 0], t)
    exact = [rubbing_spring(1, friction, 40 * t) for friction in frictions]
    np.testing.assert_allclose(run.states[..., 0], exact, atol=1e-4)


def with_own_slope(function):
    wrapped = jax.custom_jvp(lambda v: function(v))
    wrapped.defjvps(lambda tangent, value, v: 0 * tangent)
    return wrapped


NESTS = {
    "jit": jax.jit,
    "custom_jvp": with_own_slope,
    "cond": lambda function: lambda v: jax.lax.cond(jnp.isnan(v), jnp.sin, function, v),
    "all": lambda function: jax.jit(with_own_slope(NESTS["cond"](function))),
}


@pytest.mark.parametrize("nest", NESTS)
def test_a_jump_is_found_inside_a_nested_function(nest):
    library = js.library.each({"rough": NESTS[nest](jnp.sign), "smooth": NESTS[nest](jnp.tanh)})
    model = js.Model.from_equations({"x": {"smooth(x)": -1}, "v": {"rough(v)": -1}}, library)
    assert settings_for(model, 2).jumping == (1,)


@pytest.mark.slow
def test_a_jump_that_a_member_does_not_use_costs_it_nothing(float32):
    def ringing(friction):
        equations = {"x": {"x": -4, "v": 90}, "v": {"x": -90, "v": -4, "sign v": -friction}}
        return js.Model.from_equations(equations, SWITCHES)

    t = np.append(np.linspace(0, 0.5, 30), 400)
    models = jax.vmap(ringing)(jnp.array([0.0, 1.0]))
    for states in (
        js.simulate(models[0], [1, 0], t).states,
        js.simulate(models, [1, 0], t).states[0],
    ):
        np.testing.assert_allclose(states[:, 0], np.exp(-4 * t) * np.cos(90 * t), atol=1e-4)


def test_sliding_between_two_states_is_followed_or_flagged(float32):
    # Two speeds that friction brings together at t = 1, and that then stay together.
    equations = {"x": {"slip": 1}, "v": {"slip": -1}}
    t, model = np.linspace(0, 4, 9), js.Model.from_equations(equations, SWITCHES)
    run = js.simulate(model, [0, 2], t)
    np.testing.assert_allclose(run.states[:, 0], np.minimum(t, 1), atol=1e-3)
    with pytest.warns(js.FitWarning, match="out of steps.*slides"):
        assert not js.simulate(model, [0, 2], 1e4 * t).ok


def test_too_few_steps_for_smooth_motion_are_flagged_beside_a_jump(float32):
    equations = {"x": {"v": 1, "sign v": 1e-9}, "v": {"x": -1, "sign v": 1e-9}}
    model = js.Model.from_equations(equations, SWITCHES)
    with pytest.warns(js.FitWarning, match="out of steps"):
        js.simulate(model, [1, 0], [0, 3000], max_steps=6000)


@pytest.mark.slow
def test_gradients_pass_a_pulse(float32):
    def end(gain):
        model = js.Model.from_equations({"x": {"u": gain}}, LINEAR, inputs=["u"])
        return js.simulate(model, 0, [0, 60], u=kick).states[-1, 0]

    np.testing.assert_allclose(jax.grad(end)(2.0), 19, rtol=1e-4)


@pytest.mark.slow
def test_an_implicit_solver_runs_stiff_kinetics_in_float32(float32):
    def rates(_, y):
        fast, slow = 2e7 * y[1] ** 2, 0.1 * y[0] - 5e3 * y[1] * y[2]
        return -slow, slow - fast, fast

    equations = {
        "a": {"a": -0.1, "b c": 5e3},
        "b": {"a": 0.1, "b c": -5e3, "b^2": -2e7},
        "c": {"b^2": 2e7},
    }
    model, t = js.Model.from_equations(equations, js.library.polynomial(2)), [0, 1e-3, 1, 1e2, 1e4]
    exact = solve_ivp(rates, (0, 1e4), [1, 0, 0], "Radau", t, rtol=1e-8, atol=1e-12).y.T
    run = js.simulate(model, [1, 0, 0], t, solver=diffrax.Kvaerno5())
    np.testing.assert_allclose(run.states, exact, rtol=5e-3, atol=1e-8)
    with pytest.warns(js.FitWarning, match="raise `rtol`.*float64") as caught:
        js.simulate(model, [1, 0, 0], t, solver=diffrax.Kvaerno5(), max_steps=5)
    assert "Kvaerno5" not in str(caught[0].message)


@pytest.mark.slow
def test_empty_members_count_as_failed():
    def member(rate):
        return js.Model.from_equations({"q": {"q": rate}}, LINEAR, order=2)

    models = jax.vmap(member)(jnp.array([-1.0, -2.0, -3.0, 0.0]))
    models = models.replace(status=models.status.at[3].set(js.Status.EMPTY_EQUATION.value))
    with pytest.warns(js.FitWarning, match="q'' has no terms in 25%"):
        bands = js.forecast(models, [[1, 0], [2, 0]], [0, 1])
    assert bands.failed.tolist() == [0.25, 0.25] and bands.names == ("q", "q'")


RING, CLOSED = (np.linspace(0, 2 * np.pi, 64, endpoint=closed) for closed in (False, True))
NOISE = np.random.default_rng(0).standard_normal(64)


@pytest.fixture(scope="module")
def diffusion():
    t = np.linspace(0, 1, 30)
    u = sum(np.exp(-0.05 * k**2 * t[:, None]) * np.cos(k * RING) for k in (1, 2, 3))
    problem = js.pde(u, t, {"x": RING}, js.library.pde(1, 2), derivative=js.derivatives.Spectral())
    return js.fit(problem, js.STLSQ(0.01))


@pytest.mark.parametrize(
    ("start", "fault"),
    [
        (np.cos(CLOSED), "repeats"),
        (np.sin(CLOSED[::3]), "repeats"),
        (RING, "jump or a kink"),
        (np.sin((RING + RING[1] / 2) / 2), "jump or a kink"),
        (np.sin(CLOSED / 2) + 0.002 * NOISE, "jump or a kink"),
    ],
)
def test_a_start_that_is_not_periodic_is_refused(diffusion, start, fault):
    with pytest.raises(ValueError, match=f"periodic boundaries.*{fault}"):
        js.simulate_pde(diffusion, start, [0, 1], {"x": 0.1})


@pytest.mark.slow
@pytest.mark.parametrize(
    "start",
    [
        np.sin(RING) + 0.3 * NOISE,
        np.cos(RING + RING[1] / 2),
        np.tanh(5 * np.sin(RING)),
        1 / np.cosh(2 * (RING - np.pi)),
        np.sin(RING[::8] + 1),
        np.full(64, 3.0),
    ],
)
def test_noisy_steep_and_coarse_periodic_starts_run(diffusion, start):
    run = js.simulate_pde(diffusion, start, [0, 1], {"x": 2 * np.pi / len(start)})
    decay = np.exp(-0.05 * np.arange(len(start) // 2 + 1) ** 2)
    np.testing.assert_allclose(run.states[1], np.fft.irfft(decay * np.fft.rfft(start)), atol=1e-3)
