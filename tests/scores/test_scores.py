import jax
import numpy as np
import pytest
from checks import growths
from systems import LORENZ, lorenz, noisy

import jsindy as js

KEY = jax.random.key(0)
CLEAN, T = lorenz()
PROBLEM = js.ode(noisy(CLEAN, 0.01), T)
LINEAR = js.library.polynomial(1)


def test_derivative_errors_on_held_out_and_out_of_bag_rows():
    models = js.ensemble(PROBLEM, js.STLSQ(0.1), size=6, key=KEY)

    def expected(coefficients, rows):
        a, b = np.asarray(PROBLEM.features)[rows], np.asarray(PROBLEM.targets)[rows]
        return np.sqrt(np.mean(((a @ coefficients.T - b) ** 2).sum(axis=0) / (b**2).sum(axis=0)))

    np.testing.assert_allclose(
        js.scores.derivative_error(models, PROBLEM), [expected(c, ...) for c in models.coefficients]
    )
    unseen = [np.asarray(js.Rows().draw(key, PROBLEM)[0] == 0) for key in jax.random.split(KEY, 6)]
    np.testing.assert_allclose(
        js.scores.out_of_bag_error(models, PROBLEM, key=KEY),
        list(map(expected, models.coefficients, unseen)),
    )
    with pytest.raises(ValueError, match=r"model\.library"):
        js.scores.derivative_error(models, js.ode(CLEAN, T, LINEAR))


def test_free_run_error_and_scores_against_the_truth():
    t = np.linspace(0, 1, 50)
    models, x = growths([-1.0, -2.0, np.nan, 0.0]), np.exp(-t)
    expected = [
        0,
        np.sqrt(np.mean((x**2 - x) ** 2)) / x.std(),
        np.inf,
        np.sqrt(np.mean((1 - x) ** 2)) / x.std(),
    ]
    np.testing.assert_allclose(js.scores.run_error(models, [x, x], t), expected, atol=1e-6)
    truth = js.Model.from_equations({"x": {"x": -1}}, js.library.identity())
    np.testing.assert_allclose(js.scores.coefficient_error(models, truth), [0, 1, np.inf, 1])
    assert js.scores.right_terms(models, [[0, -1]]).tolist() == [True, True, False, False]


@pytest.mark.slow
def test_achievability_falls_with_noise_and_rises_with_samples():
    runs = [lorenz(2000, 0.002, start)[0] for start in [(-8, 8, 27), (5, 5, 20), (1, -9, 30)]]
    result = js.achievability(
        runs, 0.002, LORENZ, noise=[0, 0.001, 1], counts=[11, 1500], thresholds=[0.1, 0.5], key=KEY
    )
    np.testing.assert_array_equal(result.share[:, 1], [1, 1, 0])
    assert result.share[1, 0] < 0.5


def reach(equations, library=LINEAR):
    t = np.linspace(0, 2, 100)
    truth = js.Model.from_equations(equations, js.library.polynomial(2))
    grids = {"noise": [0], "counts": [50], "thresholds": [0.1]}
    return js.achievability([np.exp(-t)], t, truth, library, key=KEY, **grids).share.item()


def test_achievability_compiles_nothing_for_new_names(compilations):
    assert reach({"a": {"a": -1}}) == 1
    compilations.clear()
    assert reach({"p": {"p": -1}}) == 1 and reach({"q": {"1": -1}}) == 0
    assert compilations == []


def test_achievability_matches_terms_by_name():
    assert reach({"a": {"a": -1}}, {"a": lambda s: s.a, "1": lambda s: 1.0}) == 1
    assert reach({"a": {"a": -1, "a^2": 0.01}}) == 0
