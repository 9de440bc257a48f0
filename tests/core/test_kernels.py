"""Names stay outside `jit`, and still reach whatever of the user's reads them."""

import fields
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from systems import noisy, oscillator

import jsindy as js

KEY = jax.random.key(0)
CLEAN, T = oscillator(np.linspace(0, 12, 300))
X = noisy(CLEAN, 0.01)
LIBRARY = js.library.polynomial(1) + js.library.fourier() + js.library.each({"tanh": jnp.tanh})


def ode(names):
    return js.ode(X, T, LIBRARY, names=names)


def forecast(names):
    models = js.ensemble(ode(names), js.STLSQ(0.15), size=5, key=KEY)
    js.forecast(models, X[0], T), models.predict(X), str(models)
    return js.aggregate(models)


def field(names):
    s, t = np.linspace(0, 2 * np.pi, 32, endpoint=False), np.linspace(0, 1, 30)
    u = sum(np.exp(-0.1 * k**2 * t[:, None]) * np.sin(k * s + k) for k in (1, 2, 3))
    space, library = {names[1]: s}, js.library.pde(1, 2)
    model = js.discover_pde(fields.with_noise(u, 0.01, 0), t, space, library, names=names[:1])
    js.simulate_pde(model, u[0], t, space)
    return model


WORK = {
    "discover": lambda names: js.discover(X, T, names=names),
    "select": lambda names: js.select(ode(names), js.STLSQ, threshold=[0.1, 0.15]).model,
    "forecast": forecast,
    "field": field,
}


@pytest.mark.parametrize(
    "work", [pytest.param(work, marks=[pytest.mark.slow] * (work != "forecast")) for work in WORK]
)
def test_new_names_compile_nothing(work, compilations):
    first = WORK[work](["a", "b"])
    compilations.clear()
    second = WORK[work](["p", "q"])
    assert compilations == [] and (first.names[0], second.names[0]) == ("a", "p")
    assert "p" in second.terms
    np.testing.assert_array_equal(first.coefficients, second.coefficients)


def test_a_custom_term_follows_the_name_that_it_reads():
    library = {"a": lambda s: s.a}
    for column, names in enumerate(["ab", "ba"]):
        np.testing.assert_array_equal(
            js.ode(X, T, library, names=list(names)).features[:, 0], X[:, column]
        )


def test_derivatives_of_different_order_do_not_share_a_kernel():
    s, t = np.linspace(0, 1, 30), np.linspace(0, 1, 20)
    u = np.exp(2 * s - t[:, None])
    for order in 1, 2:
        library = js.library.pde(0, order).on("u", "u_" + "x" * order)
        model = js.fit(js.weak_pde(u, t, {"x": s}, library), js.STLSQ(0.01))
        np.testing.assert_allclose(model.coefficients[0, -1], -(0.5**order), rtol=1e-3)


class WithoutB(js.Resampler):
    def draw(self, key, problem):
        return None, jnp.array(["b" not in term for term in problem.terms])


def test_a_resampler_of_the_users_own_sees_the_names():
    problem = js.ode(X, T, js.library.polynomial(1), names=["a", "b"])
    models = js.ensemble(problem, js.LeastSquares(), size=2, key=KEY, resampler=WithoutB())
    assert models.offered[0, 0].tolist() == [True, True, False]


def test_a_pde_does_not_take_the_terms_of_an_ode_that_look_the_same():
    js.ode(X, T, js.library.polynomial(1))
    s = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    u = np.stack([CLEAN[:, :1] * np.cos(s), CLEAN[:, 1:] * np.cos(s)], axis=-1)
    model = js.fit(js.pde(u, T, {"x": s}, js.library.pde(1, 0)), js.STLSQ(0.1))
    np.testing.assert_allclose(js.simulate_pde(model, u[0], T, {"x": s}).states, u, atol=1e-3)
