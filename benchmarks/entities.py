"""Patients, customers and tickers beside the real ones, on ten times as many entities.

python benchmarks/entities.py --data FOLDER [CASE ...] [--seeds 3]
"""

from collections.abc import Callable
from pathlib import Path

import cases
import numpy as np
import pandas as pd
from scipy import optimize


def _beside_real(
    real: pd.DataFrame, id: str, seed: int, figures: Callable[[pd.DataFrame], dict]
) -> cases.Figures:
    ours = cases.default_fit(real, seed, id=id).sample(10 * real[id].nunique())
    return pd.DataFrame({"real": figures(real), "ours": figures(ours)}).T


def hazard_ratios(x: np.ndarray, times: np.ndarray, died: np.ndarray) -> tuple[np.ndarray, ...]:
    """Cox's, with Breslow's ties, and the factors that give their 95% intervals."""
    order = np.argsort(-times)
    x, died = (x - x.mean(0))[order], died[order]
    at_risk = np.searchsorted(-times[order], -times[order], "right")[died] - 1

    def cost(weights: np.ndarray) -> float:
        return np.sum(np.log(np.exp(x @ weights).cumsum()[at_risk]) - x[died] @ weights)

    best = optimize.minimize(cost, np.zeros(x.shape[1])).x
    curvature = optimize.approx_fprime(best, lambda w: optimize.approx_fprime(w, cost, 1e-4), 1e-4)
    return np.exp(best), np.exp(1.96 * np.sqrt(np.diag(np.linalg.inv(curvature))))


def pbcseq(data: Path, judges: Path, seed: int) -> cases.Figures:
    def figures(table: pd.DataFrame) -> dict:
        visits = table.groupby("id")
        first, last = visits.head(1), visits.tail(1)
        x = np.column_stack([np.log(first.bili), first.albumin, first.age / 10])
        ratios, factors = hazard_ratios(x, first.futime.to_numpy(), (first.status == 2).to_numpy())
        names = ("bilirubin", "albumin", "age")
        return {
            "visits after the end": (table.day > table.futime).mean(),
            "six-month visit": visits.nth(1).day.between(150, 210).mean(),
            "last bilirubin": last.bili[last.status == 2].median(),
            **dict(zip(names, ratios, strict=True)),
            **{f"{name} x/": factor for name, factor in zip(names, factors, strict=True)},
        }

    return _beside_real(pd.read_csv(data / "pbcseq.csv"), "id", seed, figures)


def cav(data: Path, judges: Path, seed: int) -> cases.Figures:
    def rates(table: pd.DataFrame) -> pd.DataFrame:
        return pd.crosstab(table.groupby("PTNUM")[state].shift(), table[state], normalize="index")

    def figures(table: pd.DataFrame) -> dict:
        states = table.groupby("PTNUM")[state]
        return {
            "rows after the final state": (states.shift() == 3).sum(),
            "reach it": (states.last() == 3).mean(),
            "worst transition": (rates(table) - rates(real)).abs().max().max(),
        }

    real = pd.read_csv(data / "cav.csv")
    state = next(name for name in real if "state" in name)
    return _beside_real(real, "PTNUM", seed, figures)


def cdnow(data: Path, judges: Path, seed: int) -> cases.Figures:
    def figures(table: pd.DataFrame) -> dict:
        count, active = (
            table.customer.nunique(),
            table.customer.groupby(table.date.dt.to_period("Q")),
        )
        return {
            "after the end": (table.date > "1998-06-30").mean(),
            "revenue": table.iloc[:, -1].sum() / count,
            "same day": table.duplicated(["customer", "date"]).sum() / count,
        } | {str(quarter): x / count for quarter, x in active.nunique().items()}

    real = pd.read_csv(data / "cdnow_sample.csv", dtype={"date": str}, parse_dates=["date"])
    return _beside_real(real, "customer", seed, figures)


def tickers(data: Path, judges: Path, seed: int) -> cases.Figures:
    def correlation(table: pd.DataFrame) -> float:
        prices = table.pivot(index=time, columns="ticker", values=close)
        found = np.log(prices).diff().corr().to_numpy()
        return found[np.triu_indices(len(found), 1)].mean()

    real = pd.read_csv(data / "tickers_long.csv.gz")
    model = cases.default_fit(real, seed, id="ticker")
    time, close = model.schema.time[0], model.columns[0]
    ours = np.mean([correlation(model.sample(seed=i)) for i in range(10)])
    return pd.DataFrame({"correlation": {"real": correlation(real), "ours": ours}})


if __name__ == "__main__":
    cases.run_tables(__doc__, [pbcseq, cav, cdnow, tickers])
