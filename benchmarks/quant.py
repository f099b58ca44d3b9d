"""A year of price paths from a broker's export, through the command line, beside a bootstrap.

    python benchmarks/quant.py --data FOLDER

The stock data is given business dates and dollar signs, and is written newest first.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial import KDTree

PRICES = ["Open", "High", "Low", "Close"]
PATHS, DAYS, BLOCK, PIECE = 1000, 252, 20, 5


def moves(prices: np.ndarray) -> np.ndarray:
    """[..., days - 1, 2]: log returns from the last close to the open, and to the close."""
    logs = np.log(prices)
    return logs[..., 1:, [0, 3]] - logs[..., :-1, 3:]


def facts(paths: np.ndarray, real: np.ndarray) -> dict[str, float]:
    gaps, returns = np.moveaxis(100 * paths, -1, 0)
    sizes = np.abs(returns)
    pieces = KDTree(np.lib.stride_tricks.sliding_window_view(100 * real[:, 1], PIECE))
    distances = pieces.query(returns[:, :PIECE])[0]
    clustering = {
        f"Size's autocorrelation at {lag}": stats.pearsonr(
            sizes[:, lag:].ravel(), sizes[:, :-lag].ravel()
        ).statistic
        for lag in (1, 5, 20, 60)
    }
    return {
        "Daily volatility, %": returns.std(),
        "99th percentile of size, %": np.quantile(sizes, 0.99),
        "99.9th percentile of size, %": np.quantile(sizes, 0.999),
        **clustering,
        "Median overnight gap, %": np.median(np.abs(gaps)),
        "Its 99th percentile, %": np.quantile(np.abs(gaps), 0.99),
        "First weeks that are real ones, %": 100 * np.mean(distances < 0.05),
    }


def generated(frame: pd.DataFrame) -> np.ndarray:
    frame.insert(0, "Date", pd.bdate_range(end="2019-04-10", periods=len(frame)))
    with tempfile.TemporaryDirectory() as folder:
        frame[::-1].to_csv(
            Path(folder, "prices.csv"), index=False, float_format="$%.2f", date_format="%m/%d/%Y"
        )
        for line in (
            "fit prices.csv --out model",
            f"sample model --after prices.csv --count {PATHS} --length {DAYS} --out paths.parquet",
        ):
            command = [sys.executable, "-m", "fetsgan_jax.cli", *shlex.split(line)]
            subprocess.run(command, cwd=folder, stdout=sys.stderr, check=True)
        return pd.read_parquet(Path(folder, "paths.parquet"))[PRICES].to_numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path("data"), help="folder of the data sets")
    frame = pd.read_csv(parser.parse_args().data / "stock_data.csv")[[*PRICES, "Volume"]]
    real = moves(frame[PRICES].round(2).to_numpy())
    starts = np.random.default_rng(0).integers(len(real) - BLOCK, size=(PATHS, DAYS // BLOCK, 1))
    candidates = {
        "Real": real[None],
        "Its last 1,000 days": real[None, -1000:],
        "Ours": moves(generated(frame).reshape(PATHS, DAYS, -1)),
        "Block bootstrap": real[(starts + np.arange(BLOCK)).reshape(PATHS, -1)],
    }
    print(
        pd.DataFrame({name: facts(x, real) for name, x in candidates.items()}).round(2).to_string()
    )


if __name__ == "__main__":
    main()
