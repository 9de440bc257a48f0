"""A gradient that would pass through the host is refused, never zero."""

import jax
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import jsindy as js

T = np.linspace(0, 2, 120)
X = np.exp(-1.5 * T)
LINEAR = js.library.identity()


def weak_rate(x, t):
    return js.fit(js.weak(x, t, LINEAR, cell=4), js.LeastSquares()).coefficients[0, 0]


@pytest.mark.parametrize("transform", [jax.grad, jax.jacfwd, lambda f: jax.grad(jax.jit(f))])
def test_gradients_in_the_times_of_the_weak_form_are_refused(transform):
    for function in lambda t: weak_rate(X, t), lambda t: js.noise_level(X, t)[0]:
        with pytest.raises(TypeError, match="no gradient in the times"):
            transform(function)(T)


@pytest.mark.slow
def test_differences_have_a_gradient_in_the_step():
    def rate(step):
        return js.fit(js.ode(X, step, LINEAR), js.LeastSquares()).coefficients[0, 0]

    np.testing.assert_allclose(jax.grad(rate)(T[1]), 1.5 / T[1], rtol=1e-3)


@pytest.mark.slow
def test_gradients_in_the_samples_pass_traced_times():
    # The samples to the power k decay k times as fast.
    slope = jax.grad(jax.jit(lambda k, t: weak_rate(X**k, t)))(1.0, T)
    np.testing.assert_allclose(slope, -1.5, rtol=1e-3)


def test_a_solver_on_the_host_refuses_gradients():
    def rate(k):
        return js.fit(js.ode(X**k, T, LINEAR), js.Regressor(LinearRegression())).coefficients[0, 0]

    with pytest.raises(ValueError, match="JVP"):
        jax.grad(rate)(1.0)
