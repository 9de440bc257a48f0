from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from systems import concentration, noisy, oscillator

import jsindy as js
from jsindy.io import files

X, T = oscillator(np.linspace(0, 10, 200))
TERMS = {"|x|": lambda s: jnp.abs(s[0])}
SAVED = Path(__file__).parents[1] / "saved"


def ensemble():
    problem = js.ode(
        X, T, js.library.polynomial(1) + js.library.fourier() + TERMS, names=["θ", "<b>"]
    )
    problem = js.constrain(
        problem, fix={"θ": {"<b>": 2}}, equalities=[({"θ": {"θ": 1}, "<b>": {"<b>": -1}}, 0)]
    )
    return js.ensemble(problem, js.STLSQ(0.1), size=4, key=jax.random.key(0))


def test_an_ensemble_comes_back_whole(tmp_path):
    models = ensemble()
    js.save(tmp_path / "a.js", models)
    assert eqx.tree_equal(js.load(tmp_path / "a.js", TERMS), models)
    with pytest.raises(ValueError, match=r"\['\|x\|'\]"):
        js.load(tmp_path / "a.js")
    with jax.enable_x64(False):
        np.testing.assert_array_equal(
            js.load(tmp_path / "a.js", TERMS).coefficients, np.asarray(models.coefficients)
        )
    assert [path.name for path in tmp_path.iterdir()] == ["a.js"]


def test_files_of_format_1_still_open():
    models = js.load(SAVED / "1-ensemble.npz", TERMS)
    assert (
        js.aggregate(models).coefficient("θ", "<b>") == 2
        and len(models.system.prior.equalities) == 1
    )
    found = js.load(SAVED / "1-discovered.npz")
    np.testing.assert_allclose(js.simulate(found, X[0], T).states, X, atol=0.02)
    assert "Rows used: 200 of 200" in str(found.report)
    wide = np.hstack([X, -X])
    np.testing.assert_allclose(
        js.load(SAVED / "1-reduced.npz").simulate(wide[0], T).states, wide, atol=0.05
    )
    x = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    run = js.simulate_pde(js.load(SAVED / "1-pde.npz"), np.sin(x), [0, 1], {"x": x})
    np.testing.assert_allclose(run.states[1], np.exp(-0.1) * np.sin(x - 2), atol=1e-3)
    field = js.load(SAVED / "1-neural.npz").report.field
    np.testing.assert_allclose(field(t=T), X, atol=0.05)


def test_files_of_format_2_still_open():
    found = js.load(SAVED / "2-discovered.npz")
    np.testing.assert_allclose(js.simulate(found, X[0], T).states, X, atol=0.02)
    np.testing.assert_allclose(found.report.verdict.noise, 0.01, rtol=0.2)
    assert "Error of short runs" in str(found.report)
    assert js.load(SAVED / "2-basis.npz").names == ("p", "q")
    assert js.load(SAVED / "2-pde.npz").report.verdict.status == js.Status.OK
    assert js.load(SAVED / "2-neural.npz").report.verdict.error.max() < 0.05


def test_files_of_format_3_still_open():
    drug = js.load(SAVED / "3-estimated.npz")
    np.testing.assert_allclose(drug.constants["ka"], [1, 2], rtol=0.05)
    run = js.simulate(drug.for_run(1), [0, 4], [0, 5])
    np.testing.assert_allclose(run.states[1, 0], concentration(4, 5, 2, 0.08, 0.5), rtol=0.02)
    assert "gut not measured" in str(drug.report) and drug.constant_errors["ke"] < 0.002
    driven = js.load(SAVED / "3-discovered.npz")
    assert driven.system.held == ("u0",) and "Rows used: 200 of 200" in str(driven.report)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    model = js.fit(js.ode(noisy(X, 0.001), T), js.STLSQ(0.1))
    js.save(tmp_path / "m", model)
    monkeypatch.setattr(files.os, "fsync", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        js.save(tmp_path / "m", model.replace(coefficients=0 * model.coefficients))
    assert eqx.tree_equal(js.load(tmp_path / "m"), model) and len(list(tmp_path.iterdir())) == 1


def test_bad_files_are_named(tmp_path, monkeypatch):
    whole, path = (SAVED / "1-discovered.npz").read_bytes(), tmp_path / "m.npz"
    for content, message in [
        (whole[:-99], "cut short"),
        (b"", "cut short"),
        (b"\x80\x04pickle", "not a jsindy"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            js.load(path)
    np.savez(path, jsindy=np.array([print], object))
    with pytest.raises(ValueError, match="allow_pickle"):
        js.load(path)
    monkeypatch.setattr(files, "FORMAT", 0)
    with pytest.raises(ValueError, match="newer version"):
        js.load(SAVED / "1-discovered.npz")
