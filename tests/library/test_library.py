import jax
import numpy as np
import pysindy as ps
import pytest

import jsindy as js
from jsindy.library import chebyshev, custom, each, fourier, identity, polynomial

X = np.random.default_rng(0).uniform(-1, 1, (20, 3))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (polynomial(4), ps.PolynomialLibrary(4)),
        (polynomial(2, constant=False), ps.PolynomialLibrary(2, include_bias=False)),
        (polynomial(3, interactions=False), ps.PolynomialLibrary(3, include_interaction=False)),
        (polynomial(3, powers=False), ps.PolynomialLibrary(3, interaction_only=True)),
        (fourier(2), ps.FourierLibrary(2)),
        (identity(), ps.IdentityLibrary()),
        (identity() + fourier(), ps.IdentityLibrary() + ps.FourierLibrary()),
        (identity() * fourier(), ps.IdentityLibrary() * ps.FourierLibrary()),
    ],
)
def test_values_and_names_match_pysindy(ours, theirs):
    np.testing.assert_allclose(ours(X), theirs.fit_transform(X), atol=1e-14)
    assert list(ours.bind(["x0", "x1", "x2"]).names) == theirs.get_feature_names()


def test_join_and_product_hold_each_term_once():
    names = ("x", "y")
    quadratic = polynomial(2).bind(names).names
    assert (polynomial(1) + polynomial(2)).bind(names).names == quadratic
    assert (polynomial(1) * polynomial(1)).bind(names).names == quadratic
    assert (polynomial(2) + {"x y": lambda s: s.x * s.y}).bind(names).names == quadratic


def test_custom_terms_read_variables_by_name_or_place():
    library = custom(
        {"a": lambda s: s.x * s["θ (rad)"], "x - 1": lambda s: s[0] - 1, "1": lambda s: 1}
    )
    np.testing.assert_allclose(
        jax.jit(lambda x: library(x, ["x", "θ (rad)"]))(X[0, :2]),
        [X[0, 0] * X[0, 1], X[0, 0] - 1, 1],
    )
    assert (library * identity().on("x")).bind(["x", "θ (rad)"]).names[1] == "x (x - 1)"


def test_chebyshev_matches_numpy():
    np.testing.assert_allclose(
        chebyshev(5)(X[:, :1]), np.polynomial.chebyshev.chebvander(X[:, 0], 5), atol=1e-14
    )
    assert chebyshev(2).bind("xy").names[3:5] == ("T2(x)", "T1(x) T1(y)")


def test_a_function_of_each_pair_on_some_variables():
    library = each({"gap": lambda a, b: a - b}, arity=2) + polynomial(2).on("x2")
    assert library.bind(["x0", "x1", "x2"]).names == (
        "gap(x0, x1)",
        "gap(x0, x2)",
        "gap(x1, x2)",
        "1",
        "x2",
        "x2^2",
    )
    np.testing.assert_allclose(library(X)[:, [1, 5]].T, [X[:, 0] - X[:, 2], X[:, 2] ** 2])


@pytest.mark.parametrize(
    ("library", "names", "message"),
    [
        ({"w": lambda s: s.w}, "xyz", r"'w'.*\('x', 'y', 'z'\)"),
        ({"sin": lambda s: np.sin(s.x)}, "xyz", "jax.numpy"),
        (polynomial(2).on("w"), "xyz", "'w'"),
        (polynomial(2), "xxz", "name of its own"),
        (polynomial(2), ["x", "y", "x y"], "Two terms are named 'x y'"),
        (2, "xyz", "Expected a library"),
    ],
)
def test_mistakes_are_named(library, names, message):
    with pytest.raises((ValueError, TypeError), match=message):
        js.ode(X, 0.1, library, names=list(names))


def test_predictions_and_slopes_pass_over_what_is_undefined():
    library = polynomial(2) + each({"sqrt": jax.numpy.sqrt})
    model = js.Model.from_equations({"x": {"x y": 2.0}, "y": {"sqrt(x)": 4.0, "y": 3.0}}, library)
    np.testing.assert_allclose(model.predict([[4.0, -1.0]]), [[-8, 5]])
    for x, root_slope in ((4.0, 1), (0.0, 0)):
        slopes = model.system.terms.slopes(model.coefficients, jax.numpy.array([x, -1.0]), 2)
        np.testing.assert_allclose(slopes, [[-2, 2 * x], [root_slope, 3]])
