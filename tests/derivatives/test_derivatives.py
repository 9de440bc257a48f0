import jax
import numpy as np
import pysindy as ps
import pytest
from scipy.interpolate import make_smoothing_spline
from scipy.signal import savgol_filter
from sklearn.linear_model import LassoLars
from systems import oscillator

import jsindy as js
from jsindy.derivatives import FiniteDifference, SavitzkyGolay, Smoothing, Spectral, TotalVariation


def grid(count, even):
    s = np.linspace(0, 1, count)
    return 2 * s if even else 2 * s + 0.6 * (np.arange(count) % 2) / count + s**2


@pytest.mark.parametrize("even", [True, False])
def test_default_is_numpys_gradient(even):
    t = grid(40, even)
    x = np.column_stack([np.sin(t), np.exp(1j * t)])
    expected = np.gradient(x, t, axis=0, edge_order=2)
    np.testing.assert_allclose(FiniteDifference()(x, t), expected, atol=1e-12)
    np.testing.assert_allclose(
        jax.jit(lambda x, t: FiniteDifference()(x, t))(x, t), expected, atol=1e-12
    )


@pytest.mark.parametrize(
    ("order", "accuracy"), [(1, 1), (1, 3), (1, 4), (2, 2), (2, 4), (3, 2), (4, 2)]
)
def test_differences_match_pysindy(order, accuracy):
    t = grid(30, True)
    x = np.sin(3 * t)[:, None]
    expected = ps.FiniteDifference(order=accuracy, d=order)(x, t)
    np.testing.assert_allclose(FiniteDifference(accuracy)(x, t, order), expected, atol=1e-7)


@pytest.mark.parametrize("even", [True, False])
@pytest.mark.parametrize(("order", "accuracy"), [(1, 2), (1, 5), (2, 2), (2, 3), (3, 2)])
def test_error_falls_at_the_stated_rate(order, accuracy, even):
    def worst(count):
        t = grid(count, even)
        return np.abs(FiniteDifference(accuracy)(np.exp(t), t, order) - np.exp(t)).max()

    assert np.log2(worst(41) / worst(81)) > accuracy - 0.3


def test_savitzky_golay_matches_scipy():
    x, t = np.random.default_rng(0).standard_normal((50, 2)), grid(50, True)
    smooth, rate = SavitzkyGolay(9, 4).jet(x, t, 1)
    np.testing.assert_allclose(smooth, savgol_filter(x, 9, 4, axis=0), atol=1e-12)
    np.testing.assert_allclose(rate, np.gradient(smooth, t, axis=0, edge_order=2), atol=1e-10)


def test_integers_in_any_order_are_not_truncated():
    t = np.random.default_rng(0).permutation(12)
    np.testing.assert_allclose(
        FiniteDifference()((t**2).astype(np.uint8), 4 * t), t / 2, atol=1e-12
    )


def test_spectral_derivatives_are_exact_and_the_filter_removes_noise():
    t = np.arange(256) * 2 * np.pi / 256
    x = np.exp(np.sin(t))[:, None]
    np.testing.assert_allclose(Spectral()(x, t), ps.SpectralDerivative()(x, t), atol=1e-11)
    np.testing.assert_allclose(Spectral()(np.exp(3j * t), t, 2), -9 * np.exp(3j * t), atol=1e-9)
    rough = x + 0.01 * np.random.default_rng(0).standard_normal(x.shape)
    assert (
        np.abs(jax.jit(lambda x, c: Spectral(c)(x, t))(rough, 0.06) - np.cos(t)[:, None] * x).max()
        < 0.04
    )
    with pytest.raises(ValueError, match="even"):
        Spectral()(x, t**2)
    with pytest.raises(ValueError, match="periodic"):
        Spectral()(t, t)


@pytest.mark.parametrize("level", [0, 0.01, 0.2])
def test_smoothing_beats_scipys_cross_validated_spline(level, dtype):
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, 10, 600))
    x = 300 + np.sin(2 * t) + level * rng.standard_normal(600)
    ours, theirs = Smoothing()(x, t), make_smoothing_spline(t, x)(t, 1)
    errors = [np.std(found - 2 * np.cos(2 * t)) for found in (ours, theirs)]
    assert errors[0] < max(errors[1], 1e-3)


def test_total_variation_minimises_chartrands_objective(dtype):
    t = np.linspace(0, 1, 100)
    x = np.abs(t - 0.5) + 0.02 * np.random.default_rng(0).standard_normal(100)
    smooth, rate = TotalVariation(1e-3, 200).jet(x, t, 1)
    # The same objective is a lasso on the slope's jumps, once a line is projected out.
    hinges, line = np.maximum(t[:, None] - t[1:-1], 0), np.linalg.qr(np.c_[t**0, t])[0]
    hinges, rest = (v - line @ (line.T @ v) for v in (hinges, x))
    lasso = LassoLars(1e-3 * 99 / 100, fit_intercept=False).fit(hinges, rest)

    def objective(z):
        return 1e-3 * np.abs(np.diff(z, 2)).sum() * 99 + ((z - x) ** 2).sum() / 198

    np.testing.assert_allclose(
        objective(smooth), objective(x - rest + lasso.predict(hinges)), rtol=5e-3
    )
    assert np.median(np.abs(rate - np.sign(t - 0.5))) < 0.15


@pytest.mark.slow
@pytest.mark.parametrize(
    "method",
    [FiniteDifference(), SavitzkyGolay(), Smoothing(), TotalVariation(1e-6)],
    ids=lambda m: type(m).__name__,
)
def test_every_method_finds_the_frequency_from_random_times(method):
    x, t = oscillator(np.sort(np.random.default_rng(0).uniform(0, 20, 400)))
    model = jax.jit(lambda x: js.fit(js.ode(x, t, derivative=method), js.STLSQ(0.1)))(x)
    np.testing.assert_allclose(model.coefficient("x0", "x1"), 2, rtol=0.01)
