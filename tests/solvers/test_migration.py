"""The recipes of docs/migration.md that take more than a change of name, against the peers."""

import numpy as np
import opinf
import pysindy as ps
import pytest
from systems import heated_rod, lorenz, noisy

import jsindy as js

CLEAN, T = lorenz()
PROBLEM = js.ode(noisy(CLEAN, 0.01), T)
A, B = np.asarray(PROBLEM.features), np.asarray(PROBLEM.targets)


@pytest.mark.parametrize(("threshold", "alpha"), [(100, 0), (100, 0.05), (600, 0.05), (600, 1e-4)])
def test_normalize_columns(threshold, alpha):
    expected = ps.STLSQ(threshold, alpha, normalize_columns=True).fit(A, B).coef_
    sizes = np.linalg.norm(PROBLEM.targets, axis=0)[:, None]
    found = js.fit(PROBLEM, js.STLSQ(threshold / sizes, alpha, relative=True)).coefficients
    assert 0 < np.count_nonzero(expected) < expected.size
    np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "ours"),
    [
        ({}, {"ridge": 0.05, "criterion": "coefficient"}),
        (
            {"alpha": 300, "unbias": False},
            {"ridge": 300, "criterion": "coefficient", "unbias": False},
        ),
        ({"alpha": 0, "criteria": "model_residual"}, {}),
    ],
)
def test_ssr_with_the_peers_count(options, ours):
    peer = ps.SSR(**options).fit(A, B)
    terms = np.count_nonzero(peer.coef_, axis=1)
    assert len(set(terms)) == 1
    found = js.fit(PROBLEM, js.SSR(terms, **ours)).coefficients
    np.testing.assert_allclose(found, peer.coef_, atol=1e-7)
    path = js.sweep(PROBLEM, lambda terms: js.SSR(terms, **ours), terms=range(9, 0, -1))
    assert (np.asarray(path.support) == (np.array(peer.history_[1:]) != 0)).all()


def test_frols_with_the_peers_counts():
    expected = ps.FROLS(alpha=0).fit(A, B).coef_
    found = js.fit(PROBLEM, js.FROLS(np.count_nonzero(expected, axis=1))).coefficients
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_ssrs_two_criteria_drop_different_terms():
    peer = ps.SSR(alpha=0).fit(A, B)
    path = js.sweep(PROBLEM, js.SSR, terms=range(9, 0, -1))
    assert (np.asarray(path.support) != (np.array(peer.history_[1:]) != 0)).any()


def test_trimmed_sr3_agrees_where_the_outliers_are_the_fraction():
    b = B.copy()
    b[::50] += 3000
    peer = ps.SR3(reg_weight_lam=0.125, trimming_fraction=0.02, tol=1e-10, max_iter=1000).fit(A, b)
    found = js.lstsq(A, b, js.Trimmed(js.SR3(0.5, unbias=False, tol=1e-10), 0.02)).coefficients
    np.testing.assert_allclose(found, peer.coef_, atol=1e-6)


def test_one_equations_units_move_the_others_trimming_only_in_the_peer():
    random = np.random.default_rng(0)
    a = random.standard_normal((500, 4))
    b = a @ np.array([[20, 0, -10, 0], [0, 30, 0, 10]]).T + random.standard_normal((500, 2))
    peer = ps.SR3(reg_weight_lam=12.5, trimming_fraction=0.1, max_iter=5000)
    solver = js.Trimmed(js.SR3(5.0, unbias=False, tol=1e-10), 0.1)
    ours = [js.lstsq(a, rates, solver).coefficients[0] for rates in (b, b * [1, 10])]
    theirs = [peer.fit(a, rates).coef_[0] for rates in (b, b * [1, 10])]
    np.testing.assert_allclose(*ours, atol=1e-8)
    assert np.abs(theirs[0] - theirs[1]).max() > 1e-2


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:time_domain is uniformly spaced")
def test_rom_search_is_opinfs_grid_search_without_the_refinement():
    t = np.linspace(0, 2, 201)
    x = heated_rod(np.ones_like, t, 40)
    x = x + 1e-3 * np.random.default_rng(0).standard_normal(x.shape)
    gammas = np.geomspace(1e-3, 10, 9)

    def theirs(**options):
        model = opinf.models.ContinuousModel("cAH", opinf.lstsq.L2Solver())
        rom = opinf.ROM(
            basis=opinf.basis.PODBasis(3),
            ddt_estimator=opinf.ddt.NonuniformFiniteDifferencer(t),
            model=model,
        )
        rom.fit_regselect_continuous(gammas, t, x.T, rtol=1e-8, atol=1e-10, **options)
        return model.solver.regularizer, rom.predict(x[0], t, rtol=1e-8, atol=1e-10).T

    found = js.rom.search(x, t, js.rom.pod(x, 3), "cAH", gammas, horizon=1)
    gamma, states = theirs(gridsearch_only=True)
    assert gammas[0] < gamma == found.gamma < gammas[-1]
    np.testing.assert_allclose(found.model.simulate(x[0], t).states, states, atol=1e-5)
    refined, _ = theirs()
    assert gammas[found.index - 1] < refined < gammas[found.index + 1] and refined not in gammas
