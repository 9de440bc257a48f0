import jax
import jax.numpy as jnp
import numpy as np
import pytest
from checks import assert_recovers, growths
from systems import LORENZ, lorenz, noisy

import jsindy as js

KEY = jax.random.key(0)
CLEAN, T = lorenz()
PROBLEM = js.ode(noisy(CLEAN, 0.01), T)


def test_better_members_count_more():
    models, weights = growths([1.0, 2.0, 4.0, 8.0]), js.weights([2, 2, 1, np.inf])
    np.testing.assert_allclose(weights, np.array([1, 1, 4, 0]) / 6)
    np.testing.assert_allclose(
        js.aggregate(models, "mean", weights=weights).coefficients[0, 1], 19 / 6
    )
    assert js.aggregate(models, weights=weights).coefficients[0, 1] == 4
    np.testing.assert_allclose(js.weights([0.0, 1.0]), [1, 0])


def test_the_screen_excludes_members_that_diverge_from_any_start():
    rates = jnp.array([-1.0, 0.0, 1.0, -2.0])
    models = jax.vmap(
        lambda r: js.Model.from_equations({"x": {"x": -1, "x^2": r}}, js.library.polynomial(2))
    )(rates)
    result = js.screen(models, [[3.0], [-0.7]], [0, 5])
    assert result.excluded == 2 and result.unstable.tolist() == [False, False, True, True]
    assert js.aggregate(result.models, "mean").coefficients[0, 2] == -0.5


@pytest.mark.slow
def test_two_stages_leave_only_the_true_terms():
    models = js.two_stage(
        js.ode(noisy(CLEAN, 0.002), T), js.STLSQ(0.5), key=KEY, size=300, min_inclusion=0.7
    )
    assert not (models.support & (LORENZ == 0)).any()
    assert_recovers(js.aggregate(models), LORENZ, 0.01)


def test_bands_are_percentiles_of_the_closed_form():
    rates, t = np.r_[np.linspace(-1, 0, 40) ** 3, np.nan], np.linspace(0, 2, 5)
    models = growths(rates)
    models = models.replace(status=models.status.at[-1].set(js.Status.NOT_FINITE.value))
    result = js.forecast(models, 1.0, t, level=0.8)
    expected = np.nanpercentile(np.exp(np.outer(rates, t)), [10, 50, 90], axis=0)
    np.testing.assert_allclose(
        np.hstack([result.low, result.middle, result.high]).T, expected, rtol=1e-6
    )
    np.testing.assert_allclose(
        result.mean_run.states[:, 0], np.exp(np.nanmean(rates) * t), rtol=1e-6
    )
    np.testing.assert_allclose(
        result.median_run.states[:, 0], np.exp(np.nanmedian(rates) * t), rtol=1e-6
    )
    np.testing.assert_allclose(result.failed, 1 / 41, rtol=1e-5)


def test_starts_rank_by_disagreement():
    models, candidates = growths([-1.0, -3.0]), np.array([[0.1], [-5.0], [2.0]])
    ranking = js.rank_starts(models, candidates)
    np.testing.assert_allclose(ranking.disagreement, [0.1, 5, 2])
    assert (
        ranking.order.tolist()
        == js.rank_starts(models, candidates, [0, 1]).order.tolist()
        == [1, 2, 0]
    )


@pytest.mark.slow
def test_stability_selection_finds_lorenz():
    result = js.stability_selection(PROBLEM, np.geomspace(1e-3, 30, 25), key=KEY, size=50)
    assert_recovers(result.model, LORENZ, 0.01)
    assert result.inclusion[0].mean() > 0.8 and not result.inclusion[-1].any()
