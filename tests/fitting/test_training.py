import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from checks import assert_recovers
from sklearn.linear_model import ElasticNet
from systems import LORENZ, lorenz, noisy

import jsindy as js

KEY = jax.random.key(0)
X, T = lorenz()


def test_training_finds_lorenz_with_and_without_the_refit(dtype):
    for refit in (True, False):
        result = js.train(js.ode(X, T), key=KEY, threshold=0.1, refit=refit)
        assert_recovers(result.model, LORENZ, 1e-3)
    assert result.terms[0] == 30 and result.terms[-1] == 7
    assert result.validation_loss[-1] < 1e-6 < result.validation_loss[0]


def test_the_penalties_are_the_elastic_nets():
    rng = np.random.default_rng(0)
    a = rng.standard_normal((400, 6)) * [1, 2, 3, 1, 2, 3]
    b = a @ [2, 0, -1, 0, 0, 0.5] + rng.standard_normal(400)
    optimiser = optax.sgd(optax.cosine_decay_schedule(0.1, 2000))
    result = js.train(
        js.regression(a, b),
        optimiser,
        key=KEY,
        epochs=500,
        batch_size=100,
        l1=0.3,
        weight_decay=0.2,
        validation=0,
        refit=False,
    )
    expected = ElasticNet(0.5, l1_ratio=0.6, fit_intercept=False).fit(a, b).coef_
    np.testing.assert_allclose(result.model.coefficients[0], expected, atol=3e-3)


def test_training_obeys_constraints():
    problem = js.constrain(
        js.ode(noisy(X, 0.001), T),
        fix={"x1": {"x0": 28}},
        equalities=[({"x0": {"x0": 1, "x1": 1}}, 0)],
    )
    model = js.train(problem, key=KEY, threshold=0.1, refit=False).model
    assert_recovers(model, LORENZ, 0.01)
    assert model.coefficient("x1", "x0") == 28 and abs(model.coefficients[0].sum()) < 1e-12


def test_a_model_trains_inside_a_users_own_module():
    class Sensor(eqx.Module):
        gain: jax.Array
        dynamics: js.Model

    start = js.Model.from_equations({"x": {"x": 0.0}}, js.library.polynomial(2))
    x = jnp.linspace(-1, 1, 50)[:, None]

    def loss(net):
        return jnp.mean((net.dynamics(net.gain * x) - (1 - 8 * x**2)) ** 2) + (net.gain - 2) ** 2

    optimiser, net = optax.adam(0.05), Sensor(jnp.array(1.0), start)
    state = optimiser.init(eqx.filter(net, eqx.is_inexact_array))

    @eqx.filter_jit
    def step(net, state):
        change, state = optimiser.update(eqx.filter_grad(loss)(net), state)
        return eqx.apply_updates(net, change), state

    for _ in range(600):
        net, state = step(net, state)
    np.testing.assert_allclose(net.dynamics.coefficients[0], [1, 0, -2], atol=1e-2)
