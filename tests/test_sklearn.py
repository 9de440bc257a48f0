"""scikit-learn's regressors as solvers, and its checks of our estimator."""

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE
from sklearn.linear_model import Lasso, LinearRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks
from systems import LORENZ, lorenz, oscillator, right_terms

import jsindy as js
from jsindy.sklearn import SINDy

RANDOM = np.random.default_rng(0)
# A constant, then columns of unlike sizes and means.
A = np.column_stack([np.ones(200), RANDOM.normal([3, -40, 0, 1], [1, 20, 0.01, 5], (200, 4))])
Y = A @ [7, 2, 0, 300, 0] + 0.1 * RANDOM.standard_normal(200)


def solved(estimator, a=A, y=Y, weights=None):
    problem = js.regression(a, y).replace(weights=weights)
    return np.asarray(js.fit(problem, js.Regressor(estimator)).coefficients[0])


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), LinearRegression()),
        make_pipeline(StandardScaler(), LinearRegression(fit_intercept=False)),
        make_pipeline(StandardScaler(with_mean=False), LinearRegression()),
        make_pipeline(MinMaxScaler(), LinearRegression()),
        TransformedTargetRegressor(LinearRegression(), transformer=StandardScaler()),
        GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1e-9, 100]}),
    ],
)
@pytest.mark.parametrize("weights", [np.ones(200), np.linspace(0, 3, 200)], ids=["even", "uneven"])
def test_scaling_does_not_change_least_squares(estimator, weights):
    roots = np.sqrt(weights)
    expected = np.linalg.lstsq(A * roots[:, None], Y * roots)[0]
    np.testing.assert_allclose(solved(estimator, weights=weights), expected, atol=1e-7)


def test_a_scaled_lasso_keeps_its_zeros_and_comes_back_in_the_users_units(dtype):
    pipeline = make_pipeline(StandardScaler(), Lasso(0.05))
    found = solved(pipeline)
    scaler, lasso = pipeline.fit(A[:, 1:], Y)
    slopes = lasso.coef_ / scaler.scale_
    assert np.flatnonzero(found).tolist() == [0, 1, 3]
    np.testing.assert_allclose(found, [lasso.intercept_ - slopes @ scaler.mean_, *slopes], 1e-5)


@pytest.mark.parametrize("slope", [0, 2])
def test_centring_keeps_the_constant_where_the_means_are_zero_already(slope):
    a = np.column_stack([np.ones(21), np.arange(-10, 11)])
    found = solved(make_pipeline(StandardScaler(), Lasso(1e-9)), a, a @ [5, slope])
    np.testing.assert_allclose(found, [5, slope], atol=1e-8)


def test_a_search_gives_its_best_estimators_coefficients():
    grid = {"alpha": [1e-3, 10.0]}
    best = GridSearchCV(Ridge(fit_intercept=False), grid).fit(A, Y).best_estimator_
    np.testing.assert_allclose(solved(GridSearchCV(Ridge(), grid)), best.coef_)


def test_wrappers_find_lorenz_in_an_ensemble_and_on_weak_rows():
    x, t = lorenz()
    solver = js.Regressor(make_pipeline(StandardScaler(), LinearRegression()))
    models = js.ensemble(js.weak(x, t), solver, size=2, key=jax.random.key(0))
    np.testing.assert_allclose(models.coefficients, [LORENZ, LORENZ], atol=0.02)
    pruned = js.fit(js.ode(x, t), js.Regressor(RFE(LinearRegression(), n_features_to_select=3)))
    assert (pruned.support[1] == (LORENZ[1] != 0)).all()


@pytest.mark.parametrize(
    ("estimator", "a", "message"),
    [
        (DecisionTreeRegressor(), A, "not linear in the terms"),
        (PoissonRegressor(), A / A.max(axis=0), "not linear in the terms"),
        (make_pipeline(PolynomialFeatures(2), Ridge()), A, "not linear in the terms"),
        (make_pipeline(StandardScaler(), Ridge()), A[:, 1:], "no constant term"),
    ],
)
def test_what_has_no_coefficients_is_refused(estimator, a, message):
    with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match=message):
        solved(estimator, a, np.abs(Y))


class Timed(SINDy):
    """The checks pass class labels as y, which cannot be times. Number the rows instead."""

    def fit(self, X, y):
        return super().fit(X, None if y is None else np.arange(len(np.asarray(y))))

    def score(self, X, y):
        return super().score(X, np.arange(len(y)))


DIFFERENCES = {
    "check_complex_data": "complex states are fitted, not refused",
    "check_fit1d": "a vector is fitted as the record of one state, not refused",
    "check_fit2d_predict1d": "a vector is predicted as one sample, not refused",
    "check_dtype_object": "a cell that is no number raises a ValueError naming it, not a TypeError",
    "check_estimators_empty_data_messages": "an empty table is refused, but in other words",
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::jsindy.FitWarning")  # the checks' data have no dynamics
@parametrize_with_checks(
    [Timed(threshold=1e-3, degree=1)],
    expected_failed_checks=lambda _: DIFFERENCES,
    xfail_strict=True,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_columns_go_by_name_and_a_refit_forgets_them():
    x, t = oscillator()
    frame = pd.DataFrame(x, columns=["p", "q"])
    estimator = SINDy(0.1).fit(frame, t)
    assert estimator.feature_names_in_.tolist() == ["p", "q"]
    assert estimator.score(frame[["q", "p"]], t) == estimator.score(frame, t) > 0.9999
    assert not hasattr(estimator.fit([x, x], t), "feature_names_in_")
    assert estimator.n_features_in_ == 2


@pytest.mark.slow
def test_the_estimator_works_in_a_grid_search():
    search = GridSearchCV(SINDy(), {"threshold": [0.5, 5], "degree": [1, 2]}, cv=3)
    with pytest.warns(js.FitWarning):
        search.fit(*lorenz())
    assert search.best_params_ == {"threshold": 0.5, "degree": 2} and search.best_score_ > 0.9999
    assert right_terms(search.best_estimator_.coef_, LORENZ)
