import jax
import numpy as np
import opinf
import pytest
import scipy.optimize
from public import need
from sklearn import linear_model

import jsindy as js

RNG = np.random.default_rng(0)
A = RNG.standard_normal((60, 6)) @ RNG.standard_normal((6, 6))
B = A @ RNG.standard_normal((6, 3)) + 0.3 * RNG.standard_normal((60, 3))
GAMMAS, GUESS = RNG.uniform(0.5, 3, (3, 6, 6)), RNG.standard_normal((3, 6))
peer = opinf.lstsq


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (js.LeastSquares(), peer.PlainSolver()),
        (js.Tikhonov(2.0), peer.L2Solver(2.0)),
        (js.Tikhonov([1, 2, 3], per_equation=True), peer.L2DecoupledSolver(np.array([1.0, 2, 3]))),
        (js.Tikhonov(GAMMAS[0, 0]), peer.TikhonovSolver(GAMMAS[0, 0])),
        (js.Tikhonov(GAMMAS[0], guess=GUESS), peer.TikhonovSolver(GAMMAS[0], initial_guess=GUESS)),
        (js.Tikhonov(GAMMAS, per_equation=True), peer.TikhonovDecoupledSolver(list(GAMMAS))),
        (js.TSVD(4), peer.TruncatedSVDSolver(4)),
        (js.TSVD(-1), peer.TruncatedSVDSolver(-1)),
        (js.TLS(), peer.TotalLeastSquaresSolver()),
    ],
    ids=lambda solver: type(solver).__name__,
)
def test_results_match_opinf(ours, theirs):
    result, expected = js.lstsq(A, B, ours), theirs.fit(A, B.T.copy()).solve()
    np.testing.assert_allclose(result.coefficients, expected, atol=1e-9)
    np.testing.assert_allclose(result.residuals, ((A @ expected.T - B) ** 2).sum(axis=0))
    np.testing.assert_allclose(result.condition, np.linalg.cond(A))
    np.testing.assert_allclose(result.augmented_condition, np.linalg.cond(np.c_[A, B]))
    if hasattr(theirs, "regcond"):
        np.testing.assert_allclose(result.regularised_condition, theirs.regcond())
    if hasattr(theirs, "tcond"):
        np.testing.assert_allclose(result.truncated_condition, theirs.tcond())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("solver", "first", "last"),
    [
        (js.LeastSquares(), 1.75329367e-05, 4.60752691e-03),
        (js.Tikhonov(1e-6), 1.75358300e-05, 4.60752865e-03),
        (js.Tikhonov(np.logspace(-10, -3, 8), per_equation=True), 1.75329367e-05, 1.29710777),
        (js.Tikhonov([1e-8] * 8 + [1e-4]), 0.04407777, 0.01996152),
        (js.TSVD(7), 16.02318737, 20.70442406),
        (js.TSVD(-1), 0.13817884, 0.08778494),
        (js.TLS(), 1.79193956e-05, 4.70908547e-03),
    ],
)
def test_residuals_printed_in_opinfs_manual(solver, first, last):
    with np.load(*need("lstsq_example.npz")) as data:
        residuals = js.lstsq(data["data_matrix"], data["lhs_matrix"].T, solver).residuals
    np.testing.assert_allclose([residuals[0], residuals[-1]], [first, last], rtol=1e-6)


def conditioned(condition, seed=0):
    rng = np.random.default_rng(seed)
    u, v = (np.linalg.qr(rng.standard_normal(shape))[0] for shape in ((200, 10), (10, 10)))
    a, truth = u * np.geomspace(1, 1 / condition, 10) @ v, rng.standard_normal((8, 10))
    return a, a @ truth.T, truth


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (js.LeastSquares(), peer.PlainSolver()),
        (js.Tikhonov(1e-14), peer.TikhonovSolver(np.full(10, 1e-14))),
    ],
)
def test_condition_1e9_is_solved_as_accurately_as_by_opinf(ours, theirs):
    cases = [conditioned(1e9, seed) for seed in range(5)]
    error = sum(np.linalg.norm(js.lstsq(a, b, ours).coefficients - truth) for a, b, truth in cases)
    assert error < 2 * sum(
        np.linalg.norm(theirs.fit(a, b.T).solve() - truth) for a, b, truth in cases
    )


@pytest.mark.parametrize("condition", [3e6, 1e9])
def test_too_ill_conditioned_for_float32(float32, condition):
    with pytest.raises(js.FitError, match=r"condition number \d.*jax_enable_x64"):
        js.lstsq(*conditioned(condition)[:2])


@pytest.mark.parametrize("solver", [js.LeastSquares(), js.Tikhonov(1e-12)])
def test_badly_scaled_columns_cost_float32_nothing(float32, solver):
    units = np.geomspace(1e-6, 1e6, 6)
    found = js.lstsq(A * units, B, solver).coefficients * units
    np.testing.assert_allclose(found, np.linalg.lstsq(A, B)[0].T, atol=2e-4)


def test_dependent_columns_give_the_shortest_answer(dtype):
    a = np.c_[A, 3 * A[:, 1]]
    with pytest.warns(js.FitWarning, match=r"rank 6 of 7.*a\[:, 6\] = 3\.000 a\[:, 1\]"):
        np.testing.assert_allclose(
            js.lstsq(a, B).coefficients, np.linalg.lstsq(a, B)[0].T, atol=2e-4
        )
    with pytest.warns(js.FitWarning, match="rank 4 of 6"):
        np.testing.assert_allclose(
            js.lstsq(A[:4], B[:4]).coefficients, np.linalg.lstsq(A[:4], B[:4])[0].T, atol=2e-4
        )
    with pytest.raises(js.FitError, match="rank 6 of 7"):
        js.lstsq(a, B, js.TLS())


def test_rank_may_be_traced_and_must_be_in_range():
    results = jax.vmap(lambda rank: js.lstsq(A, B, js.TSVD(rank)))(np.array([2, 0, -6, 7]))
    sizes = np.linalg.svdvals(A)
    np.testing.assert_allclose(results.truncated_condition[:2], sizes[0] / sizes[[1, 5]])
    assert results.status.tolist() == [0, 0, js.Status.NO_SOLUTION, js.Status.NO_SOLUTION]


def test_nnls_matches_scipy():
    expected = [scipy.optimize.nnls(A, b)[0] for b in B.T]
    assert 0 < np.count_nonzero(expected) < 18
    np.testing.assert_allclose(js.lstsq(A, B, js.NNLS()).coefficients, expected, atol=1e-10)


@pytest.mark.parametrize("alpha", [0.01, 0.3, 3])
def test_lasso_and_elastic_net_match_scikit_learn(alpha, dtype):
    for ours, share in ((js.Lasso(alpha), 1), (js.ElasticNet(alpha, 0.3), 0.3)):
        theirs = linear_model.ElasticNet(
            alpha, l1_ratio=share, fit_intercept=False, tol=1e-14, max_iter=10**6
        )
        found, expected = js.lstsq(A, B, ours).coefficients, theirs.fit(A, B).coef_
        np.testing.assert_allclose(found, expected, atol=1e-4 if dtype == np.float32 else 1e-8)
        assert ((found == 0) == (expected == 0)).all()


def test_a_scikit_learn_regressor_serves_in_fits_and_ensembles():
    huber = js.lstsq(A, B[:, 0], js.Regressor(linear_model.HuberRegressor())).coefficients[0]
    np.testing.assert_allclose(
        huber, linear_model.HuberRegressor(fit_intercept=False).fit(A, B[:, 0]).coef_
    )
    solvers = js.Regressor(linear_model.Ridge(4.0)), js.Tikhonov(2.0)
    members = [
        js.ensemble(js.regression(A, B), s, size=3, key=jax.random.key(0)).coefficients
        for s in solvers
    ]
    np.testing.assert_allclose(*members, atol=1e-9)


@pytest.mark.slow
def test_a_ridge_is_the_same_alone_in_a_sweep_and_over_data_sets():
    gammas, sets = np.array([0.5, 2.0]), np.stack([A, 2 * A[::-1]])
    expected = [[peer.L2Solver(g).fit(a, B.T).solve() for g in gammas] for a in sets]
    swept = jax.vmap(lambda a: js.sweep(js.regression(a, B), js.Tikhonov, gamma=gammas))(sets)
    each = jax.vmap(lambda a, g: js.lstsq(a, B, js.Tikhonov(g)).coefficients)(sets, gammas)
    np.testing.assert_allclose(swept.coefficients, expected, rtol=1e-8)
    np.testing.assert_allclose(each, [expected[0][0], expected[1][1]], rtol=1e-8)
