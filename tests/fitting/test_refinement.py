import numpy as np
import pytest
from checks import assert_recovers
from public import need
from scipy.optimize import curve_fit
from systems import LORENZ, integrate, lorenz, noisy

import jsindy as js


@pytest.mark.slow
def test_chaos_does_not_defeat_it(dtype):
    x, t = lorenz(1001, 0.01)
    rough = js.fit(js.ode(x, t), js.STLSQ(0.5))
    rough = rough.replace(coefficients=rough.coefficients * 1.1)
    assert_recovers(js.refine(rough, noisy(x, 0.05), t), LORENZ, 0.005)


@pytest.mark.slow
def test_it_matches_a_direct_fit_of_the_closed_form():
    t = np.linspace(0, 3, 60)
    x = noisy(2 * np.exp(-0.7 * t), 0.05)
    (_, rate), covariance = curve_fit(lambda t, a, r: a * np.exp(r * t), t, x, [2, -1])
    model = js.refine(
        js.Model.from_equations({"x": {"x": -1}}, js.library.identity()), x, t, shot=100
    )
    assert model.coefficients[0, 0] == pytest.approx(rate, rel=1e-4)
    assert model.standard_errors[0, 0] == pytest.approx(covariance[1, 1] ** 0.5, rel=5e-3)


@pytest.mark.slow
def test_constraints_hold_at_second_order_with_an_input():
    t = np.arange(600) * 0.02
    x = integrate(lambda t, s: [s[1], -4 * s[0] + 0.05 * s[1] + 4 * np.sin(t) + 1], [1, 0], t)[:, 0]
    known = {
        "fix": {"q": {"1": 1}},
        "signs": {"q": {"q'": -1}},
        "equalities": [({"q": {"q": 1, "u0": 1}}, 0)],
    }
    problem = js.constrain(
        js.ode(x, t, js.library.polynomial(1), order=2, u=np.sin(t), names="q"), **known
    )
    rough = js.fit(problem, js.LeastSquares()).replace(
        coefficients=np.array([[1, -3.5, -0.1, 3.5]])
    )
    with pytest.warns(js.FitWarning, match="does not follow"):  # The true damping is negative.
        one, spring, damping, drive = js.refine(rough, x, t, u=np.sin(t)).coefficients[0]
    assert one == 1 and damping == 0 and abs(spring + drive) < 1e-12 and abs(drive - 4) < 0.05


@pytest.mark.slow
def test_a_model_that_blows_up_is_refused():
    model = js.Model.from_equations({"x": {"x^2": 50}}, js.library.polynomial(2))
    with pytest.raises(js.FitError, match="blow up"):
        js.refine(model, np.linspace(1, 2, 30), 0.1)


@pytest.mark.slow
def test_lynx_and_hare_are_forecast():
    need("hudson-bay-lynx-hare.csv")
    pelts = js.datasets.lynx_hare()
    past, future = pelts.loc[:1913], pelts.loc[1913:]
    model = js.refine(js.discover(past, past.index, js.library.polynomial(2)), past, past.index)
    run = js.simulate(model, future.iloc[0], future.index)
    assert (
        np.sqrt(np.mean((run.states - future.to_numpy()) ** 2, axis=0)) <= np.array([2.5, 4.5])
    ).all()
