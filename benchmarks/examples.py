"""Runs the commands of docs/examples.md, and draws its pictures.

    python benchmarks/examples.py --data FOLDER [--work FOLDER] [NAME ...]

With `--work`, the models and samples are kept, and what is there already is not made again.
"""

import argparse
import contextlib
import io
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from scipy import stats

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
REAL, SYNTHETIC, OTHER = "#222222", "#1f77b4", "#d95f02"
VICTORIA, STOCKS, PATIENTS = (
    "data/victoria_demand.csv.gz",
    "data/sp20_wide.csv.gz",
    "data/pbcseq.csv",
)


def fetsgan(command: str) -> None:
    """Runs a command that ends in its `--out`, unless that is there."""
    arguments = shlex.split(command)
    if not Path(arguments[-1]).exists():
        print(f"$ fetsgan {command}", flush=True)
        subprocess.run([sys.executable, "-m", "fetsgan_jax.cli", *arguments], check=True)


def read(path: str, time: str) -> pd.DataFrame:
    return pd.read_csv(path, parse_dates=[time], index_col=time)


def spread(table: pd.DataFrame, column: str, by: str = "synthetic_id") -> pd.DataFrame:
    """One column's values, with a column for each path or quantile."""
    return table.pivot(columns=by, values=column)


def figure(rows: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    found = Figure(figsize=(9, height), layout="constrained")
    axes = list(found.subplots(rows, columns, squeeze=False).flat)
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return found, axes


def label_dates(ax: Axes) -> None:
    locator = dates.AutoDateLocator(minticks=3, maxticks=8)
    ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))


def draw_band(ax: Axes, bands: pd.DataFrame) -> None:
    """`bands` has three columns of quantiles, of which the second is the median."""
    low, _, high = bands.columns
    label = f"{low:.0%} to {high:.0%}"
    ax.fill_between(bands.index, bands[low], bands[high], color=SYNTHETIC, alpha=0.25, label=label)
    ax.plot(bands[0.5], color=SYNTHETIC, lw=1.2, label="median")


def fit_load() -> pd.DataFrame:
    """Fits Victoria's first two years, and gives all three."""
    real = read(VICTORIA, "Time")
    real.loc[:"2013"].to_csv("history.csv")
    fetsgan("fit history.csv --out load")
    return real


def fit_stocks() -> pd.DataFrame:
    fetsgan(f"fit {STOCKS} --out stocks")
    return read(STOCKS, "Date")


def year() -> Figure:
    real = fit_load().loc["2014", "Demand"]
    fetsgan("sample load --start 2014-01-01 --length 8760 --count 10 --out years.csv")
    years = spread(read("years.csv", "Time"), "Demand")
    found, (above, week, below, duration) = figure(2, 2, 4.8)
    first = years.iloc[:, 0]
    for ax, demand, name, color in (
        (above, real, "Real 2014", REAL),
        (below, first, "One synthetic year", SYNTHETIC),
    ):
        ax.plot(demand, color=color, lw=0.3)
        ax.set(title=name, ylabel="Demand (MW)", ylim=(2000, 10_000))
        week.plot(demand["2014-07-07":"2014-07-13"], color=color, lw=1)
        label_dates(ax)
    week.set(title="A week of each")
    label_dates(week)
    shares = np.linspace(0, 100, len(years))
    lines = duration.plot(shares, -np.sort(-years.to_numpy(), 0), color=SYNTHETIC, lw=0.6)
    lines[0].set_label("ten synthetic years")
    duration.plot(np.linspace(0, 100, len(real)), -np.sort(-real), color=REAL, label="real 2014")
    duration.set(title="Hours in order of demand", xlabel="Share of the hours (%)")
    duration.legend(frameon=False)
    return found


def prices() -> Figure:
    real = fit_stocks()
    fetsgan(f"sample stocks --after {STOCKS} --length 252 --count 200 --out paths.csv")
    fetsgan(f"sample stocks --after {STOCKS} --length 252 --quantiles 0.1,0.5,0.9 --out bands.csv")
    paths, bands = read("paths.csv", "Date"), read("bands.csv", "Date")
    found, axes = figure(1, 2, 3.2)
    for ax, name in zip(axes, ("SP500", "AAPL"), strict=True):
        ax.plot(real.loc["2021":, name], color=REAL, lw=0.8, label="real")
        draw_band(ax, spread(bands, name, "quantile"))
        ax.plot(spread(paths, name).iloc[:, :3], color=OTHER, lw=0.6)[0].set_label("three paths")
        ax.set(title=name)
        label_dates(ax)
    axes[0].legend(frameon=False, loc="upper left", ncols=2)
    return found


def patients() -> Figure:
    fetsgan(f"fit {PATIENTS} --id id --out patients")
    fetsgan("sample patients --out shareable.csv")
    found, (survival, *courses) = figure(1, 3, 3.2)
    tables = (("Real", PATIENTS, REAL), ("Synthetic", "shareable.csv", SYNTHETIC))
    for ax, (name, path, color) in zip(courses, tables, strict=True):
        visits = pd.read_csv(path)
        each = visits.groupby("id").first()
        lives = stats.CensoredData.right_censored(each["futime"] / 365.25, each["status"] != 2)
        curve = stats.ecdf(lives).sf
        survival.step(curve.quantiles, curve.probabilities, where="post", color=color, label=name)
        for id in np.random.default_rng(0).permutation(each.index)[:40]:
            own = visits[visits["id"] == id]
            shade = OTHER if own["status"].iloc[0] == 2 else "#888888"
            ax.plot(own["day"] / 365.25, own["bili"], ".-", color=shade, lw=0.7, ms=2)
        ax.set(title=f"{name}: 40 patients", xlabel="Years", ylabel="Bilirubin (mg/dl)")
        ax.set(yscale="log", xlim=(-0.3, 14.5), ylim=(0.1, 60))
    survival.set(title="Survival", xlabel="Years", ylim=(0, 1.02))
    survival.legend(frameon=False)
    return found


def heatwave() -> Figure:
    real = fit_load().loc["2014-01-10":"2014-01-21"]
    real[["Temperature", "Holiday"]].to_csv("heatwave.csv")
    fetsgan("sample load --known heatwave.csv --quantiles 0.05,0.5,0.95 --out heat.csv")
    found, (above, below) = figure(2, 1, 4.4)
    above.plot(real["Temperature"], color=OTHER)
    above.set(ylabel="Known temperature (°C)")
    draw_band(below, spread(read("heat.csv", "Time"), "Demand", "quantile"))
    below.plot(real["Demand"], color=REAL, lw=1, label="real, not given")
    below.set(ylabel="Demand (MW)")
    below.legend(frameon=False, loc="upper left")
    for ax in (above, below):
        label_dates(ax)
    return found


def portfolio() -> Figure:
    real = fit_stocks()
    Path("fall.csv").write_text("Date,SP500\n2023-12-28,3026.58\n")
    fetsgan(f"sample stocks --after {STOCKS} --length 252 --count 200 --out paths.csv")
    fetsgan(f"sample stocks --after {STOCKS} --known fall.csv --count 200 --out stressed.csv")
    stressed = read("stressed.csv", "Date")
    found, (index, outcomes) = figure(1, 2, 3.2)
    index.plot(real.loc["2022":, "SP500"], color=REAL, lw=0.8)
    index.plot(spread(stressed, "SP500").iloc[:, :10], color=OTHER, lw=0.5)
    index.set(title="Ten paths of the index")
    label_dates(index)
    for paths, name, color in (
        (read("paths.csv", "Date"), "nothing known", SYNTHETIC),
        (stressed, "the index falls 20%", OTHER),
    ):
        growth = paths.groupby("synthetic_id").last() / real.iloc[-1]
        returns = 100 * (growth.drop(columns="SP500").mean(axis=1) - 1)
        outcomes.hist(returns, np.arange(-70, 100, 4), color=color, alpha=0.6, label=name)
    outcomes.set(title="Equal amounts of 20 stocks", xlabel="Return (%)", ylabel="Paths")
    outcomes.legend(frameon=False)
    return found


def holes() -> Figure:
    real = fit_load().loc["2014-05-05":"2014-05-14"]
    holed = real.copy()
    holed.loc["2014-05-07", "Demand"] = None
    holed.drop(holed.loc["2014-05-11":"2014-05-12"].index).to_csv("holes.csv")
    fetsgan("sample load --known holes.csv --count 5 --out filled.csv")
    given = read("holes.csv", "Time").reindex(real.index)
    filled = read("filled.csv", "Time")
    found, axes = figure(2, 1, 4.4)
    for ax, name, unit in zip(axes, ("Demand", "Temperature"), ("MW", "°C"), strict=True):
        ax.plot(spread(filled, name), color=SYNTHETIC, lw=0.6)[0].set_label("five completions")
        ax.plot(real[name], ":", color=REAL, lw=1.2, label="real, not given")
        ax.plot(given[name], color=REAL, lw=1.2, label="known")
        ax.set(ylabel=f"{name} ({unit})")
        label_dates(ax)
    axes[0].legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    return found


EXAMPLES: dict[str, Callable[[], Figure]] = {
    example.__name__: example for example in (year, heatwave, holes, prices, portfolio, patients)
}


def save(picture: Figure, path: Path) -> None:
    """With a palette, which makes the file a third of the size."""
    picture.savefig(buffer := io.BytesIO(), dpi=100)
    palette = Image.open(buffer).convert("RGB").quantize(64, Image.Quantize.MAXCOVERAGE)
    palette.save(path, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(EXAMPLES)}")
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--work", type=Path, metavar="FOLDER")
    given = parser.parse_args()
    if unknown := set(given.names) - EXAMPLES.keys():
        parser.error(f"There is no example {unknown.pop()!r}. Choose from {', '.join(EXAMPLES)}.")
    with tempfile.TemporaryDirectory() as scratch:
        work = given.work or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        if not (work / "data").exists():
            (work / "data").symlink_to(given.data.resolve())
        with contextlib.chdir(work):
            for name in given.names or EXAMPLES:
                save(EXAMPLES[name](), IMAGES / f"example_{name}.png")


if __name__ == "__main__":
    main()
