"""`estimate` on public measured data, against the published fits and plain least squares."""

import numpy as np
import pytest
from public import need, need_table
from systems import (
    INFLUENZA,
    PINENE,
    TANKS_GUESS,
    concentration,
    influenza,
    oral_dose,
    pinene,
    rmse,
    tanks,
)

import jsindy as js

pytestmark = pytest.mark.slow


def test_the_published_rates_of_pinene_are_within_a_standard_error(dtype):
    shares = need_table("pinene").set_index("t_min")
    guess, start = dict.fromkeys(PINENE, 1e-4), shares.iloc[0].to_dict()
    model = js.estimate(pinene, guess, shares, shares.index, x0=start)
    for name, published in PINENE.items():
        assert abs(model.constants[name] - published) < model.constant_errors[name] < published / 2


@pytest.mark.parametrize("factors", [(1, 1), (10, 10), (10, 0.1), (0.1, 10), (0.1, 0.1)], ids=str)
def test_influenza_from_guesses_up_to_ten_times_off(factors, dtype):
    cases = need_table("flu").set_index("day")[["in_bed"]]
    guess = {name: by * rate for (name, rate), by in zip(INFLUENZA.items(), factors, strict=True)}
    model = js.estimate(influenza, guess, cases, cases.index, x0={"S": 762})
    for name, reference in INFLUENZA.items():
        assert model.constants[name] == pytest.approx(reference, rel=0.1)


def test_theophylline_with_constants_by_subject(dtype):
    subjects = [part for _, part in need_table("theoph").groupby("Subject")]
    model = js.estimate(
        oral_dose,
        {"ka": 1.0, "ke": 0.1, "V": 0.5},
        [part[["conc"]] for part in subjects],
        [part.Time for part in subjects],
        x0=[{"gut": part.Dose.iloc[0], "conc": 0} for part in subjects],
        varying=["ka", "ke", "V"],
    )
    dose, t, measured = np.stack([part[["Dose", "Time", "conc"]] for part in subjects]).T
    found = concentration(dose, t, **{name: np.asarray(c) for name, c in model.constants.items()})
    assert rmse(found.ravel(), measured.ravel()) <= 0.7
    assert model.rows == 132


def test_the_cascaded_tanks_on_their_test_record(dtype):
    need("tanks.csv")
    record, test = js.datasets.tanks(), js.datasets.tanks(held_out=True)
    with pytest.warns(js.FitWarning, match="does not follow"):  # The sensor is finer than the form.
        model = js.estimate(tanks, TANKS_GUESS, record[["level"]], record.index, u=record[["pump"]])
    run = js.simulate(model, model.report.states[0], test.index, u=test[["pump"]])
    assert rmse(np.minimum(run.states[:, 0], 10), test.level) <= 0.28
