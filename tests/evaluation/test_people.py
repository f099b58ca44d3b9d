"""One copied person is found, and the report itself shows nobody."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest

from fetsgan_jax import evaluate
from fetsgan_jax.evaluation.assessment import QUALITY_CHECKS, copies_found
from fetsgan_jax.evaluation.disclosure import Distribution, roundest
from fetsgan_jax.evaluation.scores import NotJudged
from fetsgan_jax.schema.table import read_table
from tests.evaluation.processes import clinic, purchases, tickers

RNG = np.random.default_rng
REAL, FRESH = clinic(0, 1000), clinic(1, 1000)


def entity(frame, id, rows):
    """One entity of so many rows, under a new id."""
    sizes = frame.groupby(id).size()
    return frame[frame[id] == sizes.index[sizes == rows][0]].assign(**{id: "new"})


@pytest.mark.parametrize("noise", [0, 0.01])
def test_one_real_patient_among_a_thousand(run_check, noise):
    copy = entity(REAL, "patient", 6).assign(age=20, income=1.0)
    copy[["marker", "pulse"]] *= 1 + RNG(0).normal(0, noise, (6, 2))
    flags, score = run_check("copied_entities", REAL, pd.concat([FRESH, copy]), id="patient")
    assert flags == ("copied",)
    assert "in 1 of the 1,001 synthetic series (number 1,001 from" in score.figures[0].text


def test_entities_of_one_and_two_rows():
    real, fresh = purchases(0), purchases(1)
    assert evaluate(real, fresh, id="customer").flags == []
    for rows in (1, 2):
        copied = pd.concat([fresh, entity(real, "customer", rows)])
        assert evaluate(real, copied, id="customer").flags == ["copied"]
    real, fresh = (x.drop_duplicates("patient") for x in (REAL, FRESH))
    assert evaluate(real, fresh, id="patient").flags == []
    copied = pd.concat([fresh, real[7:8].assign(patient="new", email="new@example.org")])
    assert evaluate(real, copied, id="patient").flags == ["copied"]


def test_real_ids_and_withheld_values_but_not_mere_numbering():
    real, fresh = clinic(0, 60), clinic(1, 60)
    first = fresh.patient == fresh.patient[0]

    def failing(real, synthetic, **options):
        found = evaluate(real, synthetic, id="patient", **options).scores.get("copied_identifiers")
        return found.columns if found and found.failed else ()

    known = fresh.assign(patient=fresh.patient.mask(first, real.patient[0]))
    assert failing(real, known) == ("patient",)
    assert failing(real, known, public="patient") == ()
    assert failing(real, fresh.assign(email=fresh.email.mask(first, real.email[0]))) == ("email",)
    numbered = (x.assign(patient=pd.factorize(x.patient)[0] + 1) for x in (real, fresh))
    assert failing(*numbered) == ()


def test_rare_combinations_of_static_values(run_check):
    own = pd.factorize(FRESH.patient)[0]
    people = REAL.drop_duplicates("patient").iloc[own]
    stolen = FRESH.assign(**{name: people[name].to_numpy() for name in ("arm", "age", "income")})
    assert run_check("copied_static", REAL, stolen, id="patient")[0] == ("copied",)
    assert run_check("copied_static", REAL, FRESH, id="patient")[0] == ()


def test_the_membership_test_finds_blurred_copies(run_check):
    blurred = REAL.assign(pulse=REAL.pulse + RNG(0).normal(0, 5, len(REAL)))
    flags, score = run_check("membership", REAL, blurred, clinic(2, 200), id="patient")
    assert flags == ("copied",)
    assert score.value > 0.9
    flags, score = run_check("membership", REAL, FRESH, clinic(2, 200), id="patient")
    assert flags == ()
    assert (score.value, score.reference) == (pytest.approx(0.1, abs=0.06), 0.1)


def test_a_held_out_part_of_another_kind_shows_no_membership(run_check):
    others = clinic(2, 200).assign(pulse=lambda x: x.pulse + 20)
    with pytest.raises(NotJudged, match="another kind"):
        run_check("membership", REAL, FRESH, others, id="patient")


def test_a_model_that_learned_half_of_a_few_curves():
    def curves(seed, count):
        waves = np.sin(np.arange(60)[:, None] * np.arange(1, 5) / 19)
        return (RNG(seed).normal(size=(count, 4)) @ waves.T)[..., None]

    table = read_table(real := curves(0, 15))
    half = np.r_[real.repeat(2, 0) + RNG(0).normal(0, 0.03, (30, 60, 1)), curves(2, 30)]
    assert copies_found(table.schema, table.rows, table.schema.read(half))
    assert not copies_found(table.schema, table.rows, table.schema.read(curves(1, 60)))


@pytest.mark.parametrize(
    ("real", "synthetic", "id", "column"),
    [
        (clinic(0, 6), clinic(1, 80), "patient", "pulse"),
        (clinic(0, 80), clinic(1, 80), "patient", "pulse"),
        (
            tickers(0).assign(close=lambda x: RNG(0).normal(x.close, 30)),
            tickers(1),
            "ticker",
            "close",
        ),
    ],
)
def test_nothing_shown_depends_on_how_extreme_one_person_is(real, synthetic, id, column):
    """If it did, their values could be worked out from it."""

    def shown(size):
        own, table = real[id] == real[id][0], real.copy()
        table.loc[own, column] = size * (50.0 + np.arange(own.sum()) ** 2)
        if "event" in table:
            table["income"] = table.income.mask(own, 1000.0 * size)
            table["event"] = table.event.mask(own, "a secret illness")
        found = evaluate(table, synthetic, id=id)
        # The checks that search or learn give shares and errors, which tell of no value.
        told = [
            check.name for check in QUALITY_CHECKS if check.name not in ("repetition", "spectrum")
        ]
        scores = {name: score for name, score in found.scores.items() if name in told}
        page = dataclasses.replace(found, scores=scores).to_html()
        assert "secret" not in page + json.dumps(found.to_dict())
        return page

    assert shown(1024) == shown(65536)


def test_a_copy_is_not_drawn():
    real = clinic(0, 60)
    found = evaluate(real, real, id="patient")
    assert ": examples" not in found.to_html()
    assert ": examples" in found.to_html(show_real=True)
    alone = evaluate(real, real[real.patient == real.patient[0]], id="patient")
    assert alone.flags == ["copied"]
    assert "<img" not in alone.to_html()
    assert "fewer than 5 synthetic series" in alone.unjudged["scale"]


def test_quantiles_are_means_of_five_entities_and_levels_are_round():
    values = RNG(0).lognormal(10, 1, 200)
    distribution, ordered = Distribution(values, np.arange(200)), np.sort(values)
    shares = np.linspace(0, 1, 21)
    quantiles, levels = distribution.quantiles(shares), distribution.levels(shares)
    assert not np.isin([*quantiles, *levels], values).any()
    assert ordered[4] <= min(*quantiles, *levels) and max(*quantiles, *levels) <= ordered[-5]
    np.testing.assert_allclose(quantiles[2:-2], np.quantile(values, shares[2:-2]), rtol=0.05)
    assert not len(Distribution(values, np.arange(200) % 4))
    assert [roundest(7790, 8240, 7900), roundest(0.0121, 0.0164, 0.013)] == [8000, 0.015]
