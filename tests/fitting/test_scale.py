import os
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from systems import lorenz, noisy

import jsindy as js
from jsindy.fitting import streaming

KEY = jax.random.key(0)
X, T = lorenz()
X = noisy(X, 0.01)


def start(*arguments):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.Popen(
        [sys.executable, Path(__file__).with_name("on_a_mesh.py"), *arguments], env=environment
    )


@pytest.mark.slow
def test_several_devices_give_the_same_results():
    assert start().wait(200) == 0


@pytest.mark.slow
def test_two_processes_give_the_same_results():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    processes = [start(address, str(rank)) for rank in range(2)]
    try:
        assert [process.wait(200) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()


@pytest.mark.slow
def test_two_ensembles_in_one_program_do_not_deadlock():
    def members(x):
        return js.ensemble(
            js.ode(x, 0.002), js.SR3(0.1), size=2000, key=jax.random.key(0)
        ).coefficients

    first, second = jax.jit(lambda a, b: (members(a), members(b)))(X, X)
    np.testing.assert_array_equal(first, second)


@pytest.mark.slow
def test_a_streamed_fit_equals_the_one_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "_MOST_BLOCKS", 60)
    np.save(tmp_path / "x.npy", X)
    method = js.derivatives.SavitzkyGolay()
    streamed = js.stream_ode(
        np.load(tmp_path / "x.npy", mmap_mode="r"), 0.002, derivative=method, piece=700
    )
    whole = js.ode(X, T, derivative=method)
    assert len(streamed.features) <= 60 * 13
    ours, expected = (js.fit(problem, js.STLSQ(0.5)) for problem in (streamed, whole))
    np.testing.assert_allclose(
        [ours.coefficients, ours.standard_errors],
        [expected.coefficients, expected.standard_errors],
        atol=1e-9,
    )
    assert ours.rows == 5000
    spreads = [
        js.std(js.ensemble(problem, js.STLSQ(0.5), key=jax.random.key(0), resampler=resampler))[
            expected.support
        ]
        for problem, resampler in ((streamed, None), (whole, js.Blocks(120)))
    ]
    assert 0.5 < np.median(spreads[0] / spreads[1]) < 2
    with pytest.raises(ValueError, match="streaming"):
        js.fit(streamed)


FLOW = js.Model.from_equations({"x": {"y": 1}, "y": {"x": -1}}, js.library.polynomial(1))
BY_LENGTH = {
    "fit": lambda x, t: js.fit(js.ode(x, t), js.STLSQ(0.5)),
    "default fit": lambda x, t: js.fit(js.ode(x, t)),
    "ensemble": lambda x, t: js.ensemble(js.ode(x, t), js.STLSQ(0.5), size=20, key=KEY),
    "sweep": lambda x, t: js.sweep(js.ode(x, t), js.STLSQ, threshold=[0.1, 0.5]),
    "select": lambda x, t: js.select(js.ode(x, t), js.STLSQ, threshold=[0.1, 0.5]).scores,
    "discover": lambda x, t: js.discover(x, t, plan=js.Plan(js.library.polynomial(2), 3)),
    "lstsq": lambda x, t: js.lstsq(x, t).coefficients,
    "simulate": lambda x, t: js.simulate(FLOW, x[0, :2], t).states,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BY_LENGTH)
def test_similar_lengths_share_code_and_padding_changes_nothing(name, compilations):
    work, (x, t) = BY_LENGTH[name], lorenz(1001, 0.01)
    x = noisy(x, 0.02)
    work(x[:999], t[:999])
    compilations.clear()
    results = [work(x[:n], t[:n]) for n in (972, 971, 970)]
    assert compilations == []
    unpadded = jax.jit(lambda x: work(x, t[:970]))(x[:970])
    for ours, theirs in zip(*map(jax.tree.leaves, (results[-1], unpadded)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-7)


@pytest.mark.slow
def test_an_accelerators_routes_give_the_same_results(monkeypatch):
    x, t = np.stack([noisy(lorenz(1200)[0], 0.02, seed) for seed in range(2)]), lorenz(1200)[1]
    plan = js.plan(x[0], t, js.library.polynomial(2))

    def results():
        jax.clear_caches()
        found = jax.jit(jax.vmap(lambda x: js.discover(x, t, plan=plan)))(x)
        members = js.ensemble(js.ode(x[0], t), js.Lasso(0.1), key=KEY, size=20)
        return found.coefficients, js.aggregate(members).coefficients, *js.intervals(members)

    on_cpu = results()
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    for found, expected in zip(results(), on_cpu, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)
    jax.clear_caches()
