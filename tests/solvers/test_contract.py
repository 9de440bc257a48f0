import jax.numpy as jnp
import pytest
from jax import lax

import jsindy as js

SOLVERS = {
    "stlsq": js.STLSQ(0.1),
    "stlsq-ridge-relative": js.STLSQ(0.05, 1e-3, unbias=False, relative=True),
    "sr3": js.SR3(0.1),
    "sr3-l1-biased": js.SR3(0.1, "l1", unbias=False),
    "best-subset": js.BestSubset(),
    "least-squares": js.LeastSquares(),
    "tikhonov": js.Tikhonov(0.5),
    "tikhonov-each": js.Tikhonov([[1, 2, 3, 2, 1]] * 2, per_equation=True, guess=1.0),
    "tsvd": js.TSVD(-1),
    "tls": js.TLS(),
    "nnls": js.NNLS(),
    "lasso": js.Lasso(0.05),
    "elastic-net": js.ElasticNet(0.1, unbias=True),
    "ssr": js.SSR(),
    "frols": js.FROLS([2, 2]),
    "trimmed": js.Trimmed(js.SR3(0.1), 0.1),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name != "stlsq")) for name in SOLVERS]
)
def test_solver_keeps_the_contract(name, dtype):
    js.check_solver(SOLVERS[name])


class IgnoresTheMask(js.Solver):
    def solve(self, reduced):
        return js.solvers.Solution(jnp.linalg.lstsq(reduced.features, reduced.targets)[0].T)


class WrongGradient(js.Solver):
    def solve(self, reduced):
        found = js.solvers.refit(reduced).coefficients
        return js.solvers.Solution(2 * found - lax.stop_gradient(found))


class RoughProduct(js.Solver):
    def solve(self, reduced):
        def rough(_, found):
            return jnp.matmul(found, jnp.eye(5), precision="bfloat16")

        found = js.solvers.refit(reduced).coefficients
        return js.solvers.Solution(lax.fori_loop(0, 2, rough, found))


class NotOnTpu(js.Solver):
    def solve(self, reduced):
        largest = abs(jnp.linalg.eigvals(reduced.features[:5])).max()
        return js.solvers.refit(reduced.with_ridge(1e-6 * largest))


@pytest.mark.parametrize(
    ("solver", "promise"),
    [(IgnoresTheMask, "allowed"), (WrongGradient, "gradients"), (RoughProduct, "precision")],
)
def test_a_broken_solver_is_caught(solver, promise):
    with pytest.raises(AssertionError, match=promise):
        js.check_solver(solver())


def test_a_solver_that_cannot_be_lowered_is_caught():
    with pytest.raises(NotImplementedError, match="tpu"):
        js.check_solver(NotOnTpu())
