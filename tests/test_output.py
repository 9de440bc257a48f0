import sys

import jax
import matplotlib
import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.integrate import solve_ivp
from sklearn.model_selection import GridSearchCV
from systems import LORENZ, lorenz, noisy, oscillator, right_terms

import jsindy as js
from jsindy.sklearn import SINDy

matplotlib.use("Agg")
X, T = lorenz()
AWKWARD = ["θ (rad)", "I", "lambda", "a_b", "<b>", "$x$"]


def awkward():
    return js.Model.from_equations({name: {name: -2e-5} for name in AWKWARD}, js.library.identity())


def test_latex():
    library = js.library.polynomial(2) + js.library.fourier(2)
    model = js.Model.from_equations(
        {"x0": {"1": 2, "x0'^2": -1.5e7, "sin(2 x0)": 3}}, library, order=2
    )
    assert (
        js.to_latex(model, 2).splitlines()[1]
        == r"{x_{0}}'' &= 2.0 - 1.5 \times 10^{7}\,{x_{0}'}^{2} + 3.0\,\sin(2x_{0})"
    )
    text = js.to_latex(awkward())
    assert all(
        part in text
        for part in [
            r"\text{θ (rad)}",
            r"\text{a}{\_}\text{b}",
            r"{<}\text{b}{>}",
            r"{\$}\text{x}{\$}",
        ]
    )


def test_names_stay_symbols_in_sympy_and_text_in_html():
    for name, equation in zip(AWKWARD, js.to_sympy(awkward()), strict=True):
        assert equation.rhs == -2e-5 * sympy.Symbol(name)
    models = js.ensemble(
        js.ode(X, T, names=["<b>", "y", "z"]), js.STLSQ(0.1), size=5, key=jax.random.key(0)
    )
    page = models._repr_mimebundle_()["text/html"]
    assert "&lt;b&gt; z" in page and "<b>" not in page and "100.0%" in page
    assert models[0]._repr_mimebundle_()["text/latex"].startswith("$$\\begin{aligned}")
    assert js.to_frame(models).loc[(3, "y'"), "<b> z"] == models.coefficients[3, 1, 6]


def test_sympy_and_numpy_agree_with_the_model():
    library = js.library.chebyshev(2) * js.library.fourier()
    model = js.Model.from_equations({"x": {}, "y": {}}, library)
    model = model.replace(coefficients=np.random.default_rng(0).standard_normal(model.system.shape))
    symbolic = [float(equation.rhs.subs({"x": 0.3, "y": -0.8})) for equation in js.to_sympy(model)]
    np.testing.assert_allclose(
        [symbolic, js.to_function(model)(0, [0.3, -0.8])],
        [model.predict(np.array([0.3, -0.8]))] * 2,
    )


def test_the_numpy_function_keeps_float64_for_scipy(float32):
    model = js.Model.from_equations(
        {"q": {"q": -4, "f": 3}}, js.library.identity(), inputs=["f"], order=2
    )
    run = solve_ivp(js.to_function(model, np.sin), (0, 2), [0, 1], rtol=1e-11, atol=1e-12)
    np.testing.assert_allclose(run.y[0], np.sin(run.t), atol=1e-9)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sympy", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[export\]"'):
        js.to_sympy(awkward())


def test_the_estimator_works_in_a_grid_search():
    search = GridSearchCV(SINDy(), {"threshold": [0.5, 5], "degree": [1, 2]}, cv=3)
    with pytest.warns(js.FitWarning):
        search.fit(X, T)
    assert search.best_params_ == {"threshold": 0.5, "degree": 2} and search.best_score_ > 0.9999
    assert right_terms(search.best_estimator_.coef_, LORENZ)


def test_plots_draw_the_numbers_that_they_are_given(tmp_path):
    problem, key = js.ode(noisy(X, 0.003), T, names=["$x", "_y", "z$"]), jax.random.key(0)
    models, thresholds = (
        js.ensemble(problem, js.STLSQ(0.3), size=50, key=key),
        np.geomspace(0.01, 3, 6),
    )
    ax = js.plot.coefficients(models)
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), LORENZ[LORENZ != 0], rtol=0.02)
    assert ax.get_yticklabels()[4].get_text().endswith(r"\$x z\$")
    np.testing.assert_allclose(
        js.plot.inclusion(models).images[0].get_array(), js.inclusion(models)
    )
    assert len(js.plot.distributions(models).collections) == 7
    chosen = js.select(problem, js.STLSQ, threshold=thresholds)
    assert js.plot.selection(thresholds, chosen).lines[-1].get_xdata() == chosen.best["threshold"]
    path = js.plot.path(thresholds, chosen.models)
    assert len(path.lines) == 30 and js.plot.phase(X, path) is path
    path.figure.savefig(tmp_path / "path.png")
    matplotlib.pyplot.close("all")


def test_the_plot_of_a_fit_shows_its_runs_and_their_residuals():
    x = oscillator()[0]
    runs = [noisy(x, 0.02)[:1200], noisy(x, 0.02, 1)[:800]]
    right = {"a": {"a": -0.2, "b$": 2}, "b$": {"a": -2, "b$": -0.2}}
    model = js.Model.from_equations(right, js.library.polynomial(1))
    panels = js.plot.fit(model, runs, 0.01)
    assert [panel.get_ylabel() for panel in panels] == ["a", r"b\$"]
    samples, drawn = (line.get_ydata() for line in panels[1].lines)
    np.testing.assert_allclose(drawn[~np.isnan(drawn)], np.r_[x[:1200, 1], x[:800, 1]], atol=0.01)
    residuals = panels[1].child_axes[0].lines[-1].get_ydata()
    np.testing.assert_allclose(residuals, samples - drawn[~np.isnan(drawn)], atol=1e-6)
    assert (np.diff(panels[1].lines[0].get_xdata()) > 0).all()
    fast = js.plot.fit(model.replace(coefficients=1.1 * model.coefficients), runs, 0.01)
    assert [each[0].get_title("left")[:6] for each in (panels, fast)] == ["follow", "misfit"]
    matplotlib.pyplot.close("all")


def test_a_forecast_has_a_named_panel_for_each_state():
    x, t = oscillator()
    frame = pd.DataFrame(noisy(x, 0.01), columns=["a", "b"])
    models = js.ensemble(js.ode(frame, t), js.STLSQ(0.1), size=10, key=jax.random.key(0))
    bands = js.forecast(models, x[0], t)
    panels = js.plot.forecast(bands, data=frame[["b", "a"]])
    assert [panel.get_ylabel() for panel in panels] == ["a", "b"] and len(panels.figure.axes) == 2
    median, samples = (line.get_ydata() for line in panels[1].lines)
    np.testing.assert_allclose(median, x[:, 1], atol=0.05)
    np.testing.assert_array_equal(samples, frame["b"])
    ax = matplotlib.pyplot.subplots()[1]
    assert js.plot.forecast(bands, ax) is ax and len(ax.lines) == 2
    matplotlib.pyplot.close("all")
