"""Each check fails on its own fault, with the right flag and figures, and passes a fresh draw."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fetsgan_jax import evaluate
from fetsgan_jax.evaluation.assessment import CHECKS
from tests.evaluation.processes import (
    clinic,
    load,
    market,
    memory,
    meter,
    paths,
    purchases,
    tickers,
)
from tests.support import correlated, prices

RNG = np.random.default_rng
REAL = {
    "steady": correlated(),
    "load": load(0),
    "market": market(0, 4000, 6),
    "tickers": tickers(0),
    "meter": meter(0),
    "clinic": clinic(0),
}
IDS = {"tickers": "ticker", "clinic": "patient"}
FRESH, LOAD, MARKET, CLINIC = correlated(seed=1), load(1), market(1, 4000, 6), clinic(1)
DAY = LOAD.time.dt.date


def replayed():
    """A fresh load whose daily means are mostly the real ones."""
    own, real = (x.demand.groupby(DAY).transform("mean") for x in (LOAD, REAL["load"]))
    return LOAD.assign(demand=LOAD.demand + 0.7 * (real - own))


def scenarios(**faults):
    return paths(market, 40, 1, rows=253, stocks=6, **faults)


def one_path_explodes():
    frame = scenarios()
    frame.loc[frame.synthetic_id == 3, "stock1"] *= np.exp(np.linspace(0, 12, 253))
    return frame


def thin_tails():
    returns = np.log(MARKET.iloc[:, :6]).diff().fillna(0)
    return MARKET.assign(**100 * np.exp(returns.clip(-0.022, 0.022).cumsum()))


def some_rows(frame, count):
    return RNG(0).permutation(len(frame)) < count


# A check, the flag that it raises, the real process, a faulty draw, and words of its finding.
FAULTS = [
    ("copied_rows", "copied", "steady", lambda: REAL["steady"], "is 100%"),
    ("copied_rows", "copied", "steady", lambda: np.r_[FRESH, REAL["steady"][50:62]], "runs of"),
    (
        "copied_windows",
        "copied",
        "steady",
        lambda: REAL["steady"] + RNG(0).normal(0, 0.15, (3000, 3)),
        "single out",
    ),
    (
        "copied_pieces",
        "copied",
        "steady",
        lambda: RNG(0).permutation(REAL["steady"].reshape(-1, 10, 3)).reshape(-1, 3),
        "over 6 rows",
    ),
    (
        "copied_columns",
        "copied",
        "steady",
        lambda: np.c_[FRESH[:, :2], REAL["steady"][:, 2] + 0.001],
        "column c2",
    ),
    ("replayed_calendar", "copied", "load", replayed, "demand departs"),
    ("repetition", "collapsed", "steady", lambda: np.tile(FRESH[:50], (60, 1)), "is 100%"),
    ("scale", "scale", "steady", lambda: FRESH * [1, 2, 1], "c1 typically lies 2.*too far"),
    (
        "scale",
        "scale",
        "market",
        lambda: MARKET.assign(stock2=1000 * MARKET.stock2),
        "stock2 begins",
    ),
    ("marginals", "distribution", "steady", lambda: FRESH + np.array([0, 0, 1]), "c2 is above"),
    ("labels", "distribution", "clinic", lambda: clinic(1, rare=0.3), "event is '"),
    (
        "missing",
        "distribution",
        "load",
        lambda: LOAD.assign(demand=LOAD.demand.mask(some_rows(LOAD, 1000))),
        "blank in 11%",
    ),
    ("rare_values", "distribution", "clinic", lambda: clinic(1, rare=0.002), "'fall'.*too seldom"),
    ("rules", "rules", "clinic", lambda: clinic(1, final=False), "stage 3 ends a record"),
    (
        "rules",
        "rules",
        "meter",
        lambda: meter(1).assign(total=lambda x: x.total + RNG(0).normal(0, 0.2, 2000)),
        "never falls",
    ),
    (
        "autocorrelation",
        "dynamics",
        "steady",
        lambda: RNG(0).permutation(FRESH),
        "too low; the real data has 0.[78]",
    ),
    ("changes", "dynamics", "steady", lambda: RNG(0).permutation(FRESH), "The change in c"),
    ("spectrum", "dynamics", "steady", lambda: RNG(0).permutation(FRESH), "cycles of about"),
    (
        "volatility",
        "dynamics",
        "market",
        lambda: market(1, 4000, 6, crises=0),
        "size of a change.*too low",
    ),
    (
        "label_changes",
        "dynamics",
        "load",
        lambda: LOAD.assign(holiday=some_rows(LOAD, 96)),
        "steps from True",
    ),
    ("tails", "tails", "market", thin_tails, "too seldom"),
    (
        "runaways",
        "horizon",
        "market",
        lambda: MARKET.assign(stock3=MARKET.stock3.mask(MARKET.index == 99, 0.1)),
        "stock3 leaps",
    ),
    ("runaways", "horizon", "market", one_path_explodes, "stock1 runs away in 2.5%"),
    (
        "runaways",
        "horizon",
        "steady",
        lambda: FRESH + 500 * (np.arange(3000) == 9)[:, None],
        "reaches [56]",
    ),
    (
        "stalls",
        "horizon",
        "meter",
        lambda: meter(1).assign(total=lambda x: x.total.clip(upper=5560)),
        r"unchanged for up to 1\.\d days",
    ),
    (
        "drift",
        "horizon",
        "market",
        lambda: scenarios(drift=0.0026),
        r"in 1 year on average, which is too high",
    ),
    (
        "drift",
        "horizon",
        "steady",
        lambda: FRESH + np.linspace(-3, 3, 3000)[:, None],
        "first quarter",
    ),
    ("outcomes", "horizon", "market", lambda: scenarios(pull=0.05), "too near"),
    (
        "peaks",
        "horizon",
        "load",
        lambda: LOAD.assign(demand=LOAD.demand.clip(upper=5900)),
        r"demand is above 6,\d00 in 0 of 17,520 hours",
    ),
    ("seasons", "horizon", "load", lambda: load(1, season=0), "demand swings.*July to January"),
    (
        "variation",
        "horizon",
        "load",
        lambda: load(1, weather=0.2),
        "averaged over . days?.*too much",
    ),
    (
        "spells",
        "horizon",
        "load",
        lambda: LOAD.assign(
            demand=LOAD.demand.groupby(LOAD.time.dt.hour).transform(
                lambda x: RNG(x.name).permutation(x)
            )
        ),
        "stays so for.*too seldom",
    ),
    (
        "long_memory",
        "horizon",
        "steady",
        lambda: FRESH + 1.6 * np.sin(np.arange(3000) / 10)[:, None],
        "rows later",
    ),
    (
        "opening_hours",
        "calendar",
        "market",
        lambda: MARKET.assign(date=pd.date_range("2010", periods=4000)),
        "S.*days is 14%",
    ),
    ("calendar", "calendar", "load", lambda: load(1, shift=2), r"at \d\d:00"),
    ("calendar", "horizon", "load", lambda: load(1, weekend=0.3), "demand.*(weekends|days)"),
    (
        "quiet_hours",
        "calendar",
        "load",
        lambda: LOAD.assign(
            solar=LOAD.solar.mask(some_rows(LOAD, 200) & (LOAD.time.dt.hour == 2), 0.3)
        ),
        "reaches 0.3",
    ),
    (
        "fixed_dates",
        "calendar",
        "load",
        lambda: LOAD.assign(holiday=np.roll(LOAD.holiday, 120)),
        "1 January in 0%",
    ),
    (
        "co_movement",
        "correlation",
        "tickers",
        lambda: tickers(1, link=0),
        "too low; the real data has 0.3",
    ),
    (
        "cross_correlation",
        "correlation",
        "market",
        lambda: market(1, 4000, 6, link=0.27),
        r"mean correlation.* is 0\.2\d.*has 0\.3",
    ),
    ("joint_extremes", "correlation", "market", lambda: market(1, 4000, 6, crises=0), "too low"),
    ("end_date", "entities", "clinic", lambda: clinic(1, end=2900), "after 2017-0"),
    (
        "final_states",
        "entities",
        "clinic",
        lambda: clinic(1, final=False),
        "stage is 3 has another.*has 0%",
    ),
    (
        "lengths",
        "entities",
        "clinic",
        lambda: CLINIC.assign(arm=CLINIC.arm.map({"drug": "placebo", "placebo": "drug"})),
        "whose arm is",
    ),
    (
        "visit_gaps",
        "entities",
        "clinic",
        lambda: clinic(1, first_gap=365),
        r"first gap in date is over \d+ days in 100%",
    ),
    ("transitions", "entities", "clinic", lambda: clinic(1, worsen=0.07), "stage .* steps from"),
    ("rare_states", "entities", "clinic", lambda: clinic(1, rare=0.002), "at some time 'fall'"),
    ("static", "entities", "clinic", lambda: CLINIC.assign(age=CLINIC.age + 15), "age is above"),
    (
        "starts",
        "entities",
        "clinic",
        lambda: CLINIC.assign(pulse=CLINIC.pulse.where(CLINIC.patient.duplicated(), 90)),
        "first value of pulse",
    ),
    (
        "endings",
        "entities",
        "clinic",
        lambda: CLINIC.assign(pulse=CLINIC.pulse.where(CLINIC.patient.duplicated(keep="last"), 50)),
        "last value of pulse",
    ),
    ("coverage", "coverage", "steady", lambda: FRESH + np.array([6, 6, 6]), "nearby"),
    ("discriminator", "dynamics", "steady", lambda: FRESH.round(), "share of unchanged rows"),
    (
        "forecast",
        "forecast",
        "steady",
        lambda: RNG(0).permutation(FRESH),
        "repeating the last value",
    ),
]


@pytest.mark.parametrize(
    ("name", "flag", "process", "draw", "words"), FAULTS, ids=[x[0] for x in FAULTS]
)
def test_a_fault_raises_its_flag(run_check, name, flag, process, draw, words):
    flags, score = run_check(name, REAL[process], draw(), id=IDS.get(process))
    assert flag in flags
    assert any(re.search(words, figure.text) for figure in score.figures), score.figures


def test_every_check_has_a_control():
    of_people = {"copied_identifiers", "copied_entities", "copied_static", "membership"}
    assert {fault[0] for fault in FAULTS} | of_people == {check.name for check in CHECKS}


@pytest.mark.parametrize(
    ("draw", "options"),
    [
        (lambda seed: load(seed, 45), {}),
        (lambda seed: market(seed, 500, 3), {}),
        (lambda seed: clinic(seed, 100), {"id": "patient"}),
    ],
    ids=["load", "market", "clinic"],
)
def test_a_fresh_draw_passes_all_checks_on_nineteen_seeds_of_twenty(draw, options):
    assert sum(not evaluate(draw(s), draw(100 + s), **options).flags for s in range(20)) >= 19


def test_long_fresh_draws_pass_too():
    for name, fresh in {"load": LOAD, "tickers": tickers(1), "meter": meter(1)}.items():
        found = evaluate(REAL[name], fresh, id=IDS.get(name))
        assert found.flags == [], found


def test_many_paths_and_columns_raise_no_false_alarm():
    found = evaluate(market(0, 600, 12), paths(market, 40, 1, rows=253, stocks=12))
    assert found.flags == [], found


def test_paths_through_one_fortnight_are_not_held_to_the_whole_year():
    found = evaluate(REAL["load"], paths(load, 30, 1, days=14, start="2023-01-01"))
    assert found.flags == [], found
    assert "short stretch of the calendar" in found.unjudged["coverage"]


def test_an_outage_that_returns_on_its_dates_is_a_replay(run_check):
    def with_outage(frame, first):
        return frame.assign(
            demand=frame.demand.mask(
                frame.time.dt.day_of_year.between(first, first + 12), 1000 + frame.demand / 9
            )
        )

    real, later = with_outage(load(0, 365), 100), load(1, 365, start="2022-01-01")
    assert run_check("replayed_calendar", real, with_outage(later, 100))[0] == ("copied",)
    assert run_check("replayed_calendar", real, with_outage(later, 106))[0] == ()


def test_a_copy_raises_nothing_else():
    assert evaluate(REAL["steady"], REAL["steady"]).flags == ["copied"]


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
    assert "Not judged, as the synthetic series have only 24 rows: runaway paths" in found.verdict


def test_a_few_weeks_show_a_lost_weekend(run_check):
    weekdays = [x[x.time.dt.day_of_week < 5] for x in (load(0, 45), load(1, 45))]
    assert run_check("opening_hours", *weekdays)[0] == ()
    assert "calendar" in run_check("opening_hours", weekdays[0], load(1, 45))[0]


def test_rows_that_share_a_time_are_missed(run_check):
    def with_repeats(seed):
        frame = purchases(seed)
        first = frame.groupby("customer").date.transform("first")
        return frame.assign(date=frame.date.mask(some_rows(frame, 300), first))

    real = with_repeats(0)
    assert run_check("rare_values", real, with_repeats(1), id="customer")[0] == ()
    score = run_check("rare_values", real, purchases(1), id="customer")[1]
    assert (
        "The gap between rows is 0 in 0% of the rows, which is too seldom" in score.figures[0].text
    )


def test_erased_special_values_and_exceptions_are_missed():
    def bills(seed):
        rng = RNG(seed)
        price, count = rng.uniform(5, 20, 3000).round(2), rng.integers(1, 9, 3000)
        total = (price * count + 30 * (rng.random(3000) < 0.015)).round(2)
        spent = np.where(rng.random(3000) < 0.02, 1200, (30 + 5 * memory(rng, 0.5, 3000)).round(2))
        return pd.DataFrame({"price": price, "count": count, "total": total, "spent": spent})

    cleaned = bills(1).assign(
        total=lambda x: x.price * x["count"], spent=lambda x: x.spent.replace(1200, 30)
    )
    assert evaluate(bills(0), bills(1)).flags == []
    texts = " ".join(
        figure.text for figure in evaluate(bills(0), cleaned).scores["rare_values"].figures
    )
    assert "spent is exactly 1200 in 0% of the rows, which is too seldom" in texts
    assert "is broken in 0% of the rows, which is too seldom" in texts


def test_rescaling_a_column_changes_no_score():
    plain, scaled = (evaluate(REAL["steady"] * x, FRESH * x).scores for x in (1, [1e9, 1e-3, 1]))
    assert {n: s.value for n, s in scaled.items()} == pytest.approx(
        {n: s.value for n, s in plain.items()}, abs=1e-3
    )
