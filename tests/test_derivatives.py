import jax
import numpy as np
import pysindy as ps
import pytest
from scipy.signal import savgol_filter

from jsindy.derivatives import FiniteDifference, SavitzkyGolay


def grid(count, even):
    s = np.linspace(0, 1, count)
    return 2 * s if even else 2 * s + 0.6 * (np.arange(count) % 2) / count + s**2


@pytest.mark.parametrize("even", [True, False])
def test_default_is_numpys_gradient(even):
    t = grid(40, even)
    x = np.column_stack([np.sin(t), np.exp(1j * t)])
    expected = np.gradient(x, t, axis=0, edge_order=2)
    np.testing.assert_allclose(FiniteDifference()(x, t), expected, atol=1e-12)
    np.testing.assert_allclose(jax.jit(lambda x, t: FiniteDifference()(x, t))(x, t), expected, atol=1e-12)


@pytest.mark.parametrize(("order", "accuracy"), [(1, 1), (1, 3), (1, 4), (2, 2), (2, 4), (3, 2), (4, 2)])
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
    np.testing.assert_allclose(FiniteDifference()((t**2).astype(np.uint8), 4 * t), t / 2, atol=1e-12)
