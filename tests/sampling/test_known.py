"""Known cells, bands and continuations, on processes whose truth is known."""

from unittest import mock

import jax
import numpy as np
import pandas as pd
import pytest

import fetsgan_jax
from fetsgan_jax.cli import main as command
from fetsgan_jax.errors import InputError
from fetsgan_jax.schema.table import read_table
from tests.support import fit_table, recipe_config

SLOPES, MIXING = np.array([[0.8, 0.1], [-0.2, 0.6]]), np.array([[1, 0], [0.6, 0.5]])
TIMES = pd.date_range("2024-01-01", periods=4000, freq="min")


def table(seed=0):
    """A Gaussian VAR with its sum, a price, and a meter's total."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(len(TIMES), 2)) @ MIXING.T
    for t in range(1, len(x)):
        x[t] += SLOPES @ x[t - 1]
    frame = pd.DataFrame(x.round(5), columns=["a", "b"]).assign(both=lambda f: (f.a + f.b).round(5))
    frame["price"] = (100 * np.exp(rng.normal(0, 0.01, len(x)).cumsum())).round(4)
    frame["meter"] = rng.gamma(2, 1.5, len(x)).cumsum().round(2)
    return frame.assign(time=TIMES)


def fitted(frame, folder):
    return fit_table(read_table(frame), recipe_config(**{"train.steps": 200}), folder)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fitted(table(), tmp_path_factory.mktemp("run"))


def paths(found, name, count):
    return found[name].to_numpy().reshape(count, -1)


def test_completions_agree_with_the_kalman_smoother(model):
    real, steps = table(1)[:1012], 12
    unknown = np.random.default_rng(0).random((steps, 2)) < 0.6
    known = real[["a", "b"]][-steps:].mask(unknown).assign(time=real.time)
    found = (
        model.sample(1500, known=known, after=real[:-steps])[["a", "b"]]
        .to_numpy()
        .reshape(1500, -1)
    )

    powers = [np.linalg.matrix_power(SLOPES, i) for i in range(steps + 1)]
    response = np.block(
        [[powers[t - s] @ MIXING * (s <= t) for s in range(steps)] for t in range(steps)]
    )
    prior = np.concatenate([x @ real[["a", "b"]].iloc[-steps - 1] for x in powers[1:]])
    covariance, cells, free = (
        response @ response.T,
        known[["a", "b"]].to_numpy().ravel(),
        unknown.ravel(),
    )
    gain = covariance[free][:, ~free] @ np.linalg.inv(covariance[~free][:, ~free])
    spread = np.sqrt(np.diag(covariance[free][:, free] - gain @ covariance[~free][:, free]))
    assert (found[:, ~free] == cells[~free]).all()
    mean = prior[free] + gain @ (cells - prior)[~free]
    np.testing.assert_allclose((found[:, free].mean(0) - mean) / spread, 0, atol=0.35)
    np.testing.assert_allclose(found[:, free].std(0) / spread, 1, atol=0.15)


def test_one_far_cell_is_reached_without_a_jump(model):
    last = table().iloc[-1]
    known = pd.DataFrame(
        {"time": [last.time + pd.Timedelta("300min")], "price": [round(0.7 * last.price, 2)]}
    )
    price = paths(model.sample(100, known=known, after=table()), "price", 100)
    assert (price[:, -1] == known.price[0]).all()
    assert np.median(np.log(price[:, 149] / last.price)) == pytest.approx(np.log(0.7) / 2, abs=0.03)
    returns = np.diff(np.log(price))
    np.testing.assert_allclose([returns.std(), returns[:, -1].std()], 0.01, rtol=0.25)


def test_a_derived_column_may_be_the_known_one(model):
    real = table(2)[:200]
    found = model.sample(20, known=real[["time", "both"]])
    np.testing.assert_array_equal(paths(found, "both", 20), np.tile(real.both, (20, 1)))
    np.testing.assert_allclose(found.a + found.b, found.both, atol=1e-9)
    assert np.corrcoef(paths(found, "a", 20).mean(0), real.a)[0, 1] > 0.85
    assert found.b.diff().std() == pytest.approx(real.b.diff().std(), rel=0.2)


def test_absent_times_are_drawn_and_bad_cells_are_named(model):
    real = table()[:30]
    assert model.sample(known=real[::29]).time.tolist() == real.time.tolist()
    for cells, message in [
        (
            real.assign(a=real.a.mask(real.index == 2, -999))[["time", "a"]],
            r"'a' is -999.0 at 2024-01-01 00:02.*--missing",
        ),
        (real.assign(both=real.both + 1), "breaks"),
        (real.rename(columns={"a": "z"}), "no column 'z'"),
        (real[:2].assign(time=TIMES[0] + pd.to_timedelta([0, 90], "s")), "not one of the model's"),
    ]:
        with pytest.raises(InputError, match=message):
            model.sample(known=cells)
    with pytest.raises(InputError, match="--known"):
        model.sample(like=real.assign(a=real.a.mask(real.index > 9)))


def test_quantiles_are_those_of_the_paths_and_the_command_writes_them(
    model, tmp_path, monkeypatch, capsys
):
    history = table()[:500]
    bands = model.sample(101, 5, after=history, quantiles=[0.1, 0.5])
    assert list(bands) == [*history, "quantile"]
    wanted = np.quantile(paths(model.sample(101, 5, after=history), "a", 101), [0.1, 0.5], 0)
    np.testing.assert_allclose(paths(bands, "a", 2), wanted)
    monkeypatch.chdir(tmp_path)
    model.save("model")
    history[:20].assign(a=history.a.mask(history.index == 5, -999)).drop(columns="both").to_csv(
        "holes.csv", index=False
    )
    line = (
        "sample model --known holes.csv --missing=-999 --quantiles 0.1,0.9 --count 50 --out a.csv"
    )
    assert command(line.split()) == 0
    assert "filled cells of holes.csv" in capsys.readouterr().out
    low, high = paths(pd.read_csv("a.csv"), "a", 2)
    assert np.flatnonzero(low < high).tolist() == [5]
    history[:40].to_csv("some.csv", index=False)
    assert command(["sample", "model", "--like=some.csv", "--out=b.csv"]) == 0
    assert np.corrcoef(pd.read_csv("b.csv").a, history.a[:40])[0, 1] > 0.5


def test_a_total_goes_on_at_its_usual_rate(model):
    meter = paths(model.sample(4, 3000, after=table()), "meter", 4)
    steps = np.diff(meter, prepend=table().meter.iloc[-1])
    assert steps.min() >= 0
    assert steps.mean() == pytest.approx(3, rel=0.07)


def test_the_next_table_compiles_nothing_so_the_cache_holds_no_data(model, tmp_path):
    model.sample(3, 50)
    other = table(5)[:3700]
    with mock.patch.object(jax.stages.Lowered, "compile", side_effect=AssertionError("compiled")):
        assert len(fitted(other.assign(price=7 * other.price), tmp_path).sample(5, 70)) == 350


def test_format_1_cannot_fill_cells_and_says_so(pytestconfig):
    stored = pytestconfig.rootpath / "tests/stored/format-1/stream"
    with pytest.raises(InputError, match="Fit the default method again"):
        fetsgan_jax.load(stored / "model").sample(known=stored / "data.csv.gz")
