import numpy as np
import pytest
from scipy.stats import multivariate_normal

import jsindy as js
from jsindy.estimation import evidence


@pytest.mark.parametrize("kept", [[True, False, False, False], [True, True, False, True]])
def test_the_occam_factor_completes_the_marginal_likelihood(kept, dtype):
    rng, kept = np.random.default_rng(0), np.array(kept)
    a = rng.standard_normal((30, 4)) @ rng.standard_normal((4, 4)) * [1, 100, 5, 0.01]
    covariance = np.eye(30) + a[:, kept] @ a[:, kept].T
    exact = -2 * multivariate_normal(cov=covariance).logpdf(np.zeros(30)) - 30 * np.log(2 * np.pi)
    found = evidence.occam_factor(a.astype(dtype), kept) * kept.sum()
    assert found == pytest.approx(exact, rel=1e-5)


def test_a_first_term_pays_an_occam_factor_too():
    found = evidence.occam_factor(3 * np.eye(2), np.zeros(2, bool))
    assert found == pytest.approx(np.log(1 + 9))


def test_each_degree_is_twenty_times_less_likely_however_wide_the_library():
    x = np.random.default_rng(0).standard_normal((50, 3))
    narrow, wide = (
        evidence.naming_costs(js.ode(x, 1.0, js.library.polynomial(k)).system) for k in (1, 3)
    )
    odds = [part.sum() for part in np.split(np.exp(-wide / 2), [4, 10])]
    np.testing.assert_allclose(odds, [1, 1 / 20, 1 / 400])
    np.testing.assert_array_equal(narrow, wide[:4])
