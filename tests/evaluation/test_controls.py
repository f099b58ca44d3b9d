"""Each fault is flagged for its own reason, and a fresh draw is not flagged."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fetsgan_jax import evaluate
from fetsgan_jax.errors import InputError
from tests.support import correlated, patients, prices

REAL, FRESH = correlated(), correlated(seed=1)
RNG = np.random.default_rng


def test_a_fresh_draw_passes_on_nineteen_seeds_of_twenty():
    assert (
        sum(not evaluate(correlated(seed=s), correlated(seed=100 + s)).flags for s in range(20))
        >= 19
    )


@pytest.mark.parametrize(
    ("synthetic", "flag", "alone"),
    [
        (REAL, "copied", True),
        (REAL + RNG(0).normal(0, 0.15, REAL.shape), "copied", True),
        (RNG(0).permutation(REAL.reshape(-1, 10, 3)).reshape(-1, 3) + 0.001, "copied", False),
        (np.c_[FRESH[:, :2], REAL[:, 2] + 0.001], "copied", False),
        (np.tile(FRESH[:50], (60, 1)), "collapsed", False),
        (RNG(0).permutation(FRESH), "dynamics", False),
        (
            np.column_stack([np.roll(x, 700 * i) for i, x in enumerate(FRESH.T)]),
            "correlation",
            False,
        ),
        (FRESH * [1, 2, 1], "scale", False),
    ],
    ids=[
        "copy",
        "noisy copy",
        "spliced",
        "one column",
        "repeated",
        "shuffled time",
        "shuffled columns",
        "scaled",
    ],
)
def test_faults_in_one_long_series(synthetic, flag, alone):
    flags = evaluate(REAL, synthetic).flags
    assert flags == [flag] if alone else flag in flags
    assert not ({"copied", "collapsed", "scale"} - {flag}) & set(flags) or flag == "collapsed"


def test_entities_with_a_dropped_mode_or_one_sequence_or_unequal_counts():
    def draw(count, seed, modes=2):
        shift = 6.0 * (np.arange(count) % modes)
        return correlated(24 * count, seed).reshape(count, 24, 3) + shift[:, None, None]

    assert evaluate(draw(200, 0), draw(50, 1)).flags == []
    assert "coverage" in evaluate(draw(200, 0), draw(50, 1, modes=1)).flags
    assert evaluate(draw(200, 0), draw(1, 1).repeat(100, 0)).flags[0] == "collapsed"


def test_a_gaussian_copula_of_prices_has_the_wrong_dynamics():
    real = prices(3000)
    windows = np.lib.stride_tricks.sliding_window_view(real, 24, 0).swapaxes(1, 2).reshape(-1, 120)
    scores = stats.norm.ppf(stats.rankdata(windows, axis=0) / (len(windows) + 1))
    drawn = stats.norm.cdf(RNG(0).multivariate_normal(np.zeros(120), np.cov(scores.T), 500))
    copula = np.transpose([np.quantile(x, u) for x, u in zip(windows.T, drawn.T, strict=True)])
    found = evaluate(real, copula.reshape(-1, 24, 5))
    assert found.scores["discriminator"].failed
    assert {"dynamics", "rules"} <= set(found.flags)
    assert "copied" not in found.flags
    assert evaluate(real, prices(3000, seed=1)).flags == []


def test_rescaling_a_column_changes_no_score():
    plain, scaled = (evaluate(REAL * units, FRESH * units).scores for units in (1, [1e9, 1e-3, 1]))
    assert {n: s.value for n, s in scaled.items()} == pytest.approx(
        {n: s.value for n, s in plain.items()}, abs=1e-3
    )


def test_labels_holes_and_endings_are_judged():
    real, fresh = patients(), patients(seed=1)
    last = ~fresh.patient.duplicated(keep="last")
    wrong = fresh.assign(
        note="=1+1", upper=fresh.upper.fillna(120), lower=fresh.lower.mask(last, 95)
    )
    assert evaluate(real, fresh, holdout=patients(30, 2), id="patient").flags == []
    scores = evaluate(real, wrong, id="patient").scores
    assert all(scores[name].failed for name in ("labels", "missing", "endings"))
    assert not scores["starts"].failed
    with pytest.raises(InputError, match=r"synthetic data.*no column 'sugar'"):
        evaluate(real, fresh.drop(columns="sugar"), id="patient")


def test_the_report_is_self_contained_keeps_names_as_text_and_hides_real_series():
    names = ["<script>alert(1)</script>", "$a_b^$", "c"]
    found = evaluate(*(pd.DataFrame(x, columns=names) for x in (REAL, REAL[::-1] * 2)))
    page, shown = found.to_html(), found.to_html(show_real=True)
    assert "<script" not in page
    assert html.escape(names[0]) in page
    assert all(source.startswith("data:") for source in re.findall('(?:src|href)="(.*?)"', page))
    assert page.index("level or spread is wrong") < page.index("<img")
    assert all(text in page for text in ("not a privacy guarantee", "--holdout"))
    assert shown.count("<img") == page.count("<img") + 1
    assert re.search("<img.*?>", shown)[0] != re.search("<img.*?>", page)[0]
