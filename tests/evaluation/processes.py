"""Known processes for the report's controls. Each keyword puts one fault into a draw."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def memory(rng, keep, *shape):
    """An autoregression along the first axis, with variance 1."""
    shocks = rng.normal(size=(shape[0] + 500, *shape[1:]))
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], shocks, axis=0)[500:]


def paths(process, count, seed, **options):
    draws = [process(seed=1000 * seed + i, **options).assign(synthetic_id=i) for i in range(count)]
    return pd.concat(draws, ignore_index=True)


def load(seed, days=730, *, season=1.0, weekend=1.0, weather=0.85, shift=0, start="2021-01-01"):
    """Demand with a day, a week, a year and weather; solar power; and fixed holidays."""
    rng, times = np.random.default_rng(seed), pd.date_range(start, periods=12 * days, freq="2h")
    hour, turn = (times.hour.to_numpy() + shift) % 24, times.day_of_year.to_numpy() / 365
    heat = memory(rng, weather, days).repeat(12)
    holiday = np.isin(times.month * 100 + times.day, [101, 501, 1003, 1225])
    demand = 5000 - 600 * np.cos(2 * np.pi * hour / 24) + 500 * season * np.cos(2 * np.pi * turn)
    demand += -500 * weekend * (times.day_of_week >= 5) - 400 * holiday + 300 * heat
    demand += 150 * memory(rng, 0.6, len(times))
    sun = np.maximum(-np.cos(2 * np.pi * hour / 24) - 0.1, 0) * rng.uniform(0.2, 1, len(times))
    return pd.DataFrame(
        {"time": times, "demand": demand.round(1), "solar": sun.round(3), "holiday": holiday}
    )


def market(seed, rows=2000, stocks=4, *, link=0.36, drift=0.0003, crises=0.6, pull=0.0):
    """Prices with a common factor and a common volatility. `pull` draws them back to the start."""
    rng = np.random.default_rng(seed)
    shocks = link**0.5 * rng.normal(size=(rows, 1)) + (1 - link) ** 0.5 * rng.normal(
        size=(rows, stocks)
    )
    returns = 0.012 * shocks * np.exp(crises * memory(rng, 0.9, rows, 1) - crises**2)
    logs = lfilter([1], [1, pull - 1], returns, axis=0) + drift * np.arange(rows)[:, None]
    frame = pd.DataFrame((100 * np.exp(logs)).round(3)).add_prefix("stock")
    return frame.assign(date=pd.bdate_range("2010-01-04", periods=rows))


def tickers(seed, **options):
    """`market` in long form."""
    frame = market(seed, 400, 10, **options).melt("date", var_name="ticker", value_name="close")
    return frame.assign(ticker=f"{seed}-" + frame.ticker)


def meter(seed, rows=2000):
    use = np.random.default_rng(seed).gamma(3, 0.1, rows)
    times = pd.date_range("2024-01-01", periods=rows, freq="15min")
    return pd.DataFrame({"time": times, "total": (5000 + use.cumsum()).round(3)})


def clinic(
    seed, count=400, *, first_gap=180, worsen=0.15, final=True, harm=2.0, end=2600, rare=0.04
):
    """Visits after six months and then yearly, until death (stage 3) or the end of the extract."""
    rng, visits = np.random.default_rng(seed), 9
    treated = rng.random((count, 1)) < 0.5
    gaps = rng.normal([first_gap] + [365] * (visits - 1), 15, (count, visits))
    days = (rng.uniform(0, 1000, (count, 1)) + gaps.cumsum(1) - gaps).round()
    steps = rng.random((count, visits)) < worsen * np.where(treated, 1, harm)
    stage = np.minimum(1 + steps.cumsum(1) - steps, 3)
    alive = ((stage == 3).cumsum(1) <= (1 if final else 3)) & (days <= end)
    who, visit = np.nonzero(alive)
    marker = rng.normal(0, 0.5, (count, 1)) + 0.7 * stage + rng.normal(0, 0.3, stage.shape)
    return pd.DataFrame(
        {
            "patient": [f"{seed}-{i}x" for i in who],
            "email": [f"p{seed}.{i}@example.org" for i in who],
            "date": pd.Timestamp("2010-01-01") + pd.to_timedelta(days[alive], "D"),
            "arm": np.where(treated[who, 0], "drug", "placebo"),
            "age": rng.integers(30, 80, count)[who],
            "income": rng.lognormal(10, 0.5, count).round(2)[who],
            "stage": stage[who, visit],
            "marker": np.exp(marker[alive]).round(2),
            "pulse": rng.normal(70, 8, len(who)).round(1),
            "event": np.where(rng.random(len(who)) < rare, "fall", "none seen"),
        }
    )


def purchases(seed, count=1000):
    """Customers of one or two rows."""
    rng = np.random.default_rng(seed)
    who = np.arange(count).repeat(rng.integers(1, 3, count))
    days = rng.integers(300, size=count)[who] + rng.integers(1, 60, len(who)) * (
        np.diff(who, prepend=-1) == 0
    )
    return pd.DataFrame(
        {
            "customer": [f"{seed}-{i}x" for i in who],
            "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "items": rng.geometric(0.4, len(who)),
            "amount": rng.lognormal(3, 1, len(who)).round(2),
            "weight": rng.lognormal(0, 1, len(who)).round(3),
        }
    )
