"""What an evaluation says, and its page."""

import base64
import html
import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from fetsgan_jax import evaluate
from fetsgan_jax.errors import InputError
from fetsgan_jax.evaluation import judges, learned, published, wording
from fetsgan_jax.evaluation.assessment import assess
from fetsgan_jax.evaluation.estimates import Groups
from fetsgan_jax.evaluation.flags import CheckFailed
from fetsgan_jax.schema.table import read_table
from tests.evaluation.processes import clinic, load, market, memory, tickers
from tests.support import correlated

REAL = correlated(1000)


def charts(page):
    """The texts in each picture, which must be well-formed."""
    images = (base64.b64decode(x) for x in re.findall(r'base64,(.*?)"', page))
    return [[text.strip() for text in ElementTree.fromstring(x).itertext()] for x in images]


def test_the_page_is_self_contained_keeps_names_as_text_and_hides_real_series():
    names = ["<script>alert(1)</script>", "$a_b^${}", "c"]
    found = evaluate(*(pd.DataFrame(x, columns=names) for x in (REAL, REAL[::-1] * 2)))
    page, shown = found.to_html(), found.to_html(show_real=True)
    assert "<script" not in page
    assert html.escape(names[0]) in page
    assert any(names[0] in texts for texts in charts(shown))
    assert all(source.startswith("data:") for source in re.findall('(?:src|href)="(.*?)"', page))
    assert page.index("level or spread is wrong") < page.index("<img")
    assert all(text in page for text in ("not a privacy guarantee", "--holdout"))
    assert shown.count("<img") == page.count("<img") + 1
    assert re.search("<img.*?>", shown)[0] != re.search("<img.*?>", page)[0]


@pytest.mark.parametrize(
    ("process", "id", "title", "table", "label"),
    [
        (market, None, "Paths", "Value at risk", "start = 100"),
        (load, None, "Profiles and duration curves", "Peaks", "18:00"),
        (
            clinic,
            "patient",
            "Entities",
            "Transitions of stage",
            "days from the first row to the last",
        ),
    ],
)
def test_the_page_leads_with_what_its_users_look_at(process, id, title, table, label):
    page = evaluate(process(0, 400), process(1, 400), id=id).to_html()
    assert re.search("<h2>(.*?)</h2>", page)[1] == title
    assert table in page
    assert any(label in texts for texts in charts(page))


def test_findings_advice_and_failing_on_a_flag():
    table = read_table(REAL)
    rows = table.schema.read(correlated(1000, seed=1) * [1000, 1, 1])
    found = assess(table.schema, table.rows, rows)
    assert "Check the units" in found.verdict
    assert "--m" not in found.verdict
    assert "--missing" in assess(table.schema, table.rows, rows, quick=True).verdict
    facts = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    figure = facts["scores"]["scale"]["figures"][0]
    assert figure["column"] == "c0"
    assert figure["synthetic"] / figure["real"] == pytest.approx(1000, rel=0.3)
    found.fail_on("copied,rules")
    for flags in ("copied, scale", ["scale"], "any"):
        with pytest.raises(CheckFailed, match="scale"):
            found.fail_on(flags)
    with pytest.raises(InputError, match="no flag 'copy'"):
        found.fail_on("copy")


def test_a_panel_and_an_id_of_two_columns():
    real, fresh = (tickers(s).assign(ticker=lambda x: x.ticker.str[2:]) for s in (0, 1))
    found = evaluate(real, fresh, panel="ticker")
    assert found.flags == []
    assert "cross_correlation" in found.scores
    real, fresh = (clinic(s, 60).assign(site=lambda x: x.age % 2) for s in (0, 1))
    assert "lengths" in evaluate(real, fresh, id="site,patient").scores


@pytest.mark.parametrize(
    "synthetic",
    [
        REAL[:1],
        REAL[:5] + 1,
        np.zeros((500, 3)),
        REAL * 1e150,
        np.where([0, 1, 0], np.nan, REAL + 1),
    ],
    ids=["one row", "five rows", "constant", "vast", "a blank column"],
)
@pytest.mark.filterwarnings("error::RuntimeWarning:fetsgan_jax.evaluation")
def test_hopeless_output_gets_a_report(synthetic):
    found = evaluate(REAL, synthetic)
    json.dumps(found.to_dict(), allow_nan=False)
    charts(found.to_html(show_real=True))
    assert found.flags or found.unjudged


def test_tables_that_cannot_be_compared_are_refused():
    with pytest.raises(InputError, match=r"synthetic data.*no column 'pulse'"):
        evaluate(clinic(0, 30), clinic(1, 30).drop(columns="pulse"), id="patient")
    with pytest.raises(InputError, match="too few rows"):
        evaluate(REAL[:10], REAL)


def test_published_scores_tell_a_shifted_copy_from_fresh_data(monkeypatch):
    tiny = judges.Judge(width=4, layers=1, steps=150, batch_size=32)
    monkeypatch.setattr(judges, "paper_judge", lambda steps: tiny)
    monkeypatch.setattr(judges, "common_judge", lambda channels: tiny)
    monkeypatch.setattr(published, "COMMON_FORECAST_STEPS", 5)
    real, fresh = (correlated(4000, seed).reshape(-1, 8, 3)[..., :1] for seed in (0, 1))
    good, bad = (evaluate(real, x, published=True) for x in (fresh, fresh + 20))
    assert (
        good.to_dict()["discriminative"]["mean"]
        < 0.15
        < 0.3
        < bad.published["discriminative"]["mean"]
    )
    assert "mae_1_step" in good.to_html()


def test_auc_counts_ties_as_half():
    labels = np.array([True, True, False, False])
    assert learned.auc(np.ones(4), labels) == 0.5
    assert learned.auc(np.array([2, 1, 1, 0]), labels) == 0.875


def test_the_jackknife_gives_the_error_of_a_mean_with_memory():
    draws = memory(np.random.default_rng(0), 0.9, 4800, 200).T
    groups = Groups(np.arange(4800) // 200, (1, 24))
    errors = np.sqrt([groups.mean(x).variance[0] for x in draws])
    assert errors.mean() == pytest.approx(np.sqrt(19 / 4800), rel=0.15)


def test_numbers_as_people_write_them():
    assert [wording.number(x) for x in (8000, 1234.56, 0.012345, 3e-7)] == [
        "8,000",
        "1,230",
        "0.0123",
        "3e-07",
    ]
    assert wording.number(1012.34, resolution=0.5) == "1,012.3"
    assert [wording.percent(x) for x in (0.5, 0.00123, 0.998)] == ["50%", "0.12%", "99.8%"]
    assert [wording.growth(np.log(x)) for x in (1.93, 1e-4)] == ["+93%", "-99.99%"]
