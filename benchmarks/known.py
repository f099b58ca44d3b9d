"""Filled holes and scenarios, beside linear interpolation and boosted trees.

python benchmarks/known.py --data FOLDER [CASE ...] [--seeds 3]
"""

import time
from pathlib import Path

import cases
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

WINDOW, COMPLETIONS = 48, 32


def gaps(data: Path, judges: Path, seed: int) -> cases.Figures:
    """TSI-Bench's ETTh1: the mean error on hidden cells of test windows, in standard deviations."""
    whole, found = pd.read_csv(data / "ETTh1.csv.gz", parse_dates=["date"]), {}
    names, month = whole.columns[1:], whole.date.dt.to_period("M").factorize()[0]
    tested = np.flatnonzero(month >= 19)
    tested = tested[: len(tested) // WINDOW * WINDOW]
    truth, windows = whole[names].to_numpy()[tested], np.arange(len(tested)) // WINDOW
    for share in (0.1, 0.5, 0.9):
        holed, rng = whole.copy(), np.random.default_rng(seed)
        holed[names] = whole[names].mask(rng.random(whole[names].shape) < share)
        test, train = holed.iloc[tested], holed[month < 14]
        model = cases.default_fit(train, seed)
        known = test.assign(synthetic_id=[f"window {i:03}" for i in windows])
        lines = (
            test[names].groupby(windows).transform(lambda x: x.interpolate(limit_direction="both"))
        )
        fills = {
            "ours": model.sample(COMPLETIONS, known=known, quantiles=0.5)[names],
            "interpolation": lines.fillna(train[names].mean()),
        }
        errors = {
            who: np.abs(x.to_numpy() - truth) / whole[names][month < 14].std().to_numpy()
            for who, x in fills.items()
        }
        found[f"{share:.0%} hidden"] = {
            who: x[test[names].isna()].mean() for who, x in errors.items()
        }
    return pd.DataFrame(found)


def victoria(data: Path, judges: Path, seed: int) -> cases.Figures:
    """Fitted on 2012 and 2013. Demand in 2014: with days hidden, and from the weather alone."""
    whole = pd.read_csv(data / "victoria_demand.csv.gz", parse_dates=[0])
    times = whole.iloc[:, 0].dt
    train, test = whole[times.year < 2014], whole[times.year == 2014].reset_index(drop=True)
    model, real = cases.default_fit(train, seed), test.Demand.to_numpy()
    hidden = np.arange(len(test)) // 24 % 10 == 5
    holed = test.assign(Demand=test.Demand.mask(hidden))
    low, middle, high = (
        model.sample(100, known=holed, quantiles=[0.1, 0.5, 0.9]).Demand.to_numpy().reshape(3, -1)
    )
    began = time.perf_counter()
    paths = model.sample(100, known=test.drop(columns="Demand")).Demand.to_numpy().reshape(100, -1)
    seconds, peaks = time.perf_counter() - began, paths[:, : 31 * 24].max(1)
    inputs = np.column_stack(
        [whole.Temperature, whole.Holiday, times.hour, times.day_of_week, times.day_of_year]
    )
    trees = HistGradientBoostingRegressor(random_state=0).fit(
        inputs[times.year < 2014], train.Demand
    )
    ours = {
        "error in holes": np.abs(middle - real)[hidden].mean(),
        "80% band": ((low <= real) & (real <= high))[hidden].mean(),
        "error from weather": np.abs(np.median(paths, 0) - real).mean(),
        "January's peak, 5%": np.quantile(peaks, 0.05),
        "95%": np.quantile(peaks, 0.95),
        "seconds for 100 years": seconds,
    }
    baselines = {
        "error in holes": np.abs(holed.Demand.interpolate() - real)[hidden].mean(),
        "error from weather": np.abs(trees.predict(inputs[times.year == 2014]) - real).mean(),
    }
    return pd.DataFrame({"ours": ours, "interpolation; trees": baselines}).T


def crash(data: Path, judges: Path, seed: int) -> cases.Figures:
    """Twenty stocks, given only that the index is 20% down a year on."""
    real = pd.read_csv(data / "sp20_wide.csv.gz", parse_dates=[0])
    (date, *stocks, index), model = real.columns, cases.default_fit(real, seed)
    end = real[date].iloc[-1] + pd.offsets.BDay(252)
    known = pd.DataFrame({date: [end], index: [0.8 * real[index].iloc[-1]]})
    paths = (
        model.sample(500, known=known, after=real)[[*stocks, index]]
        .to_numpy()
        .reshape(500, 252, -1)
    )
    history = np.diff(np.log(real[[*stocks, index]].to_numpy()), axis=0)
    betas, drifts = np.cov(history.T)[-1] / history[:, -1].var(ddof=1), 252 * history.mean(0)
    implied = drifts + betas * (np.log(0.8) - drifts[-1])

    def figures(year: np.ndarray, days: np.ndarray) -> dict:
        return {
            "median stock, %": 100 * np.expm1(np.median(year[:-1])),
            "daily volatility, %": 100 * days[:, :-1].std(0).mean(),
            "correlation": np.corrcoef(days[:, :-1].T)[np.triu_indices(len(stocks), 1)].mean(),
        }

    year = np.median(np.log(paths[:, -1] / real[[*stocks, index]].iloc[-1].to_numpy(float)), 0)
    days = np.diff(np.log(paths), axis=1).reshape(-1, paths.shape[-1])
    return pd.DataFrame({"by beta; real": figures(implied, history), "ours": figures(year, days)}).T


if __name__ == "__main__":
    cases.run_tables(__doc__, [gaps, victoria, crash])
