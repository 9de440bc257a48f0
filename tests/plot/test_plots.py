import jax
import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
from systems import LORENZ, lorenz, noisy, oscillator

import jsindy as js

matplotlib.use("Agg")
X, T = lorenz()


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


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_fit_can_be_drawn_in_a_subfigure():
    t, figure = np.linspace(0, 2, 100), matplotlib.figure.Figure()
    model = js.Model.from_equations({"x": {"x": -1}}, js.library.identity())
    ax = figure.subfigures(2)[0].subplots()
    assert js.plot.fit(model, np.exp(-t), t, ax).figure is figure
    assert ax.child_axes[0].get_xlabel() == "time since the start"
