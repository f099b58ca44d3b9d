"""Nothing that rests on one person is stored, sampled or printed."""

import json
import re

import jax
import numpy as np
import pandas as pd
import pytest

import fetsgan_jax
from fetsgan_jax.data.crowd import extremes, order_statistics
from fetsgan_jax.data.population import Population
from fetsgan_jax.errors import InputError
from fetsgan_jax.fitting import closing_check

NUMBER = re.compile(r"-?\d+\.?\d*(?:e[+-]?\d+)?")


def people(seed):
    """A table of random size and layout, and the numbers and words that each are one person's."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(12, 60))
    who = np.arange(count).repeat(rng.integers(4, 20, count))
    salary, home = rng.uniform(2e4, 9e4, count).round(4), rng.uniform(50, 54, count).round(7)
    salary[3] *= 40
    spend = np.where(
        rng.random(len(who)) < 0.3, salary[who] / 7, rng.lognormal(4, 1, len(who))
    ).round(4)
    days = (
        pd.Series(rng.integers(1, 30, len(who))).groupby(who).cumsum()
        + rng.integers(300, size=count)[who]
    )
    frame = pd.DataFrame(
        {
            "person": [f"K{7000 + i}Z" for i in who],
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D"),
            "salary": salary[who],
            "home": home[who],
            "spend": spend,
            "mail": [f"member{i}@example.org" for i in who],
            "illness": np.where(who == 5, "kuru", np.array(["flu", "gout"])[who % 2]),
        }
    )
    numbers = np.r_[salary, home, (salary / 7).round(4), spend.min(), spend.max()]
    return frame[rng.permutation(frame.columns)], numbers, ["K7003Z", "member3@", "kuru"]


@pytest.mark.parametrize("seed", range(3))
def test_planted_secrets_are_in_no_model_sample_or_report(seed, tmp_path):
    frame, numbers, words = people(seed)
    model = fetsgan_jax.fit(frame, id="person", steps=60, verbose=False)
    model.save(tmp_path / "model")
    sample = model.sample(300)
    report = fetsgan_jax.evaluate(frame, sample, id="person")
    report.to_html(tmp_path / "report.html")
    texts = [(tmp_path / name).read_text() for name in ("model/description.json", "report.html")]
    text = " ".join([*texts, sample.to_csv(), json.dumps(report.to_dict())])
    assert not [word for word in words if word in text]
    found = np.unique(np.array(NUMBER.findall(text), float))
    for secrets in (numbers, np.log(numbers)):
        assert not np.isclose(found[:, None], secrets, rtol=1e-10, atol=0).any()
    arrays = np.concatenate([np.ravel(x) for x in jax.tree.leaves(model.synthesizer.params)])
    assert not np.isin(numbers.astype("f"), arrays).any()
    assert sample.salary.max() < frame.salary.max() / 4


def test_order_statistics_are_near_the_true_ones_and_nobodys_own():
    values = np.random.default_rng(0).normal(size=2000)
    owners, places = np.arange(2000) // 4, np.array([0, 20, 500, 1000, 1980, 1999])
    found = order_statistics(values, owners, places)
    np.testing.assert_allclose(found[1:-1], np.sort(values)[places[1:-1]], atol=0.03)
    np.testing.assert_allclose(found[[0, -1]], [values.min(), values.max()], atol=0.8)
    assert not np.isin(found, values).any()
    richer = np.where(values == values.max(), 1e6, values)
    assert extremes(richer, owners) == extremes(values, owners)
    assert extremes(values.clip(0), owners)[0] == 0  # a crowd holds that


def test_a_model_that_copies_is_regularised_or_refused():
    model = fetsgan_jax.fit(people(0)[0], id="person", steps=60, verbose=False)

    def size(model):
        return np.abs(model.synthesizer.params["network"]["out"]).sum()

    assert closing_check.without_copying(model, lambda *_: False) is model
    cleared = closing_check.without_copying(model, lambda m, _: size(m) > 0.6 * size(model))
    assert size(cleared) == pytest.approx(size(model) / 2)
    with pytest.raises(InputError, match="too few series"):
        closing_check.without_copying(model, lambda *_: True)


def test_one_entitys_rare_code_brings_no_made_up_codes():
    codes = np.r_[np.repeat([250.0, 493.9, 496.0], 60), 46.0][:, None]
    drawn = Population.fit(codes, ()).draw(5000, np.random.default_rng(0), {})
    assert set(drawn.ravel()) == {250.0, 493.9, 496.0}
