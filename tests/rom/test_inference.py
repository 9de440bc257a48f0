import jax
import numpy as np
import opinf
import pytest
from systems import heated_rod

import jsindy as js

T = np.linspace(0, 4, 801)


def force(t):
    return 1 + np.sin(5 * t) * np.cos(1.3 * t)


X, U = heated_rod(force, T, 60), force(T)


def test_pod_matches_opinf():
    for x in (X, X[::20]):
        ours, theirs = (
            js.rom.pod(x, energy=0.99999),
            opinf.basis.PODBasis(cumulative_energy=0.99999).fit(x.T),
        )
        assert ours.rank == theirs.reduced_state_dimension
        np.testing.assert_allclose(
            ours.decompress(ours.compress(x)), theirs.project(x.T).T, atol=1e-10
        )
        np.testing.assert_allclose(ours.energy, theirs.cumulative_energy)


def test_centring_and_scaling_make_pod_ignore_offsets_and_units():
    units = np.geomspace(1e-3, 1e3, 60)
    plain, moved = (
        js.rom.pod([x[:400], x[400:]], 4, centre=True, scale=True) for x in (X, X * units + 5)
    )
    np.testing.assert_allclose(
        np.abs(plain.compress(X)), np.abs(moved.compress(X * units + 5)), atol=1e-8
    )


def test_a_basis_compiles_nothing_for_new_names(compilations):
    def round_trip(names):
        table = dict(zip(names, X[:, [10, 30]].T, strict=True))
        basis = js.rom.pod(table, 2)
        assert basis.names == tuple(names)
        return basis.decompress(basis.compress(dict(reversed(table.items()))))

    round_trip("ab")
    compilations.clear()
    np.testing.assert_allclose(round_trip("pq"), X[:, [10, 30]], atol=1e-10)
    assert compilations == []


@pytest.mark.parametrize("discrete", [False, True])
def test_operators_and_predictions_match_opinf(discrete):
    basis = js.rom.pod(X, 3)
    q, solver = np.asarray(basis.compress(X)).T, opinf.lstsq.L2Solver(0.01)
    if discrete:
        peer = opinf.models.DiscreteModel("cAHGBN", solver).fit(q, inputs=U)
        expected = peer.predict(q[:, 0], len(T), U)
    else:
        peer = opinf.models.ContinuousModel("cAHGBN", solver).fit(
            q, np.gradient(q, T, axis=1, edge_order=2), U
        )
        expected = peer.predict(q[:, 0], T, force, rtol=1e-9, atol=1e-11)
    data = {"u": U} if discrete else {"u": U, "derivative": js.derivatives.FiniteDifference(2)}
    rom = js.rom.fit(X, None if discrete else T, basis, "cAHGBN", js.Tikhonov(0.01), **data)
    for letter, operator in zip("cAHGBN", peer.operators, strict=True):
        np.testing.assert_allclose(rom.operators[letter], operator.entries, atol=1e-7)
    run = rom.simulate(X[0], len(T) if discrete else T, u=U)
    np.testing.assert_allclose(run.states, basis.decompress(expected.T), atol=1e-3)


@pytest.mark.slow
def test_the_search_discards_unstable_candidates(dtype):
    x = X[::10] + 1e-3 * np.random.default_rng(0).standard_normal(X[::10].shape)
    found = js.rom.search(
        x, T[::10], js.rom.pod(x, 8), "AHB", np.geomspace(1e-7, 100, 19), u=U[::10]
    )
    assert np.isinf(found.errors[0]) and 0 < found.index < 18
    assert np.linalg.norm(found.model.simulate(X[0], T, u=U).states - X) < 0.03 * np.linalg.norm(X)


@pytest.mark.slow
def test_an_ensemble_of_reduced_models_predicts_in_the_full_space():
    basis = js.rom.pod(X, 4)
    models = js.ensemble(
        js.rom.problem(X, T, basis, "AHB", u=U), js.Tikhonov(0.1), size=5, key=jax.random.key(0)
    )
    states = js.rom.ReducedModel(basis, models).simulate(X[0], T, u=U).states
    assert states.shape == (5, *X.shape) and np.abs(states - X).max() < 0.05


def eigenvalue_error(x, t, **options):
    rom = js.rom.fit(x, t, js.rom.pod(x, 2), "A", **options)
    return np.abs(np.sort(np.linalg.eigvals(rom.operators["A"])) / [-7, -2] - 1).max()


def two_modes(count):
    t, shapes = np.linspace(0, 1, count), np.random.default_rng(0).standard_normal((2, 30))
    return np.exp(np.outer(t, [-2, -7])) @ shapes, t


def test_smooth_snapshots_get_high_order_differences(dtype):
    x, t = two_modes(40)
    assert eigenvalue_error(x, t) < 1e-4
    basis = js.rom.pod(x, 2)
    rates = jax.jit(lambda x: js.rom.problem(x, t, basis, "A").targets)(x)
    np.testing.assert_allclose(rates, js.rom.problem(x, t, basis, "A").targets, atol=1e-2)


@pytest.mark.parametrize(("count", "noise"), [(200, 0.01), (5, 0)])
def test_noisy_or_few_snapshots_keep_second_order_differences(count, noise):
    x, t = two_modes(count)
    x += noise * np.random.default_rng(1).standard_normal(x.shape)
    basis = js.rom.pod(x, 2)
    expected = np.gradient(basis.compress(x), t, axis=0, edge_order=2)
    np.testing.assert_allclose(js.rom.problem(x, t, basis, "A").targets, expected, atol=1e-9)
