"""`discover` on public measured data, against the published models."""

import jax.numpy as jnp
import numpy as np
import pytest
from checks import kept
from public import need, need_table
from systems import RECHARGE, integrate, rmse

import jsindy as js

polynomial = js.library.polynomial
PUBLISHED_DRIVE = [0.03328, -2.1397, 0.010514, -0.21442]  # Janot, Gautier and Brunot
pytestmark = pytest.mark.slow


def test_lynx_and_hare(dtype):
    need("hudson-bay-lynx-hare.csv")
    pelts = js.datasets.lynx_hare()
    model = js.discover(pelts, pelts.index)
    assert kept(model) == [["hare", "hare lynx"], ["lynx", "hare lynx"]]
    found = model.coefficients[model.support]
    np.testing.assert_allclose(found, [0.55, -0.028, -0.84, 0.026], rtol=0.15)


def test_the_pendulum(dtype):
    need("SinglePendulumDataForParameterEstimation.mat")
    library = polynomial(1) + polynomial(2).on("θ'") + js.library.fourier().on("θ")
    model = js.discover(js.datasets.pendulum(), 0.001, library, order=2, names="θ")
    assert kept(model) == [["θ'", "sin(1 θ)"]]
    assert model.coefficient("θ", "sin(1 θ)") == pytest.approx(64.219, rel=0.01)
    swing = js.datasets.pendulum(held_out=True)[0]
    t = 0.001 * np.arange(len(swing))
    start = np.polynomial.polynomial.polyfit(t[:200], swing[:200], 5)[:2]

    def miss(rates):
        return np.sqrt(np.mean((integrate(rates, start, t, 1e-8)[:, 0] - swing) ** 2))

    # Kaheman et al. (arXiv 2205.06231) were given the form of the equation.
    published = miss(lambda _, s: [s[1], 64.219 * np.sin(s[0]) - 0.06723 * s[1]])
    assert miss(js.to_function(model)) < 1.05 * published


def test_the_drive(dtype):
    need("DATA_EMPS.mat", "DATA_EMPS_PULSES.mat")
    drive, pulses = js.datasets.drive(), js.datasets.drive(held_out=True)
    library = polynomial(2) + {"sign(q')": lambda s: jnp.sign(s["q'"])}
    model = js.discover(drive[["q"]], 0.001, library, u=drive[["F"]], order=2)
    assert kept(model) == [["1", "q'", "F", "sign(q')"]]
    found = model.coefficients[model.support]
    np.testing.assert_allclose(found, PUBLISHED_DRIVE, rtol=0.05)
    published = model.replace(
        coefficients=model.coefficients.at[model.support].set(PUBLISHED_DRIVE)
    )
    ours, theirs = (js.scores.run_error(m, pulses, 0.001, u=pulses) for m in (model, published))
    assert ours < theirs


def test_the_wake_is_flagged_as_its_best_fit_does_not_run(dtype):
    need("vonKarman_a.dat")
    x, t = js.datasets.cylinder_wake()
    with pytest.warns(js.FitWarning, match="misfit"):
        model = js.discover(x, t)
    assert model.status == js.Status.MISFIT
    with pytest.warns(js.FitWarning, match="stopped"):
        js.simulate(model, x[0], 3 * t)


def test_gauses_competition(dtype):
    counts = need_table("gause_competition").set_index("day")
    with pytest.warns(js.FitWarning, match="cannot tell"):
        model = js.discover(counts, counts.index)
    assert model.support.sum() <= 6
    run = js.simulate(model, model.report.states[0], counts.index)
    assert (rmse(run.states, counts) <= 11).all() and (run.states > 0).all()
    starts = np.array([[0.1, 0.1], [1, 100], [100, 1], [200, 200]])
    assert (js.simulate(model, starts, counts.index).states > 0).all()


def test_el_nino_is_the_recharge_oscillator_and_is_flagged_as_the_weather_drives_it(dtype):
    anomalies = need_table("enso")[["nino34", "wwv"]]
    with pytest.warns(js.FitWarning, match="does not follow"):
        model = js.discover(anomalies, 1.0)
    assert model.support.sum() <= 5
    for place, coupling in RECHARGE.items():
        assert model.coefficient(*place) == pytest.approx(coupling, rel=0.15)


@pytest.mark.parametrize("seed", range(4))
def test_pinene_is_linear_and_conserves_its_total_whatever_its_last_digit(seed, dtype):
    shares = need_table("pinene").set_index("t_min")
    rounding = np.random.default_rng(seed).uniform(-0.05, 0.05, shares.shape) * (seed > 0)
    with pytest.warns(js.FitWarning, match="states are dependent"):
        model = js.discover(shares + rounding, shares.index)
    assert all(term in shares for terms in kept(model) for term in terms)
    run = np.asarray(js.simulate(model, shares.iloc[0], shares.index).states)
    np.testing.assert_allclose(run.sum(axis=1), 100, rtol=1e-4)
    assert np.sum((run - shares.to_numpy()) ** 2) <= 40
