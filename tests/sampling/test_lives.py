"""Entities whose gaps and endings depend on their story, and entities that move together."""

import numpy as np
import pandas as pd
import pytest

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.options import Options
from fetsgan_jax.model import Model
from fetsgan_jax.schema.table import read_table
from tests.support import fit_table, recipe_config, untrained


def visits(count=800):
    """The ill are seen sooner, and only they die."""
    rng, rows = np.random.default_rng(0), []
    for who in range(count):
        day, state = int(rng.integers(100)), "well"
        for _ in range(rng.integers(2, 14)):
            rows.append((who, day, state))
            if state == "dead":
                break
            day += int(rng.integers(5, 15) if state == "ill" else rng.integers(60, 120))
            state = rng.choice(["ill", "dead"] if state == "ill" else ["well", "ill"], p=[0.7, 0.3])
    return pd.DataFrame(rows, columns=["who", "day", "state"])


def fitted(frame, folder, **options):
    config = recipe_config(**{"train.steps": 300, "data.window": 0})
    return fit_table(read_table(frame, Options.of(options)), config, folder)


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    return fitted(visits(), tmp_path_factory.mktemp("run"), id="who", time="day")


def test_the_ill_are_seen_sooner_and_death_ends_a_record(clinic):
    found = clinic.sample(3000)
    before, gaps = found.groupby("who").state.shift(), found.groupby("who").day.diff()
    assert set(before.dropna()) == {"well", "ill"}
    assert gaps.groupby(before).median().to_dict() == pytest.approx(
        {"ill": 9.5, "well": 89.5}, rel=0.12
    )
    assert np.mean(gaps[before == "ill"] < 15) > 0.9
    assert np.mean(found.state[before == "ill"] == "dead") == pytest.approx(0.3, abs=0.04)
    assert len(found) / 3000 == pytest.approx(len(visits()) / 800, rel=0.08)


def test_a_continuation_takes_its_first_gap_from_the_last_state(clinic):
    given = pd.DataFrame(
        {"who": ["x", "x", "y"], "day": [10, 100, 30], "state": ["well", "ill", "well"]}
    )
    firsts = clinic.sample(400, 2, after=given).groupby("who").head(1)
    assert firsts.groupby("continues").day.median().to_dict() == pytest.approx(
        {"x": 110, "y": 120}, abs=7
    )


def test_drawn_states_lead_to_the_known_ones(clinic):
    known = pd.DataFrame(
        {"day": [5, 90, 180, 190, 200], "state": [None, None, "well", None, "dead"]}
    )
    states = clinic.sample(50, known=known).state.to_numpy().reshape(50, 5)
    assert (states[:, [0, 1, 2, 4]] == ["well", "well", "well", "dead"]).all()
    assert "dead" not in states[:, 3]


@pytest.mark.parametrize("shared", [0.0, 0.5])
def test_entities_on_one_clock_move_together_as_the_real_ones_do(shared, tmp_path):
    rng = np.random.default_rng(0)
    moves = shared**0.5 * rng.normal(size=300) + (1 - shared) ** 0.5 * rng.normal(size=(8, 300))
    prices = pd.DataFrame({"who": np.arange(8).repeat(300), "day": np.tile(np.arange(300), 8)})
    prices["price"] = (50 * np.exp(0.01 * moves.cumsum(1))).ravel().round(3)
    found = fitted(prices, tmp_path, id="who", time="day").sample(30)
    correlations = np.corrcoef(np.diff(np.log(found.price.to_numpy().reshape(30, -1))))
    assert correlations[np.triu_indices(30, 1)].mean() == pytest.approx(shared, abs=0.075)


def shops():
    rng, kinds = np.random.default_rng(0), np.repeat(["bakery", "cafe", "kiosk"], 30)
    usual = pd.Series(kinds).map({"bakery": 200, "cafe": 110, "kiosk": 45}).to_numpy()
    customers = usual[:, None] * rng.lognormal(0, 0.1, (90, 12))
    about = {"shop": np.arange(90).repeat(12), "week": np.tile(np.arange(12), 90)}
    return pd.DataFrame(about | {"kind": kinds.repeat(12), "customers": customers.ravel().round()})


def test_a_static_label_follows_from_known_rows_and_none_is_made_up():
    real = shops()
    table = read_table(real, Options.of({"id": "shop", "time": "week"}))
    model = Model(table.schema, untrained(table, recipe_config())[0], {})
    found = model.sample(known=real.drop(columns="kind"))
    assert np.mean(found.kind.to_numpy() == real.kind.to_numpy()) > 0.9

    misspelt = real[:24].assign(kind=["bakry"] * 12 + ["cafe"] * 12)
    assert model.sample(2, 1, after=misspelt).kind.isna().tolist() == [True, False]
    with pytest.raises(InputError, match="bakry"):
        model.sample(known=misspelt)
    with pytest.raises(InputError, match="differ"):
        model.sample(known=real[:12], given={"kind": "cafe"})
    with pytest.raises(InputError, match="another static value"):
        model.sample(after=real[:6], known=real[6:12].assign(kind="cafe"))
