import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
import sympy
from scipy.integrate import solve_ivp

import jsindy as js
from jsindy.core import kernel, written_model

VALUES = {"ka": 1.5, "ke": 0.1, "V": 0.5}
T = np.linspace(0, 12, 13)


def dose(s, p):
    return {"gut": -p.ka * s.gut, "conc": p.ka * s.gut / p["V"] - p.ke * s.conc}


def bateman(ka=1.5, ke=0.1, V=0.5, amount=4.0):
    return amount * ka / (V * (ka - ke)) * (np.exp(-ke * T) - np.exp(-ka * T))


def drug(errors=None, **changes):
    model = written_model(dose, VALUES, ("conc",))
    return model.replace(constants=model.constants | changes, constant_errors=errors)


def members(rates):
    models = jax.vmap(lambda ka: drug(ka=ka))(jnp.asarray(rates))
    return models.replace(offered=jnp.ones(models.coefficients.shape, bool))


def one_rate(rate):
    return written_model(lambda s, p: {"x": rate(s.x, s.y), "y": 0}, {}, ("x",))


def test_a_form_prints_as_it_was_written():
    model = drug({"ka": np.array([0.1, 0.2]), "ke": 0.0123, "V": np.inf}, ka=[1.0, 2.0])
    lines = [
        "conc' = ka gut/V - ke conc",
        "gut' = -ka gut",
        "ka = [1.000 ± 0.10, 2.000 ± 0.20] in 2 runs",
        "ke = 0.1000 ± 0.012",
        "V = 0.5000 ± inf",
    ]
    assert str(model).splitlines() == js.equations(model) == lines
    assert js.equations(model.for_run(1))[2] == "ka = 2.000 ± 0.20"
    assert js.equations(drug(ka=np.arange(1.0, 13)), 2)[2] == "ka = [1.0, 2.0, 3.0, …] in 12 runs"
    latex = js.to_latex(model)
    assert r"\frac{\text{ka}\,\text{gut}}{V}" in latex and r"0.1000 \pm 0.012" in latex
    assert latex in model._repr_mimebundle_()["text/latex"]
    frame = js.to_frame(model)
    assert frame.index.tolist() == ["ka[0]", "ka[1]", "ke", "V"]
    assert frame.loc["ka[1]"].to_dict() == {"value": 2, "standard error": 0.2}
    doubled = model.replace(coefficients=2 * model.coefficients)
    assert js.equations(doubled)[0] == "conc' = 2.000 (ka gut/V - ke conc)"


RATES = {
    "x - (y - 1)": lambda x, y: x - (y - 1),
    "(x/y) (x + 0.1)": lambda x, y: x / y * (x + 0.1),
    "x/(2 y) - (-x)": lambda x, y: x / (2 * y) - -x,
    "-(x + y)^2 * 3": lambda x, y: -((x + y) ** 2) * 3,
    "(x^2)^y + y^(-1) + x^2": lambda x, y: (x**2) ** y + y**-1 + jnp.square(x),
    "sqrt(abs(x)) sign(x) + cbrt(x)": lambda x, y: jnp.sqrt(abs(x)) * jnp.sign(x) + jnp.cbrt(x),
    "exp(x) log(y) - expm1(x)/log1p(y)": lambda x, y: (
        jnp.exp(x) * jnp.log(y) - jnp.expm1(x) / jnp.log1p(y)
    ),
    "sin(x) cos(y) + arctan2(x, y)": lambda x, y: jnp.sin(x) * jnp.cos(y) + jnp.arctan2(x, y),
    "logistic(x) - tanh(arcsinh(y))": lambda x, y: jax.nn.sigmoid(x) - jnp.tanh(jnp.arcsinh(y)),
    "max(x, 0) + min(x, y)": lambda x, y: jnp.maximum(x, 0) + jnp.minimum(x, y),
    "clip(x, -0.5, y) + floor(x)": lambda x, y: jnp.clip(x, -0.5, y) + jnp.floor(x),
    "where(x > 0 and not(y <= 1), x, 2)": lambda x, y: jnp.where((x > 0) & ~(y <= 1), x, 2),
    "where(x >= y or x < 0, 1, 0)": lambda x, y: (x >= y) | (x < 0),
    "y": lambda x, y: y,
    "-2.5": lambda x, y: -2.5,
}


@pytest.mark.parametrize("text", RATES)
def test_an_expression_is_its_function(dtype, text, tmp_path):
    model, points = one_rate(RATES[text]), np.array([[-0.7, 1.3], [0.4, 0.6], [2.2, 1.9]])
    assert js.equations(model) == [f"x' = {text}", "y' = 0"]
    exact = [float(RATES[text](*jnp.asarray(point))) for point in points]
    js.save(tmp_path / "m", model)
    assert eqx.tree_equal(js.load(tmp_path / "m"), model)
    right = js.to_sympy(model)[0].rhs
    for found in (
        model.predict(points)[:, 0],
        [js.to_function(model)(0, point)[0] for point in points],
        [float(right.subs({"x": x, "y": y})) for x, y in points],
    ):
        np.testing.assert_allclose(found, exact, rtol=1e-5)


def test_sympy_has_the_constants_as_values_or_symbols():
    ka, ke, volume, gut, conc = sympy.symbols("ka ke V gut conc")
    assert js.to_sympy(drug(), values=False)[0].rhs == ka * gut / volume - ke * conc
    assert js.to_sympy(drug())[0].rhs == 3.0 * gut - 0.1 * conc
    assert js.to_sympy(drug(ka=[1.0, 2.0]))[1].rhs == -ka * gut


def test_names_stay_text():
    state, constant = "<b>{0}$", "exit()"
    model = written_model(lambda s, p: {state: p[constant] * s[state]}, {constant: 2}, (state,))
    assert {x.name for x in js.to_sympy(model, values=False)[0].rhs.args} == {state, constant}
    assert r"\text{exit()}\,{<}\text{b}{>}{\{}\text{0}{\}}{\$}" in js.to_latex(model)


def test_any_other_rate_stays_a_call_of_the_function(tmp_path):
    def spill(s, p):
        doubled = s.y
        for _ in range(40):
            doubled = (doubled + doubled) / 2
        return {"x": jax.nn.softplus(p.k * s.x + s.t), "y": doubled, "z": p.k}

    model = written_model(spill, {"k": 2.0}, ("x",))
    assert model.terms == ("spill(s, p)['x']", "spill(s, p)['y']", "k")
    assert model.system == written_model(spill, {"k": 3.0}, ("x",)).system
    np.testing.assert_allclose(model.predict([1.0, 5, 0], t=-1), [np.logaddexp(1, 0), 5, 2])
    js.save(tmp_path / "m", model)
    assert eqx.tree_equal(js.load(tmp_path / "m", {"spill": spill}), model)
    with pytest.raises(ValueError, match=r"\['spill'\]"):
        js.load(tmp_path / "m")


def test_a_file_opens_without_the_function(tmp_path):
    model = drug({"ka": jnp.ones(2), "ke": jnp.ones(()), "V": jnp.ones(())}, ka=[1.0, 2.0])
    js.save(tmp_path / "m", model)
    assert eqx.tree_equal(js.load(tmp_path / "m"), model)


def test_the_variables_are_states_inputs_time_and_constants():
    def form(s, p):
        return {"h": p.b * s.t, "y": s.u, "x": p.a * s.h, "g": s.u}

    model = written_model(form, {"b": 2, "a": 3}, ("x", "y"), ("u",), "s")
    assert model.system.terms.variables == ("x", "y", "h", "g", "u", "t", "b", "a")
    rates = model.system.terms.combine(model.coefficients, jnp.arange(8.0))
    assert rates.tolist() == [14, 4, 30, 4]
    assert model.predict(np.arange(4.0), [4.0], t=5).tolist() == [6, 4, 10, 4]
    assert eqx.tree_equal(kernel(lambda model: model)(model), model)


@pytest.mark.parametrize(
    ("form", "constants", "error", "message"),
    [
        (lambda s, p: {"x": p.x}, {"x": 1}, ValueError, "'x' has the name of a state"),
        (lambda s, p: {"x": p.u}, {"u": 1}, ValueError, "'u' has the name of a state, an input"),
        (lambda s, p: {"y": s.x}, {}, ValueError, r"\['x'\] have no equation"),
        (lambda s, p: {"x": 1, "u": 1}, {}, ValueError, r"\['u'\] cannot be inputs"),
        (lambda s, p: {"x": s.z}, {}, ValueError, "uses 'z', but the variables"),
        (lambda s, p: {"x": s.k}, {"k": 1}, ValueError, "uses 'k', but the variables"),
        (lambda s, p: {"x": p.q}, {"k": 1}, ValueError, r"p\.q, but the constants are \('k',\)"),
        (lambda s, p: {"x": s.x}, {"k": 1}, ValueError, r"No rate uses the constants \['k'\]"),
        (lambda s, p: [s.x], {}, TypeError, "must return a dict.*not list"),
        (lambda s, p: {"x": jnp.ones(2)}, {}, ValueError, "rate of 'x' must be one number"),
        (lambda s, p: {"x": None}, {}, ValueError, "rate of 'x' must be one number"),
        (lambda s, p: {"x": math.exp(s.x)}, {}, TypeError, "form cannot be traced"),
        (lambda s, p: {"x": max(s.x, 0)}, {}, TypeError, "form cannot be traced"),
        (lambda s, p: {"x": p.k}, {"k": np.nan}, ValueError, "'k' must be one number"),
        (lambda s, p: {"x": p.k}, ["k"], TypeError, "dict of name to value"),
        ({"x": 1}, {}, TypeError, "function of s and p"),
    ],
)
def test_a_faulty_form_is_named(form, constants, error, message):
    with pytest.raises(error, match=message):
        written_model(form, constants, ("x",), ("u",))


@pytest.mark.slow
def test_a_form_runs_and_has_slopes_in_its_constants(dtype, compilations):
    def curve(model):
        return js.simulate(model, {"gut": 4.0, "conc": 0.0}, T).states[:, 0]

    np.testing.assert_allclose(curve(drug()), bateman(), rtol=2e-5)
    count = len(compilations)
    curve(written_model(dose, VALUES | {"ka": 2}, ("conc",)))
    assert len(compilations) == count
    slopes = jax.grad(lambda values: curve(drug(**values))[3])(VALUES)
    for name, value in VALUES.items():
        exact = (bateman(**{name: value + 1e-7}) - bateman())[3] / 1e-7
        np.testing.assert_allclose(slopes[name], exact, rtol=1e-3)
    found = solve_ivp(js.to_function(drug()), (0, 12), [0, 4], t_eval=T, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(found.y[0], bateman(), rtol=1e-6)


@pytest.mark.slow
def test_each_run_has_its_own_constants():
    model, starts = drug(ka=[1.0, 2.0, 3.0]), np.array([[0, 4.0], [0, 5], [0, 6]])
    exact = np.array([bateman(ka, amount=ka + 3) for ka in (1, 2, 3)])
    states = js.simulate(model, starts, T).states
    np.testing.assert_allclose(states[..., 0], exact, rtol=1e-6)
    shared = js.simulate(model, starts[0], T).states[..., 0]
    np.testing.assert_allclose(shared, [bateman(ka) for ka in (1, 2, 3)], rtol=1e-6)
    assert model.predict([[0, 1.0]])[:, 0, 1].tolist() == [-1, -2, -3]
    assert js.scores.run_error(model, list(states), T) < 1e-6
    assert eqx.tree_equal(model.for_run(-1), drug(ka=3.0))
    for call, error, message in [
        (lambda: js.simulate(model, starts[:2], T), ValueError, "one start or 3"),
        (lambda: js.scores.run_error(model, states[0], T), ValueError, "for 3 runs, but x has 1"),
        (lambda: js.to_function(model), ValueError, "for_run"),
        (lambda: model.for_run(3), IndexError, "no run 3"),
        (lambda: drug(ka=[1.0, 2], ke=[1.0, 2, 3]).runs, ValueError, "one count of runs"),
        (lambda: str(model.replace(constants={"ka": 1})), ValueError, "needs the constants"),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.slow
def test_a_batch_is_indexed_aggregated_and_forecast():
    rates = np.array([1.0, 1.2, 2.6, 50])
    models = members(rates).replace(status=jnp.array([0, 0, 0, js.Status.DIVERGED]))
    assert models[1].constants["ka"] == 1.2 and models[:2].shape == (2,)
    assert models.predict([0, 1.0])[:, 1].tolist() == (-rates).tolist()
    centre = js.aggregate(models)
    assert centre.constants["ka"] == 1.2 and js.equations(centre)[1] == "gut' = -ka gut"
    np.testing.assert_allclose(centre.constant_errors["ka"], rates[:3].std())
    ends = js.intervals(models, 0.5, constant="ka")
    np.testing.assert_allclose(ends, np.quantile(rates[:3], [0.25, 0.75]))
    assert "[1.010, 2.530]" in str(models) and "<td>ka</td>" in str(models._repr_mimebundle_())
    assert js.to_frame(models).loc[(2, "ka"), "value"] == 2.6
    bands = js.forecast(models[:3], [0, 4.0], T)
    np.testing.assert_allclose(bands.mean_run.states[:, 0], bateman(1.6), rtol=1e-6)
    middle = np.median([bateman(ka) for ka in rates[:3]], axis=0)
    np.testing.assert_allclose(bands.middle[:, 0], middle, rtol=1e-6)
    by_run = js.forecast(members([[1.0, 3], [2, 4], [3, 5]]), [0, 4.0], T).median_run.states
    np.testing.assert_allclose(by_run[..., 0], [bateman(2), bateman(4)], rtol=1e-6)


@pytest.mark.slow
def test_a_missing_constant_fails_its_member_alone():
    run = js.simulate(members([1.5, np.nan]), [0, 4.0], T)
    assert run.status.tolist() == [0, js.Status.NOT_FINITE]
    np.testing.assert_allclose(run.states[0, :, 0], bateman(), rtol=1e-6)


def test_intervals_are_of_the_constants():
    model = drug({"ka": jnp.array([0.1, 0.2]), "ke": jnp.array(0.01)}, ka=[1.0, 2.0])
    exact = scipy.stats.norm.interval(0.95, [1, 2], [0.1, 0.2])
    np.testing.assert_allclose(js.intervals(model, constant="ka"), exact)
    ax = js.plot.coefficients(model)
    assert [x.get_text() for x in ax.get_yticklabels()] == ["ka, run 0", "ka, run 1", "ke", "V"]
    np.testing.assert_allclose(
        ax.collections[0].get_segments()[1], np.c_[np.array(exact)[:, 1], [1, 1]]
    )
    with pytest.raises(ValueError, match="constant=name"):
        js.intervals(model)
    with pytest.raises(ValueError, match="no standard error"):
        js.intervals(model, constant="V")


def test_verbs_for_coefficients_refuse_constants():
    x = np.column_stack([bateman(), np.exp(-T)])
    for call in [
        lambda: drug().library,
        lambda: js.scores.derivative_error(drug(), js.ode(x, T)),
        lambda: js.scores.coefficient_error(drug(), np.eye(2)),
        lambda: js.scores.right_terms(js.fit(js.ode(x, T), js.LeastSquares()), drug()),
        lambda: js.std(members([1.0, 2.0])),
        lambda: js.plot.distributions(members([1.0, 2.0])),
    ]:
        with pytest.raises(ValueError, match="cannot take a model with constants"):
            call()
