import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

from jsindy._numerics import sorting
from jsindy.data import noise

RNG = np.random.default_rng(0)
VALUES = RNG.standard_normal((3, 40)) * 10.0 ** RNG.integers(-20, 20, (3, 40))
VALUES[0, :6] = np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0
VALUES[1, :20] = 1.5


def test_traced_sorts_match_numpy(dtype):
    values = VALUES.astype(dtype)
    np.testing.assert_array_equal(jax.jit(sorting.sort)(values), np.sort(values))
    few = list(values.T[:7])
    for found in (sorting.sort_few(few), jax.jit(sorting.sort_few)(few)):
        np.testing.assert_array_equal(found, np.sort(few, axis=0))


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["known", "traced"])
def test_quantiles_match_numpy(wrap):
    values, shares = np.where(np.isinf(VALUES), np.nan, VALUES), np.array([0, 0.3, 0.5, 1])
    np.testing.assert_allclose(
        wrap(sorting.quantiles)(values, shares), np.nanquantile(values, shares, axis=1).T
    )


def test_a_median_moves_with_the_middle_value():
    slope = jax.grad(lambda v: sorting.quantiles(v, 0.5)[0])(jnp.array([3.0, -1, 2, 9, -4]))
    np.testing.assert_array_equal(slope, [0, 0, 1, 0, 0])


def test_outliers_are_replaced_by_scipys_running_median():
    x = np.sin(np.linspace(0, 6, 200))[:, None] + 0.01 * RNG.standard_normal((200, 2))
    x[[0, 50, 51, 199], [0, 1, 1, 1]] += 5
    flagged, centre, _ = noise.find_outliers(x, np.full(2, 0.01))
    assert np.argwhere(flagged).tolist() == [[0, 0], [50, 1], [51, 1], [199, 1]]
    np.testing.assert_array_equal(centre[3:-3], ndimage.median_filter(x, (7, 1))[3:-3])
