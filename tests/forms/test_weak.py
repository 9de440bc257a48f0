import jax
import numpy as np
import pytest
from checks import assert_recovers
from scipy.spatial.distance import cdist
from systems import LORENZ, OSCILLATOR, lorenz, noisy, oscillator

import jsindy as js
from jsindy.data import read_record
from jsindy.estimation import linearisation
from jsindy.estimation.trials import recurrence
from jsindy.forms.observations import observe

EVEN = np.linspace(0, 6, 403)
UNEVEN = np.sort(np.random.default_rng(0).uniform(0, 6, 403))


@pytest.mark.parametrize("t", [EVEN, UNEVEN], ids=["even", "uneven"])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_rows_hold_for_an_exact_solution(t, order):
    problem = js.weak(np.exp(-0.7 * t), t, js.library.polynomial(1), order=order)
    np.testing.assert_allclose(problem.features[:, 0], 1)
    np.testing.assert_allclose(
        problem.targets[:, 0], (-0.7) ** order * problem.features[:, 1], atol=1e-6
    )


def test_weak_rows_serve_any_solver_and_the_model_simulates(dtype):
    x, t = oscillator()
    model = js.fit(js.weak(noisy(x, 0.1), t), js.STLSQ(0.1))
    assert_recovers(model, OSCILLATOR, 0.02)
    assert np.abs(js.simulate(model, x[0], t).states - x).max() < 0.1
    np.testing.assert_allclose(model.predict(x), x @ OSCILLATOR[:, 1:3].T, atol=0.1)


def test_noise_level_is_measured_on_uneven_times():
    t = np.sort(np.random.default_rng(0).uniform(0, 20, 5000))
    x = oscillator(t)[0] + [0.01, 0.3] * np.random.default_rng(1).standard_normal((5000, 2))
    np.testing.assert_allclose(js.noise_level(x, t), [0.01, 0.3], rtol=0.1)


def test_whitening_inverts_the_dense_covariance():
    x, _t = lorenz(1001, 0.01)
    runs = [x[:40], x[50:75]]
    system = js.ode(runs, 0.01).system
    seen = jax.device_put(observe(read_record(runs, 0.01), system, 3))
    gains = linearisation.gains(seen, system, seen.x, LORENZ)
    noise_map = linearisation.propagate(seen.windows, gains, np.eye(195).reshape(65, 3, 195))
    factor = linearisation.factorise(
        seen.windows, gains, np.ones((65, 3)), np.zeros(noise_map.shape[:2])
    )
    white = linearisation.forward(factor, noise_map)[: seen.windows.count].reshape(-1, 195)
    np.testing.assert_allclose(white @ white.T, np.eye(len(white)), atol=5e-3)


@pytest.mark.slow
def test_whitened_rows_are_white_and_give_calibrated_ensembles():
    x, t = lorenz(1001, 0.01)
    problem = js.whiten(js.weak(noisy(x, 0.1), t))
    residuals = np.asarray(problem.residuals(LORENZ))[:, 0]
    assert abs(residuals.std() - 1) < 0.1
    assert all(abs(np.mean(residuals[k:] * residuals[:-k])) < 0.1 for k in range(1, 10))
    model, models = js.fit(problem), js.ensemble(problem, size=400, key=jax.random.key(0))
    assert_recovers(model, LORENZ, 0.02)
    assert_recovers(js.aggregate(models), LORENZ, 0.02)
    resampled, analytic = (np.ptp(js.intervals(m), axis=0)[LORENZ != 0] for m in (models, model))
    np.testing.assert_allclose(resampled, analytic, rtol=0.3)


def test_the_nearest_earlier_or_later_visit_is_found():
    points = np.random.default_rng(0).uniform(-1, 1, (333, 3)).astype(np.float32)
    rows = np.arange(333)
    distances = np.where(abs(rows[::3, None] - rows) >= 40, cdist(points[::3], points), np.inf)
    found = recurrence.nearest_rows(*jax.device_put((points, rows[::3], rows, 40)))
    np.testing.assert_allclose(distances[np.arange(111), found], distances.min(axis=1), rtol=1e-3)
