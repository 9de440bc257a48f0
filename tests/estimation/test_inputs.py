import jax
import numpy as np
import pytest
from checks import kept
from scipy.interpolate import CubicSpline
from scipy.signal import lfilter, lsim
from systems import integrate, noisy

import jsindy as js
from jsindy.estimation.inputs import sensor_noise

T = 0.02 * np.arange(2000)
WHITE = np.random.default_rng(0).standard_normal(len(T))


def force(t):
    return np.sin(2.3 * t) + np.cos(0.7 * t)


def test_only_a_resolved_signal_with_white_noise_counts_as_noisy():
    exact = [
        force(T),
        np.ones_like(T),
        WHITE,
        np.sign(force(T)),
        np.repeat(WHITE[:200], 10),
        lfilter([1], [1, -0.98], WHITE),
    ]
    u = np.column_stack([force(T) + 0.05 * WHITE, *exact])
    seen = js.weak(np.sin(5 * T), T, js.library.polynomial(1), u=u, cell=3).observations
    np.testing.assert_allclose(sensor_noise(seen), [0.05] + [0] * len(exact), rtol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(("order", "level"), [(1, 0.001), (1, 0.05), (2, 0.01)])
def test_a_noisy_input_gives_no_bias_and_intervals_that_cover(order, level, float32):
    def field(t, s):
        return [s[1], -2 * s[0] - 0.5 * s[1] + force(t) * (1 + 0.6 * s[0])]

    x, truth = integrate(field, [1, 0], T)[:, : 3 - order], np.array([-2, -0.5, 1, 0.6])
    terms = ["x0", "x1" if order == 1 else "x0'", "u0", "x0 u0"]
    models = [
        js.discover(noisy(x, level, seed), T, u=noisy(force(T), 0.05, 100 + seed), order=order)
        for seed in range(30)
    ]
    right = [model for model in models if kept(model)[-1] == terms]
    scores = np.array(
        [
            (m.coefficients[-1, m.support[-1]] - truth) / m.standard_errors[-1, m.support[-1]]
            for m in right
        ]
    )
    assert len(right) >= 28 and np.abs(scores.mean(axis=0)).max() < 0.6
    assert (np.abs(scores) < 1.96).mean() > 0.88
    noise = np.median([model.report.noise for model in models], axis=0)
    np.testing.assert_allclose(noise, level * x.std(axis=0), rtol=0.2)


@pytest.mark.slow
def test_dither_that_drove_the_state_is_not_taken_for_noise(float32):
    u, fine = force(T) + 0.05 * WHITE, np.linspace(0, T[-1], 8 * len(T) - 7)
    x = lsim(([[-1.0]], [[2.0]], [[1.0]], [[0.0]]), CubicSpline(T, u)(fine), fine, [1.0])[1][::8]
    model = js.discover(noisy(x, 0.001, 1), T, u=u)
    np.testing.assert_allclose(model.coefficients, [[0, -1, 2]], rtol=3e-4)
    # Noise of that size in the input would leave an error of 0.1 / √2000.
    assert model.standard_errors.max() < 2e-4


@pytest.mark.slow
def test_a_traced_input_is_treated_alike():
    x = noisy(integrate(lambda t, s: [2 * force(t) - s[0]], [1], T), 0.001)
    u, plan = noisy(force(T), 0.05, 1), js.Plan(js.library.polynomial(1), 5)
    traced = jax.jit(lambda u: js.discover(x, T, u=u, plan=plan))(u)
    known = js.discover(x, T, u=u, plan=plan)
    np.testing.assert_allclose(traced.coefficients, known.coefficients, rtol=1e-4)
    np.testing.assert_allclose(traced.report.noise, 0.001 * x.std(axis=0), rtol=0.2)
