"""Continuations, years and portfolios, beside a ridge autoregression and a block bootstrap.

    python benchmarks/whole_series.py --data FOLDER --judges FOLDER [CASE ...] [--seeds 3]

`--judges` holds long_judge.py and panel_judge.py, which are not part of the project. Continuations
also score Chronos-2 where `chronos-forecasting` is installed.
"""

import importlib.util
import runpy
import warnings
from collections.abc import Callable
from pathlib import Path

import cases
import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from fetsgan_jax.model import Model

LEVELS, WEEK, WEEKS, PATHS = np.arange(1, 10) / 10, 168, 20, 100
# From a table and the rows at which forecasts begin, to quantiles [origins, levels, WEEK, columns].
Forecaster = Callable[[pd.DataFrame, np.ndarray], np.ndarray]


def _ours(seed: int) -> Forecaster:
    def forecast(table: pd.DataFrame, origins: np.ndarray) -> np.ndarray:
        model = cases.default_fit(table[: origins[0]], seed)
        after = pd.concat(
            table[:at].assign(synthetic_id=f"week {i:02}") for i, at in enumerate(origins)
        )
        found = model.sample(PATHS * len(origins), WEEK, after=after, quantiles=LEVELS)
        return found[table.columns[1:]].to_numpy().reshape(len(origins), len(LEVELS), WEEK, -1)

    return forecast


def _ridge(table: pd.DataFrame, origins: np.ndarray) -> np.ndarray:
    """Each column on its last week and the hour, run free with its own errors drawn at random."""
    rng, hours, found = np.random.default_rng(0), np.eye(24)[table.iloc[:, 0].dt.hour], []
    for x in table.iloc[:, 1:].to_numpy().T:
        lags = np.lib.stride_tricks.sliding_window_view(x, WEEK)
        design = np.hstack([lags[: origins[0] - WEEK], hours[WEEK : origins[0]]])
        fitted = Ridge().fit(design, x[WEEK : origins[0]])
        errors, paths = (
            x[WEEK : origins[0]] - fitted.predict(design),
            lags[origins - WEEK].repeat(PATHS, 0),
        )
        for step in range(WEEK):
            inputs = np.hstack([paths, hours[origins + step].repeat(PATHS, 0)])
            paths = np.column_stack(
                [paths[:, 1:], fitted.predict(inputs) + rng.choice(errors, len(paths))]
            )
        found.append(np.quantile(paths.reshape(len(origins), PATHS, WEEK), LEVELS, 1))
    return np.stack(found, -1).swapaxes(0, 1)


def _chronos(table: pd.DataFrame, origins: np.ndarray) -> np.ndarray:
    from chronos import Chronos2Pipeline

    pipeline, values = (
        Chronos2Pipeline.from_pretrained("amazon/chronos-2"),
        table.iloc[:, 1:].to_numpy(),
    )
    found, _ = pipeline.predict_quantiles([values[:at].T for at in origins], WEEK, LEVELS.tolist())
    return np.stack([x.numpy().T for x in found])


def continuations(data: Path, judges: Path, seed: int) -> cases.Figures:
    """The ETT_1H task of fev-bench: the scaled quantile loss, and the share in the 80% band."""
    forecasters = {"ours": _ours(seed), "ridge": _ridge}
    forecasters |= {"Chronos-2": _chronos} if importlib.util.find_spec("chronos") else {}
    found = []
    for name in ("ETTh1", "ETTh2"):
        table = pd.read_csv(data / f"{name}.csv.gz", parse_dates=["date"])
        x, origins = table.iloc[:, 1:].to_numpy(), len(table) - WEEK * np.arange(WEEKS, 0, -1)
        scales = np.array([np.abs(x[24:at] - x[: at - 24]).mean(0) for at in origins])
        for who, forecast in forecasters.items():
            misses = x[origins[:, None] + np.arange(WEEK)][:, None] - forecast(table, origins)
            losses = 2 * np.maximum(
                LEVELS[:, None, None] * misses, (LEVELS[:, None, None] - 1) * misses
            )
            inside = (misses[:, 0] >= 0) & (misses[:, -1] <= 0)
            found.append((who, (losses.mean((1, 2)) / scales).mean(), inside.mean()))
    return pd.DataFrame(found, columns=["who", "score", "band"]).groupby("who").mean()


def score_years(
    models: dict[str, Model], path: Path, judges: Path, seed: int, columns: list[str] | None = None
) -> cases.Figures:
    """Thirty years of each, beside weeks that are drawn from the same week of any real year."""
    real, judge = pd.read_csv(path), runpy.run_path(str(judges / "long_judge.py"))["judge"]
    time, columns = real.columns[0], columns or list(real.select_dtypes("number"))
    years, rng, year = len(real) // (52 * WEEK), np.random.default_rng(seed), np.arange(52 * WEEK)
    samples = {who: model.sample(-(-60 // years)) for who, model in models.items()}
    samples["bootstrap"] = pd.concat(
        real.iloc[year + 52 * WEEK * rng.integers(years, size=52).repeat(WEEK)].assign(
            **{time: real[time][year].to_numpy(), "synthetic_id": i}
        )
        for i in range(60)
    )
    found = {who: judge(real, x[: len(x) // 2], time, columns) for who, x in samples.items()}
    if "Demand" in real:
        for who, x in samples.items():
            found[who]["peak hours"] = (x.Demand > 8000).mean() / (real.Demand > 8000).mean()
    return pd.DataFrame(found).T


def victoria(data: Path, judges: Path, seed: int) -> cases.Figures:
    path, columns = data / "victoria_demand.csv.gz", ["Demand", "Temperature"]
    return score_years({"ours": cases.default_fit(path, seed)}, path, judges, seed, columns)


def beijing(data: Path, judges: Path, seed: int) -> cases.Figures:
    path = data / "beijing_air.csv.gz"
    return score_years({"ours": cases.default_fit(path, seed)}, path, judges, seed)


def portfolio(data: Path, judges: Path, seed: int) -> cases.Figures:
    """A thousand years of 20 stocks, fresh and continued."""
    path, judge = data / "sp20_wide.csv.gz", runpy.run_path(str(judges / "panel_judge.py"))["judge"]
    real, model = pd.read_csv(path), cases.default_fit(path, seed)
    stocks, index, found = list(real.columns[1:-1]), real.columns[-1], {}
    for who, after in {"ours": None, "ours, continued": path}.items():
        paths = model.sample(1000, 253, after=after)
        figures, levels = judge(real, paths, stocks), paths[index].to_numpy().reshape(1000, -1)
        found |= {"real": figures.real, "bootstrap": figures.bootstrap, who: figures.synthetic}
        found[who]["index's median year"] = 100 * np.median(levels[:, -1] / levels[:, 0] - 1)
    return pd.DataFrame(found).T


def solar(data: Path, judges: Path, seed: int) -> cases.Figures:
    path = data / "ausgrid_home.csv.gz"
    tables = {
        "real": pd.read_csv(path, parse_dates=[0]),
        "ours": cases.default_fit(path, seed).sample(5),
    }
    at_night = {who: x.solar[(x.iloc[:, 0].dt.hour + 3) % 24 < 7] for who, x in tables.items()}
    return pd.DataFrame(
        {
            who: {"most at night": at_night[who].max(), "mean": x.solar.mean()}
            for who, x in tables.items()
        }
    ).T


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)  # the judges take means of empty weeks
    cases.run_tables(__doc__, [continuations, victoria, beijing, portfolio, solar])
