import jax
import numpy as np
import pytest
from checks import assert_recovers, kept
from scipy.optimize import lsq_linear
from systems import LORENZ, integrate, lorenz, noisy

import jsindy as js

CLEAN, T = lorenz()
PROBLEM = js.ode(noisy(CLEAN, 0.01), T, names=list("xyz"))
A, B = np.asarray(PROBLEM.features), np.asarray(PROBLEM.targets)
KNOWN = {
    "fix": {"y": {"x": 28}},
    "keep": {"z": ["x^2"]},
    "forbid": ["1"],
    "signs": {"z": {"y": 1, "x": 1}},
    "equalities": [({"x": {"x": 1, "y": 1}}, 0), ({"y": {"x z": 1}, "z": {"x y": 2}}, 1)],
}


def assert_obeys(model, tolerance):
    c = model.coefficient
    assert model.ok.all() and (c("y", "x") == 28).all() and not model.support[..., 0].any()
    assert (c("z", "x^2") != 0).all() and (c("z", "y") >= 0).all() and (c("z", "x") >= 0).all()
    np.testing.assert_allclose(c("x", "x") + c("x", "y"), 0, atol=10 * tolerance)
    np.testing.assert_allclose(c("y", "x z") + 2 * c("z", "x y"), 1, atol=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize(
    "solver",
    [
        js.STLSQ(0.1),
        js.STLSQ(0.01, relative=True),
        js.SR3(0.1, unbias=False),
        js.Lasso(0.1),
        js.Tikhonov(1.0),
        js.TSVD(0),
        js.SSR(3),
        None,
    ],
    ids=lambda solver: type(solver).__name__,
)
def test_every_member_and_the_aggregate_obey(solver):
    problem = js.constrain(PROBLEM, **KNOWN)
    models = js.ensemble(problem, solver, size=20, key=jax.random.key(0))
    assert_obeys(models, 1e-13)
    assert_obeys(js.aggregate(models), 1e-13)


def test_library_ensembles_obey_in_float32(float32):
    problem = js.constrain(js.ode(noisy(CLEAN, 0.01), T, names=list("xyz")), **KNOWN)
    models = js.ensemble(
        problem, js.STLSQ(0.1), size=40, key=jax.random.key(0), resampler=js.DropTerms(1, js.Rows())
    )
    assert_obeys(models, 1e-6)
    assert_obeys(js.aggregate(models, "mean"), 1e-6)


def test_equalities_give_the_solution_of_lagranges_system():
    model = js.fit(js.constrain(PROBLEM, equalities=KNOWN["equalities"]), js.LeastSquares())
    rules = np.zeros((2, 30))
    rules[[0, 0, 1, 1], [1, 2, 16, 25]] = [1, 1, 1, 2]
    system = np.block([[np.kron(np.eye(3), A.T @ A), rules.T], [rules, np.zeros((2, 2))]])
    expected = np.linalg.solve(system, np.r_[(A.T @ B).T.ravel(), 0, 1])[:30]
    np.testing.assert_allclose(model.coefficients.ravel(), expected, atol=1e-7)


def test_signs_match_scipys_bounded_least_squares():
    model = js.fit(js.constrain(PROBLEM, signs={"y": {"y": 1, "z": -1, "x": 1}}), js.LeastSquares())
    low, high = np.full(10, -np.inf), np.full(10, np.inf)
    low[[1, 2]], high[3] = 0, 0
    np.testing.assert_allclose(
        model.coefficients[1], lsq_linear(A, B[:, 1], (low, high), "bvls").x, atol=1e-8
    )


def test_an_equality_keeps_a_term_that_is_below_the_threshold():
    model = js.fit(
        js.constrain(PROBLEM, equalities=[({"x": {"z": 1}}, 0.05)], allow={"x": ["x", "y", "z"]}),
        js.STLSQ(0.5),
    )
    assert kept(model)[0] == ["x", "y", "z"]
    np.testing.assert_allclose(model.coefficient("x", "z"), 0.05)


@pytest.mark.slow
def test_a_conserved_sum():
    t = np.linspace(0, 20, 500)
    field = lambda _, s: [-1.5 * s[0] * s[1], 1.5 * s[0] * s[1] - 0.5 * s[1], 0.5 * s[1]]  # noqa: E731
    runs = [
        noisy(integrate(field, start, t), 0.02)
        for start in ([0.9, 0.01, 0], [2, 0.1, 0.3], [0.5, 0.5, 1])
    ]
    model = js.fit(js.constrain(js.weak(runs, t, names=list("SIR")), conserve=list("SIR")))
    assert kept(model) == [["S I"], ["I", "S I"], ["I"]]
    np.testing.assert_allclose(model.coefficients.sum(axis=0), 0, atol=1e-14)


@pytest.mark.slow
def test_a_fixed_value_under_whitening():
    model = js.fit(js.constrain(js.weak(noisy(CLEAN, 0.1), T), fix={"x1": {"x0": 28}}))
    assert_recovers(model, LORENZ, 0.01)
    assert model.coefficient("x1", "x0") == 28


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="no term 'xz'"):
        js.constrain(PROBLEM, keep={"y": ["xz"]})
    with pytest.raises(ValueError, match="x in y' contradict"):
        js.constrain(PROBLEM, forbid=["x"], fix={"y": {"x": 28}})
    with pytest.raises(js.FitError, match="contradict"):
        js.fit(
            js.constrain(PROBLEM, forbid=["z"], equalities=[({"x": {"z": 1}}, 1)]), js.STLSQ(0.1)
        )
