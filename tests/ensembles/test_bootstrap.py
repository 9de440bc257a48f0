import jax
import jax.numpy as jnp
import numpy as np
import pysindy as ps
import pytest
from scipy import stats
from systems import LORENZ, lorenz, noisy

import jsindy as js
from jsindy._numerics import draws, reweighting

CLEAN, T = lorenz()
X = noisy(CLEAN, 0.01)
KEY = jax.random.key(1)
EDGES = [0, 700, 1500, 2000, 3100, 4000, 5000]
RUNS = np.split(X, EDGES[1:-1])


def drawn(resampler, problem, size):
    return jax.vmap(lambda key: resampler.draw(key, problem))(jax.random.split(KEY, size))


def assert_members_match_pysindy(problem, resampler, size=5):
    models = js.ensemble(problem, js.STLSQ(0.1), size=size, key=KEY, resampler=resampler)
    counts, offered = drawn(resampler, problem, size)
    features, targets = np.asarray(problem.features), np.asarray(problem.targets)
    for i, found in enumerate(np.asarray(models.coefficients)):
        rows = np.repeat(np.arange(len(features)), 1 if counts is None else counts[i])
        terms = np.ones(features.shape[1], bool) if offered is None else np.asarray(offered[i])
        expected = ps.STLSQ(0.1, 0).fit(features[rows][:, terms], targets[rows]).coef_
        np.testing.assert_allclose(found[:, terms], expected, rtol=0, atol=1e-8)
        assert not found[:, ~terms].any()


@pytest.mark.parametrize(
    "resampler",
    [
        js.Rows(),
        js.Rows(300),
        js.Rows(replace=False),
        js.Blocks(64),
        js.Runs(),
        js.DropTerms(2),
        js.DropTerms(1, js.Rows()),
    ],
    ids=str,
)
def test_a_member_is_a_plain_fit_on_its_rows(resampler):
    assert_members_match_pysindy(js.ode(RUNS, 0.002), resampler)


@pytest.mark.slow
def test_members_of_long_and_of_short_records(monkeypatch):
    assert_members_match_pysindy(
        js.ode(X[::100], 0.2, x_dot=np.gradient(X, T, axis=0)[::100]), js.Rows()
    )
    monkeypatch.setattr(reweighting, "_MOST_PAIR_ENTRIES", 2**18)
    assert_members_match_pysindy(js.ode(X[:4321], 0.002), js.Rows())


@pytest.mark.slow
def test_a_member_that_misses_the_only_row_of_a_term(dtype):
    x = np.column_stack([np.linspace(1, 2, 100), np.arange(100) == 7])
    problem = js.ode(x, 1.0, js.library.identity(), x_dot=x @ [[2, 1], [5, 3]])
    models = js.ensemble(problem, js.STLSQ(0.1), size=30, key=KEY)
    saw = np.asarray(drawn(js.Rows(), problem, 30)[0][:, 7] > 0)
    assert 0 < saw.sum() < 30
    np.testing.assert_allclose(models.coefficients[:, 0], np.c_[np.full(30, 2), 5 * saw], atol=1e-4)
    assert (np.asarray(models.status) == np.where(saw, js.Status.OK, js.Status.NOT_UNIQUE)).all()


def test_counts_are_what_was_asked_for():
    problem = js.ode(RUNS, 0.002)
    assert (drawn(js.Rows(300), problem, 20)[0].sum(axis=1) == 300).all()
    subset = drawn(js.Rows(replace=False), problem, 20)[0]
    assert (subset.sum(axis=1) == 3000).all() and subset.max() == 1
    assert (drawn(js.DropTerms(3), problem, 20)[1].sum(axis=1) == 7).all()
    by_run = np.split(np.asarray(drawn(js.Runs(), problem, 20)[0]), EDGES[1:-1], axis=1)
    assert all((np.ptp(run, axis=1) == 0).all() for run in by_run)
    assert (sum(run[:, 0] for run in by_run) == 6).all()


def test_counts_are_independent_poisson():
    counts = np.asarray(
        jax.vmap(lambda key: draws.poisson_counts(key, 1000))(jax.random.split(KEY, 1000))
    )
    expected = np.r_[stats.poisson.pmf(range(6), 1), stats.poisson.sf(5, 1)] * counts.size
    assert stats.chisquare(np.bincount(np.minimum(counts, 6).ravel()), expected).pvalue > 1e-3
    # Marchenko and Pastur: independent entries keep the largest singular value near 2√n.
    assert np.linalg.norm(counts - 1, 2) < 2.03 * np.sqrt(1000)


@pytest.mark.slow
def test_members_do_not_depend_on_chunks_or_precision():
    def members(**options):
        return js.ensemble(js.ode(X, T), js.STLSQ(0.1), size=23, key=KEY, **options).coefficients

    whole = members()
    np.testing.assert_allclose(members(chunk=5), whole, atol=1e-10)
    with jax.enable_x64(False):
        np.testing.assert_allclose(members(), np.asarray(whole), atol=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("degree", "share"), [(2, 0.99), (3, 0.99), (5, 0.9)])
def test_float32_finds_float64s_terms(degree, share):
    def members():
        models = js.ensemble(js.ode(X, T, js.library.polynomial(degree)), js.STLSQ(0.1), key=KEY)
        assert models.ok.all()
        return np.asarray(models.support)

    double = members()
    with jax.enable_x64(False):
        assert (members() == double).all(axis=(1, 2)).mean() >= share


@pytest.mark.slow
def test_ensembles_nest_in_sweeps():
    problem = js.ode(X[:1000], 0.002)

    def one(threshold, key):
        return js.ensemble(problem, js.STLSQ(threshold), size=6, key=key, chunk=4)

    keys = jax.random.split(KEY)
    nested = jax.jit(jax.vmap(one))(jnp.array([0.05, 0.5]), keys)
    np.testing.assert_allclose(nested[1].coefficients, one(0.5, keys[1]).coefficients, atol=1e-9)
    np.testing.assert_allclose(
        js.aggregate(nested)[1].coefficients, js.aggregate(nested[1]).coefficients
    )


def test_statistics_match_numpy_and_skip_failed_and_unoffered_members():
    models = js.ensemble(
        js.ode(X, T), js.STLSQ(0.1), size=200, key=KEY, resampler=js.DropTerms(1, js.Rows())
    )
    models = models.replace(
        coefficients=models.coefficients.at[:9].set(jnp.nan),
        status=models.status.at[:9].set(js.Status.NOT_FINITE.value),
    )
    values = np.where(models.offered, models.coefficients, np.nan)
    share = (np.abs(values) > 0).sum(axis=0) / np.isfinite(values).sum(axis=0)
    np.testing.assert_allclose(js.inclusion(models), share)
    assert js.inclusion(models)[2, 5] == 1
    np.testing.assert_allclose(js.aggregate(models).coefficients, np.nanmedian(values, axis=0))
    np.testing.assert_allclose(js.std(models), np.nanstd(values, axis=0))
    np.testing.assert_allclose(
        js.intervals(models, 0.8), np.nanpercentile(values, [10, 90], axis=0)
    )
    cut = js.aggregate(models, "mean", min_inclusion=0.6)
    np.testing.assert_allclose(cut.coefficients, np.nanmean(values, axis=0) * (share >= 0.6))
    assert "191 members (9 failed)" in str(models)


def test_cut_by_inclusion_then_refit():
    problem = js.ode(X, T)
    models = js.ensemble(problem, js.STLSQ(0.1), key=KEY)
    model = js.refit(problem, models, 0.93)
    for row, terms, target in zip(model.coefficients, LORENZ != 0, problem.targets.T, strict=True):
        assert (np.asarray(row != 0) == terms).all()
        np.testing.assert_allclose(
            row[terms], np.linalg.lstsq(problem.features[:, terms], target)[0]
        )


def test_an_ensemble_with_no_usable_member_raises():
    with pytest.raises(js.FitError, match="log"):
        js.ensemble(js.ode(X, T, {"log": lambda s: jnp.log(s.x0)}), js.STLSQ(0.1), size=3, key=KEY)


@pytest.mark.parametrize("size", [1, 2, 7, 8, 64])
def test_weighted_medians_match_numpy(size):
    rng = np.random.default_rng(size)
    values, weights = rng.standard_normal((size, 3, 10)).round(1), rng.integers(1, 4, size)
    models = js.Model(jnp.asarray(values), jnp.zeros(size, jnp.int32), js.ode(X, T).system)
    np.testing.assert_allclose(
        js.aggregate(models, weights=weights).coefficients,
        np.median(np.repeat(values, weights, axis=0), axis=0),
    )
