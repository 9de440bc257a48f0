import sys

import jax
import numpy as np
import pytest
import sympy
from scipy.integrate import solve_ivp
from systems import lorenz

import jsindy as js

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
