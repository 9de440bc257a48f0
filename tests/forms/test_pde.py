import fields
import jax
import jax.numpy as jnp
import numpy as np
import pysindy as ps
import pytest
from checks import assert_recovers, kept
from public import need

import jsindy as js

X, T = np.linspace(0, 2 * np.pi, 64, endpoint=False), np.linspace(0, 1, 60)
WAVES = [(1, 1.0), (2, 0.7), (3, 0.4)]


def drift(t=T, x=X):
    """u_t = −2u_x + 0.1u_xx."""
    t = t[:, None]
    return sum(size * np.exp(-0.1 * k**2 * t) * np.sin(k * (x - 2 * t) + k) for k, size in WAVES)


def assert_finds(model, name, tolerance):
    assert_recovers(model, fields.table(model, fields.TRUTH[name]), tolerance)


def test_strong_rows_match_pysindy():
    second = js.derivatives.FiniteDifference()
    problem = js.pde(
        drift(),
        T,
        {"x": X},
        js.library.pde(2, 3),
        derivative=second,
        time_derivative=second,
        periodic=True,
    )
    assert problem.terms[:5] == ("1", "u", "u^2", "u_x", "u u_x")
    peer = ps.PDELibrary(
        ps.PolynomialLibrary(2, include_bias=False),
        3,
        X,
        include_bias=True,
        diff_kwargs={"periodic": True},
    )
    theirs = (
        np.asarray(peer.fit_transform([drift().T[..., None]])[0]).swapaxes(0, 1).reshape(-1, 12)
    )
    np.testing.assert_allclose(
        np.sort(problem.features, axis=1), np.sort(theirs, axis=1), atol=1e-9
    )


def test_spectral_rows_on_a_subsample(dtype):
    problem = js.pde(
        drift(),
        T,
        {"x": X},
        js.library.pde(),
        derivative=js.derivatives.Spectral(),
        samples=500,
        key=jax.random.key(0),
    )
    model = js.fit(problem, js.STLSQ(0.01))
    assert str(model) == "u_t = -2.000 u_x + 0.1000 u_xx" and model.rows == 500


def test_weak_rows_on_an_uneven_grid_with_a_product_and_a_coordinate():
    # The Barenblatt profile of u_t = (u u_x)_x, inside its support, plus a drift that grows with x.
    x = np.sort(np.random.default_rng(0).uniform(-1, 1, 80))
    t = 1 + T[:, None] ** 1.3
    u = t ** (-1 / 3) - x**2 / (6 * t)
    library = {"u u_xx": lambda s: s.u * s.u_xx, "x u_x / t": lambda s: s.x * s.u_x / s.t}
    model = js.fit(js.weak_pde(u, t[:, 0], {"x": x}, library), js.LeastSquares())
    np.testing.assert_allclose(model.coefficients[0], [1, -1 / 3], rtol=1e-4)


@pytest.mark.slow
def test_a_wave_is_second_order_in_time_and_simulates():
    t = np.linspace(0, 3, 150)
    u = sum(size * np.cos(2 * k * t[:, None]) * np.sin(k * X + k) for k, size in WAVES)
    model = js.discover_pde(fields.with_noise(u, 0.05, 0), t, {"x": X}, js.library.pde(), order=2)
    assert kept(model) == [["u_xx"]] and str(model).startswith("u_tt = ")
    run = js.simulate_pde(model, np.stack([u[0], 0 * u[0]], axis=-1), t, {"x": X})
    np.testing.assert_allclose(run.states[..., 0], u, atol=0.02)


@pytest.mark.slow
def test_three_dimensions_with_a_mixed_derivative():
    rng, grid = np.random.default_rng(0), np.linspace(0, 3, 20)
    t, x, y, z = np.meshgrid(T[::3], grid, grid, grid, indexing="ij", sparse=True)
    u = sum(
        np.exp(-(0.2 * a * b + 0.3 * c**2) * t) * np.sin(a * x + b * y + c * z + a)
        for a, b, c in rng.uniform(-2, 2, (14, 3))
    )
    model = js.discover_pde(
        fields.with_noise(u, 0.01, 0), T[::3], dict.fromkeys("xyz", grid), js.library.pde(1, 2)
    )
    assert kept(model) == [["u_xy", "u_zz"]]
    np.testing.assert_allclose(model.coefficients[model.support], [0.2, 0.3], rtol=0.02)


@pytest.mark.slow
def test_a_complex_field_is_found_and_simulated(float32):
    u, t, space = fields.schrodinger()
    model = js.discover_pde(fields.with_noise(u, 0.05, 0), t, space)
    assert_finds(model, "schrodinger", 0.01)
    np.testing.assert_allclose(
        js.simulate_pde(model, u[0], t[:40], space).states, u[:40], atol=0.05
    )


@pytest.mark.slow
def test_two_fields_in_two_dimensions():
    u, t, space = fields.spiral(48, 50)
    library = js.library.pde(3, 0) + js.library.pde(0, 2)
    assert_finds(js.discover_pde(fields.with_noise(u, 0.05, 0), t, space, library), "spiral", 0.01)


@pytest.mark.slow
def test_kuramoto_sivashinsky_at_full_noise_in_any_units_and_its_stiff_run(float32):
    need("kuramoto_sivishinky.mat")
    u, t, space = js.datasets.field("ks")
    rough = fields.with_noise(u, 1, 0)
    assert_finds(js.discover_pde(rough, t, space), "ks", 0.05)
    assert kept(js.discover_pde(1e3 * rough, t * 1e-3, {"x": space["x"] * 1e-2})) == [
        ["u u_x", "u_xx", "u_xxxx"]
    ]
    run = js.simulate_pde(js.discover_pde(u, t, space), u[0], t[:60], space)
    np.testing.assert_allclose(run.states, u[:60], atol=0.02)


@pytest.mark.slow
def test_ensembles_of_pdes_simulate_and_a_blow_up_stops():
    problem = js.weak_pde(fields.with_noise(drift(), 0.05, 0), T, {"x": X}, js.library.pde())
    models = js.ensemble(problem, size=8, key=jax.random.key(0))
    models = models.replace(coefficients=models.coefficients.at[0, 0, 2].set(50.0))
    run = js.simulate_pde(models, drift()[0], T, {"x": X})
    assert run.ok.tolist() == [False] + [True] * 7 and jnp.isnan(run.states[0, -1]).all()
    assert np.abs(run.states[1:] - drift()).max() < 0.05


@pytest.mark.parametrize(
    ("u", "x", "message"),
    [
        (drift().T, X, r"\(64, 60\).*\(60, 64\).*Transpose"),
        (drift(), np.r_[X[:9], X[8], X[10:]], "Row 9 of x repeats"),
        (np.where(X[3] == X, np.nan, drift()), X, r"nan at \(0, 3\)"),
        (drift()[:, :8], X[:8], "8 points"),
    ],
)
def test_mistakes_are_named(u, x, message):
    with pytest.raises(ValueError, match=message):
        js.discover_pde(u, T, space={"x": x})


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["plain", "jit"])
def test_the_default_fit_of_a_noisy_field(wrap, float32):
    fit = wrap(lambda u: js.fit(js.pde(u, T, {"x": X}, js.library.pde(2, 3))))
    model = fit(fields.with_noise(drift(), 0.1, 0))
    assert_recovers(model, fields.table(model, {"u": {"u_x": -2, "u_xx": 0.1}}), 0.01)
