"""Data as users bring it: the same answer as clean data, or a message that names the cause."""

import diffrax
import numpy as np
import pandas as pd
import pytest
from checks import assert_recovers, kept
from systems import LORENZ, OSCILLATOR, integrate, lorenz, oscillator, van_der_pol

import jsindy as js

X, T = lorenz()
OSC, OSC_T = oscillator()
ROUTES = {
    "discover": js.discover,
    "fit": lambda *data, **options: js.fit(js.ode(*data, **options)),
}


@pytest.fixture(params=ROUTES)
def find(request, float32):
    """Each default route, in the precision that most users have."""
    return ROUTES[request.param]


@pytest.mark.slow
def test_any_units(find):
    model = find(X * [1e6, 1, 1e-6], T * 1e3)
    assert (np.asarray(model.support) == (LORENZ != 0)).all()
    np.testing.assert_allclose(model.coefficient("x2", "x0 x1"), 1e-15, rtol=1e-3)


@pytest.mark.slow
def test_large_offsets(find):
    t = np.arange(2000) * 0.005
    assert_recovers(find(293.15 + 5 * np.exp(-t / 2), t), np.array([[146.575, -0.5]]), 1e-3)
    truth = OSCILLATOR + np.outer([-540, 660], np.eye(6)[0])
    assert_recovers(find(OSC + 300, OSC_T), truth, 1e-3)


@pytest.mark.slow
def test_equations_of_very_different_size(find):
    t = np.arange(2000) * 1e-4
    x = integrate(lambda _, s: [s[1], -1e5 * s[0] - 40 * s[1]], [1, 0], t)
    assert_recovers(find(x, t), np.array([[0, 0, 1], [0, -1e5, -40]]), 1e-3)


DATES = pd.date_range("2024-03-01", periods=2000, freq="10ms")


@pytest.mark.parametrize(
    "t",
    [
        OSC_T + 1.7e9,
        pd.Series(OSC_T),
        OSC_T.astype(np.float32),
        list(OSC_T),
        OSC_T[:, None],
        DATES,
        DATES.to_numpy(),
        DATES.tz_localize("UTC"),
        pd.Series(DATES),
        DATES - DATES[0],
        list(DATES.to_pydatetime()),
        np.timedelta64(10, "ms"),
        pd.Timedelta("10ms"),
    ],
    ids=lambda t: type(t).__name__,
)
def test_times_in_any_form(t, find):
    model = find(OSC, t)
    assert_recovers(model, OSCILLATOR, 1e-3)
    assert ("seconds" in str(model)) == (np.asarray(t).dtype.kind != "f")


def test_int64_time_stamps(find):
    assert_recovers(
        find(OSC, 1_700_000_000_000_000_000 + 10**7 * np.arange(2000)), OSCILLATOR / 1e9, 1e-3
    )


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        list,
        lambda x: x.astype(">f8"),
        lambda x: pd.DataFrame(x).convert_dtypes(),
        lambda x: x[None],
    ],
)
def test_states_in_any_form(form, find):
    assert_recovers(find(form(OSC), OSC_T), OSCILLATOR, 1e-3)


@pytest.mark.slow
def test_counts(find):
    t = np.arange(300) * 0.01
    assert_recovers(find(np.round(250 * np.exp(-t)).astype(np.uint8), t), np.array([[0, -1]]), 0.02)


@pytest.mark.slow
def test_frames_keep_their_names_and_align_their_columns(find):
    frame = pd.DataFrame(OSC, columns=["θ (rad)", "<b>"])
    model = find([frame[:1000], frame[1000:][["<b>", "θ (rad)"]]], 0.01)
    assert str(model).splitlines()[0] == "θ (rad)' = -0.2000 θ (rad) + 2.000 <b>"


@pytest.mark.slow
def test_random_times(find):
    model = find(*oscillator(np.sort(np.random.default_rng(0).uniform(0, 20, 400))))
    assert_recovers(model, OSCILLATOR, 0.01)


@pytest.mark.slow
def test_gaps_and_missing_values(find):
    x = X.copy()
    x[500:509, 1] = np.nan
    rows = np.r_[:2000, 3000:5000]
    model = find(x[rows], T[rows])
    assert_recovers(model, LORENZ, 1e-3)
    assert model.rows == 3991


@pytest.mark.slow
def test_many_short_runs(find):
    runs = [lorenz(1001, 0.01)[0][i : i + 5] for i in range(0, 1000, 5)]
    assert_recovers(find(runs, 0.01), LORENZ, 0.02)


@pytest.mark.parametrize(
    "rows", [np.arange(2000)[::-1], np.random.default_rng(0).permutation(2000)]
)
def test_rows_in_any_order(rows, find):
    assert_recovers(find(OSC[rows], OSC_T[rows]), OSCILLATOR, 1e-3)


@pytest.mark.slow
def test_complex_states(find):
    model = find(np.exp((-0.2 + 2j) * OSC_T), OSC_T, names="z")
    assert str(model) == "z' = (-0.2000+2.000i) z"
    np.testing.assert_allclose(
        js.simulate(model, 1, [0, 1]).states[-1], np.exp(-0.2 + 2j), rtol=1e-3
    )


@pytest.mark.slow
def test_position_alone(find):
    x, t = van_der_pol()
    model = find(x[:, 0], t, js.library.polynomial(3), order=2, names=["x"])
    assert kept(model) == [["x", "x'", "x^2 x'"]]
    np.testing.assert_allclose(js.simulate(model, x[0], t).states, x, atol=0.01)


@pytest.mark.slow
def test_stiff_rates_on_logarithmic_times(find):
    t = np.geomspace(1e-5, 5, 500)
    x = np.exp(-np.outer(t, [1000, 1]))
    model = find(x, t)
    assert kept(model) == [["x0"], ["x1"]]
    np.testing.assert_allclose(
        js.simulate(model, x[0], t, solver=diffrax.Kvaerno5()).states, x, atol=1e-3
    )


@pytest.mark.slow
def test_spikes_are_set_aside_and_listed(dtype):
    x, rows = X.copy(), np.random.default_rng(0).choice(5000, 25, replace=False)
    x[rows, rows % 3] += 50
    x[0, 1] = -999
    model = js.discover(x, T)
    assert_recovers(model, LORENZ, 1e-4)
    assert set(model.report.outlier_rows) == {0, *rows}


@pytest.mark.slow
def test_coarse_sampling(dtype):
    assert_recovers(js.discover(*lorenz(400, 0.05)), LORENZ, 0.01)


@pytest.mark.slow
def test_dependent_states_give_the_sparsest_model_and_a_warning(find):
    t = np.linspace(0, 20, 1000)
    x = integrate(
        lambda _, s: [-1.5 * s[0] * s[1], 1.5 * s[0] * s[1] - 0.5 * s[1], 0.5 * s[1]],
        [0.99, 0.01, 0],
        t,
    )
    with pytest.warns(
        js.FitWarning,
        match=r"1\.00 S \+ 1\.00 I \+ 1\.00 R = 1\.00|R = 1\.000 - 1\.000 S - 1\.000 I",
    ):
        model = find(x, t, names=list("SIR"))
    assert kept(model) == [["S I"], ["I", "S I"], ["I"]] and model.status == js.Status.NOT_UNIQUE


@pytest.mark.slow
def test_a_constant_state(find):
    with pytest.warns(js.FitWarning, match=r"x2 = 3\.00"):
        model = find(np.column_stack([OSC, np.full(2000, 3)]), OSC_T)
    assert kept(model) == [["x0", "x1"], ["x0", "x1"], []]


@pytest.mark.slow
def test_a_library_that_lacks_a_term(dtype):
    with pytest.warns(js.FitWarning, match="library lacks a term"):
        js.discover(*van_der_pol(), js.library.polynomial(2))


def test_feedback_hides_the_plant(find):
    x = np.exp(-2 * OSC_T)
    with pytest.raises(js.FitError, match=r"u0 is a function of the states.*-3\.000 x0"):
        find(x, OSC_T, u=-3 * x)


def changed(array, index, value):
    array = array.astype(type(value) if isinstance(value, float) else object)
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("x", "t", "options", "message"),
    [
        (OSC.T, OSC_T, {}, r"\(2, 2000\).*x\.T"),
        (OSC.T, 0.01, {}, r"x\.T"),
        (OSC, changed(OSC_T, 8, OSC_T[7].item()), {}, "Row 8 of t repeats"),
        (changed(OSC, (5, 1), np.inf), OSC_T, {}, "Row 5 of column 1 of x is infinite"),
        (pd.DataFrame({"a": OSC[:, 0], "note": "ok"}), OSC_T, {}, "Row 0 of column 'note'"),
        (OSC, np.tile(OSC_T[:500], 4), {}, "row 500.*list"),
        ([OSC, OSC[:2]], 0.01, {}, "Run 1 has 2 samples"),
        (OSC[:10], OSC_T[:10], {"u": np.ones(9)}, "9 rows for 10 times"),
        (OSC, (OSC_T + 1e4).astype(np.float32), {}, r"0\.00098.*0\.01"),
        (
            np.ones((100, 60)),
            1.0,
            {"library": js.library.polynomial(6)},
            "90,858,768 terms.*20,000",
        ),
        (OSC, -0.01, {}, "positive"),
        (OSC * np.nan, OSC_T, {}, "missing"),
    ],
)
def test_mistakes_are_named(x, t, options, message, find):
    with pytest.raises(ValueError, match=message):
        find(x, t, **options)


def test_fewer_rows_than_terms_are_refused():
    with pytest.raises(ValueError, match="8 rows for 20 terms"):
        js.fit(js.ode(X[:8], T[:8], js.library.polynomial(3)))
