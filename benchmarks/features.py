"""Each public feature as a user calls it, and a peer's way to do the same, at a given scale."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import opinf
import pysindy as ps
from peers import rows, stlsq
from scipy.optimize import nnls
from sklearn.linear_model import Lasso
from sklearn.model_selection import KFold
from systems import heated_rod, integrate, noisy

import jsindy as js

KEY, STEP = jax.random.key(0), 0.04
THRESHOLDS = np.geomspace(0.01, 0.5, 20)
CUBIC = js.library.polynomial(3)


class Work(NamedTuple):
    name: str
    data: Any
    ours: Callable[[Any], Any]
    peer: Callable[[], Any] | None = None
    repeats: float = 1  # how many such calls the peer needs for the whole job
    traceable: bool = True


def rossler(samples: int) -> tuple[np.ndarray, np.ndarray]:
    t = STEP * np.arange(samples)
    x = integrate(
        lambda _, s: [-s[1] - s[2], s[0] + 0.2 * s[1], 0.2 + s[2] * (s[0] - 5.7)], [6, -4, 1], t
    )
    return noisy(x, 0.002), t


def tolerances(x: np.ndarray) -> dict[str, Any]:
    """`js.simulate`'s defaults for a model of `x`, for a peer's `solve_ivp`."""
    rtol = 1e-8 if jax.config.jax_enable_x64 else 1e-6
    return {"rtol": rtol, "atol": rtol * np.abs(x).max(axis=0) / 100}


def derivatives(scale: int) -> Iterator[Work]:
    (x, t), d = rossler(700 * scale), js.derivatives
    wave = np.sin(2 * np.pi * np.outer(np.arange(len(t)) / len(t), [1, 2, 3]))
    spline = ps.SINDyDerivative(kind="spline", s=0.1)
    trend = ps.SINDyDerivative(kind="trend_filtered", order=0, alpha=1e-2)
    for name, data, ours, theirs in [
        ("FiniteDifference", x, d.FiniteDifference(), ps.FiniteDifference()),
        ("SavitzkyGolay", x, d.SavitzkyGolay(), ps.SmoothedFiniteDifference()),
        ("Spectral", wave, d.Spectral(), ps.SpectralDerivative()),
        ("Smoothing", x, d.Smoothing(), spline),
        ("TotalVariation", x[: 70 * scale], d.TotalVariation(1e-4), trend),
    ]:
        times = t[: len(data)]
        yield Work(
            name, data, lambda x, m=ours, t=times: m(x, t), lambda m=theirs, x=data: m(x, STEP)
        )
    yield Work("library", x, CUBIC, lambda: ps.PolynomialLibrary(3).fit_transform(x))
    yield Work("noise_level", x, js.noise_level)


def fits(scale: int) -> Iterator[Work]:
    x, t = rossler(700 * scale)

    def peer(optimizer: Any, library: Any = None) -> ps.SINDy:
        return ps.SINDy(optimizer, library or ps.PolynomialLibrary(3)).fit(x, STEP)

    def ode(x: Any) -> js.Problem:
        return js.ode(x, t, CUBIC)

    windows = ps.WeakPDELibrary(ps.PolynomialLibrary(3), spatiotemporal_grid=t)

    def weak() -> ps.SINDy:
        return peer(stlsq(), windows)

    for name, ours, theirs in [
        ("STLSQ", js.STLSQ(0.1), stlsq()),
        ("SR3", js.SR3(0.1), ps.SR3()),
        ("SSR", js.SSR(), ps.SSR()),
        ("FROLS", js.FROLS(), ps.FROLS()),
        ("Lasso", js.Lasso(0.1), Lasso(0.1, fit_intercept=False, precompute=True)),
        ("Trimmed", js.Trimmed(js.SR3(0.1), 0.1), ps.SR3(trimming_fraction=0.1)),
    ]:
        yield Work(f"fit, {name}", x, lambda x, s=ours: js.fit(ode(x), s), lambda s=theirs: peer(s))
    yield Work(
        "constrain",
        x,
        lambda x: js.fit(js.constrain(ode(x), fix={"x0": {"x1": -1}}), js.STLSQ(0.1)),
    )
    yield Work(
        "discrete",
        x,
        lambda x: js.fit(js.discrete(x, CUBIC), js.STLSQ(0.003)),
        lambda: ps.DiscreteSINDy(stlsq(0.003), ps.PolynomialLibrary(3)).fit(x, 1),
    )
    plan = js.plan(x, t, CUBIC)
    yield Work(
        "weak", x, lambda x: js.fit(js.weak(x, t, CUBIC, cell=plan.cell), js.STLSQ(0.1)), weak
    )
    yield Work("discover", x, lambda x: js.discover(x, t, plan=plan), weak)

    def swept() -> list[np.ndarray]:
        a, b = rows(x, STEP, 3)
        return [stlsq(h).fit(a, b).coef_ for h in THRESHOLDS]

    yield Work("sweep", x, lambda x: js.sweep(ode(x), js.STLSQ, threshold=THRESHOLDS), swept)
    # Left out of the peer's time, where `repeats` would count them ten times over.
    a, b = rows(x, STEP, 3)
    folds = [((a[seen], b[seen]), (a[held], b[held])) for seen, held in KFold().split(a)]
    yield Work(
        "select",
        x,
        lambda x: js.select(ode(x), js.STLSQ, threshold=THRESHOLDS),
        lambda: [
            stlsq(h).fit(*seen).score(*held)
            for h, (seen, held) in itertools.product(THRESHOLDS, folds)
        ],
    )

    def bagged(threshold: float = 0.1, members: int = 50, **options: Any) -> ps.BaseOptimizer:
        return ps.EnsembleOptimizer(stlsq(threshold), n_models=members, **options).fit(a, b)

    for name, resampler, options in [
        ("rows", None, {"bagging": True}),
        ("terms", js.DropTerms(), {"library_ensemble": True}),
    ]:
        yield Work(
            f"ensemble of 500, {name}",
            x,
            lambda x, r=resampler: js.ensemble(
                ode(x), js.STLSQ(0.1), key=KEY, size=500, resampler=r
            ),
            lambda options=options: bagged(**options),
            repeats=10,
        )
    yield Work(
        "two_stage",
        x,
        lambda x: js.two_stage(ode(x), js.STLSQ(0.1), key=KEY, size=250),
        lambda: (
            bagged(0.1, 25, bagging=True, library_ensemble=True),
            bagged(0.1, 25, bagging=True),
        ),
        repeats=10,
    )
    halves = {"bagging": True, "n_subset": len(x) // 2, "replace": False}
    yield Work(
        "stability_selection",
        x,
        lambda x: js.stability_selection(ode(x), THRESHOLDS[::2], key=KEY, size=50),
        lambda: [bagged(h, 50, **halves) for h in THRESHOLDS[::2]],
    )
    yield Work("train", x, lambda x: js.train(ode(x), key=KEY, epochs=20, batch_size=128))
    yield Work(
        "stream_ode",
        x,
        lambda x: js.fit(js.stream_ode(x, STEP, CUBIC, piece=2000), js.STLSQ(0.1)),
        lambda: peer(stlsq()),
        traceable=False,
    )


def least_squares(scale: int) -> Iterator[Work]:
    rng, peer = np.random.default_rng(1), opinf.lstsq
    a, b = rng.standard_normal((900 * scale, 45)), rng.standard_normal((900 * scale, 8))
    gamma = rng.standard_normal((45, 45))
    for name, ours, theirs in [
        ("LeastSquares", js.LeastSquares(), peer.PlainSolver()),
        ("ridge", js.Tikhonov(1.0), peer.L2Solver(1.0)),
        ("Tikhonov", js.Tikhonov(gamma), peer.TikhonovSolver(gamma, "normal")),
        ("TSVD", js.TSVD(-3), peer.TruncatedSVDSolver(-3)),
        ("TLS", js.TLS(), peer.TotalLeastSquaresSolver()),
    ]:
        yield Work(
            f"lstsq, {name}",
            a,
            lambda a, s=ours: js.lstsq(a, b, s).coefficients,
            lambda s=theirs: s.fit(a, b.T).solve(),
        )
    yield Work(
        "lstsq, NNLS",
        a,
        lambda a: js.lstsq(a, b, js.NNLS()).coefficients,
        lambda: [nnls(a, column) for column in b.T],
    )


def models(scale: int) -> Iterator[Work]:
    x, t = rossler(700 * scale)
    problem, times = js.ode(x, t), t[: 70 * scale]
    model, peer = js.fit(problem, js.STLSQ(0.1)), ps.SINDy(stlsq()).fit(x, STEP)
    members = js.ensemble(problem, js.STLSQ(0.1), key=KEY, size=100)

    def simulated() -> np.ndarray:
        return peer.simulate(x[0], times, integrator_kws={"method": "LSODA", **tolerances(x)})

    yield Work("predict", x, model.predict, lambda: peer.predict(x))
    yield Work(
        "derivative_error",
        x,
        lambda x: js.scores.derivative_error(model, js.ode(x, t)),
        lambda: peer.score(x, STEP),
    )
    yield Work("simulate", x[0], lambda start: js.simulate(model, start, times), simulated)
    yield Work("forecast", x[0], lambda start: js.forecast(members, start, times), simulated, 100)
    yield Work(
        "run_error", x[: len(times)], lambda x: js.scores.run_error(model, x, times), simulated
    )
    yield Work("refine", x[: len(times)], lambda x: js.refine(model, x, times), traceable=False)
    many = js.ensemble(problem, js.STLSQ(0.1), key=KEY, size=700 * scale)
    yield Work("aggregate, intervals", many, lambda many: (js.aggregate(many), js.intervals(many)))

    def saved(many: js.Model) -> js.Model:
        with tempfile.TemporaryDirectory() as folder:
            js.save(path := Path(folder, "model.npz"), many)
            return js.load(path)

    yield Work("save, load", many, saved, traceable=False)
    yield Work("equations", model, js.equations, peer.equations, traceable=False)


def reduced_models(scale: int) -> Iterator[Work]:
    t = np.linspace(0, 2, 300 * scale)  # later the rod runs away, and its model blows up
    x = heated_rod(np.cos, t, 120)
    basis, u = js.rom.pod(x, 5), np.cos(t)
    q = np.asarray(basis.compress(x)).T

    def inferred() -> opinf.models.ContinuousModel:
        model = opinf.models.ContinuousModel("cAHB", opinf.lstsq.L2Solver(0.01))
        q = np.asarray(basis.vectors) @ x.T
        return model.fit(q, opinf.ddt.ddt_uniform(q, t[1]), u)

    def infer(x: Any) -> js.rom.ReducedModel:
        return js.rom.fit(x, t, basis, "cAHB", js.Tikhonov(0.01), u=u)

    rom, peer = infer(x), inferred()
    yield Work("rom.pod", x, lambda x: js.rom.pod(x, 5), lambda: opinf.basis.PODBasis(5).fit(x.T))
    yield Work("rom.fit", x, infer, inferred)
    yield Work(
        "rom.simulate",
        x[0],
        lambda start: rom.simulate(start, t, u=jax.numpy.cos),
        lambda: (
            peer.predict(q[:, 0], t, np.cos, method="LSODA", **tolerances(q.T)).T
            @ np.asarray(basis.vectors)
        ),
    )


def fields(scale: int) -> Iterator[Work]:
    t, s = np.linspace(0, 1, 40 * scale), np.linspace(0, 2 * np.pi, 90, endpoint=False)
    u = sum(np.exp(-0.05 * k**2 * t[:, None]) * np.sin(k * (s - t[:, None]) + k) for k in (1, 2, 4))
    u, space, library = noisy(u, 0.001), {"x": s}, js.library.pde(2, 3)
    points = np.stack(np.meshgrid(s, t, indexing="ij"), axis=-1)

    strong_terms, weak_terms = (
        kind(ps.PolynomialLibrary(2, include_bias=False), 3, grid, include_bias=True, **options)
        for kind, grid, options in [
            (ps.PDELibrary, s, {"diff_kwargs": {"is_uniform": True}}),
            (ps.WeakPDELibrary, points, {}),
        ]
    )

    def peer(terms: Any) -> ps.SINDy:
        return ps.SINDy(stlsq(0.02), terms).fit(u.T[..., None], t[1])

    def weak() -> ps.SINDy:
        return peer(weak_terms)

    solver, model = js.STLSQ(0.02), js.discover_pde(u, t, space, library)
    yield Work(
        "pde",
        u,
        lambda u: js.fit(js.pde(u, t, space, library), solver),
        lambda: peer(strong_terms),
    )
    yield Work("weak_pde", u, lambda u: js.fit(js.weak_pde(u, t, space, library), solver), weak)
    yield Work("discover_pde", u, lambda u: js.discover_pde(u, t, space, library), weak)
    yield Work("simulate_pde", u[0], lambda start: js.simulate_pde(model, start, t, space))


GROUPS = (derivatives, fits, least_squares, models, reduced_models, fields)
