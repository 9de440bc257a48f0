import jax
import numpy as np
import pysindy as ps
import pytest
from checks import assert_recovers
from sklearn.feature_selection import RFE
from sklearn.linear_model import LinearRegression, RidgeCV
from systems import LORENZ, error, lorenz, noisy

import jsindy as js

CLEAN, T = lorenz()
X = noisy(CLEAN, 0.01)
PROBLEM = js.ode(X, T)
A, B = np.asarray(PROBLEM.features), np.asarray(PROBLEM.targets)


@pytest.mark.parametrize("solver", [js.SSR(), js.FROLS(), js.SSR([2, 3, 2])])
def test_greedy_solvers_give_each_equation_its_own_count(solver):
    assert_recovers(js.fit(js.ode(CLEAN, T), solver), LORENZ, 1e-3)


def test_the_ssr_path_is_recursive_feature_elimination():
    path = js.sweep(
        PROBLEM, lambda terms: js.SSR(terms, criterion="coefficient"), terms=range(1, 11)
    )
    ranking = (
        RFE(LinearRegression(fit_intercept=False), n_features_to_select=1).fit(A, B[:, 1]).ranking_
    )
    assert (np.asarray(path.support[:, 1]) == (ranking <= np.arange(1, 11)[:, None])).all()
    np.testing.assert_allclose(path.coefficients[-1], np.linalg.lstsq(A, B)[0].T, atol=1e-8)


@pytest.mark.parametrize(
    ("ours", "theirs", "order"),
    [(js.SSR, ps.SSR(alpha=0, criteria="model_residual"), -1), (js.FROLS, ps.FROLS(alpha=0), 1)],
)
def test_paths_match_pysindys(ours, theirs, order):
    path = js.sweep(js.regression(A, B[:, 1]), ours, terms=range(1, 11)).coefficients[:, 0]
    history = np.squeeze(theirs.fit(A, B[:, 1:2]).history_)
    by_count = {np.count_nonzero(step): step for step in history[::order]}
    for count in range(2, 9):
        np.testing.assert_allclose(path[count - 1], by_count[count], atol=1e-7)


@pytest.mark.slow
def test_trimming_ignores_spikes_as_pysindys_does():
    rates = B.copy()
    rates[::50] += 3000
    model = js.fit(js.ode(X, T, x_dot=rates), js.Trimmed(js.SR3(0.5), 0.03))
    peer = ps.SR3(reg_weight_lam=0.125, trimming_fraction=0.03, max_iter=200).fit(A, rates)
    assert error(model.coefficients, LORENZ) < min(0.03, 1.5 * error(peer.coef_, LORENZ))
    assert error(js.fit(js.ode(X, T, x_dot=rates), js.SR3(0.5)).coefficients, LORENZ) > 1


@pytest.mark.slow
@pytest.mark.parametrize("by", ["blocks", "runs", "bic"])
def test_selection_finds_the_true_terms(by):
    problem = js.ode(np.split(X, 4), 0.002)
    chosen = js.select(problem, js.STLSQ, by=by, threshold=np.geomspace(1e-4, 20, 24), ridge=[0, 1])
    assert chosen.scores.shape == (24, 2)
    assert_recovers(chosen.model, LORENZ, 0.01)
    np.testing.assert_allclose(
        js.fit(problem, js.STLSQ(**chosen.best)).coefficients, chosen.model.coefficients, atol=1e-8
    )


@pytest.mark.slow
def test_cross_validation_matches_scikit_learn():
    rng = np.random.default_rng(0)
    a = rng.standard_normal((30, 12))
    b, gammas = a[:, 0] + rng.standard_normal(30), np.geomspace(0.1, 30, 9)
    peer = RidgeCV(gammas**2, fit_intercept=False, store_cv_results=True).fit(a, b)
    chosen = js.select(js.regression(a, b), js.Tikhonov, folds=30, gamma=gammas)
    np.testing.assert_allclose(chosen.scores, peer.cv_results_.sum(axis=0) / (b @ b))
    np.testing.assert_allclose(chosen.best["gamma"] ** 2, peer.alpha_)
    by_aic = js.select(js.regression(a, b), js.Tikhonov, by="aic", gamma=gammas)
    hat = a @ np.linalg.solve(a.T @ a + gammas[4] ** 2 * np.eye(12), a.T)
    np.testing.assert_allclose(
        by_aic.scores[4], 30 * np.log(np.mean((b - hat @ b) ** 2)) + 2 * np.trace(hat)
    )


@pytest.mark.slow
def test_selection_runs_under_jit():
    choose = jax.jit(
        lambda x: js.select(
            js.ode(x, 0.002), js.STLSQ, by="bic", threshold=np.array([1e-3, 0.5, 50])
        )
    )
    assert choose(X).best["threshold"] == 0.5
