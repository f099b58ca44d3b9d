"""The default recipe, briefly trained on processes whose truth is known."""

import logging
import subprocess
import sys
from unittest import mock

import jax
import numpy as np
import pandas as pd
import pytest

import fetsgan_jax
from fetsgan_jax.errors import InputError
from fetsgan_jax.fitting.generator import GeneratorTask, prepare
from fetsgan_jax.io.options import Options
from fetsgan_jax.model import Model
from fetsgan_jax.sampling import lanes, pieces
from fetsgan_jax.schema.table import read_table
from fetsgan_jax.training import programs
from tests.support import (
    fit_table,
    patients,
    prices,
    ragged_table,
    recipe_config,
    tiny_config,
    untrained,
)

HOURS = np.arange(4000)


def weather():
    """A temperature with a daily cycle, and rain that is zero four times in five."""
    rng = np.random.default_rng(0)
    noise = np.convolve(rng.normal(0, 0.4, len(HOURS)), 0.8 ** np.arange(30), "same")
    temperature = 10 + 5 * np.sin(2 * np.pi * HOURS / 24) + noise
    rain = (0.1 + rng.exponential(size=len(HOURS))) * (rng.random(len(HOURS)) < 0.2)
    times = pd.date_range("2024-01-01", periods=len(HOURS), freq="h")
    return pd.DataFrame({"temperature": temperature, "rain": rain}, times).round(1)


@pytest.fixture(scope="module", autouse=True)
def optimised():
    """These train for long enough to need it."""
    with mock.patch.object(
        programs, "quick_compilation", lambda **_: {"xla_backend_optimization_level": 1}
    ):
        yield


def fitted(data, folder, **options):
    config = recipe_config(**{"train.steps": 900, "train.batch_size": 32, "data.window": 0})
    return fit_table(read_table(data, Options.of(options)), config, folder)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fitted(weather(), tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def price_model(tmp_path_factory):
    return fitted(prices(), tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    return fitted(patients(), tmp_path_factory.mktemp("run"), id="patient")


def test_the_same_kind_of_table_comes_out(model):
    found = model.sample()
    assert found.index.equals(weather().index)
    assert list(found) == ["temperature", "rain", "synthetic_id"]


@pytest.mark.parametrize(("count", "length"), [(8, 2400), (1, 60_000)], ids=["several", "one"])
def test_a_long_series_keeps_its_range_cycle_and_zeros_with_no_seams(model, count, length):
    real, found = weather().to_numpy(), model.sample(count, length, start="2025-06-01")
    paths = found.iloc[:, :2].to_numpy().reshape(count, length, 2)
    assert found.index[:length].equals(pd.date_range("2025-06-01", periods=length, freq="h"))
    margin = 0.16 * np.ptp(real, axis=0)
    assert (paths >= real.min(0) - margin * [1, 0]).all()
    assert (paths <= real.max(0) + margin).all()
    assert np.mean(paths[..., 1] == 0) == pytest.approx(0.8, abs=0.05)
    days = paths[..., 0].reshape(-1, 24)
    np.testing.assert_allclose(
        days.mean(0), 10 + 5 * np.sin(2 * np.pi * np.arange(24) / 24), atol=0.7
    )
    left = (days - days.mean(0)).reshape(count, -1)
    nll = np.diff(left, prepend=0)[:, 24:].reshape(-1, 24).std(0)
    assert nll[0] < 1.2 * np.median(nll)
    # No stretch repeats another, at any distance.
    echoes = np.fft.irfft(np.abs(np.fft.rfft(left[0])) ** 2) / np.sum(left[0] ** 2)
    assert echoes[100 : length // 2].max() < 0.25


def test_first_rows_are_not_learned_by_heart(tmp_path):
    def noise(seed):
        return np.random.default_rng(seed).normal(size=(64, 2, 8))

    def nearest(x):
        return np.median(np.linalg.norm(x[:, None, 0] - noise(0)[:, 0], axis=-1).min(1))

    config = recipe_config(**{"data.window": 0})
    found = fit_table(read_table(noise(0)), config, tmp_path).sample(200)
    assert nearest(found) / nearest(noise(1)) == pytest.approx(1, abs=0.2)


def test_the_size_of_the_pieces_changes_nothing(model, monkeypatch, tmp_path):
    whole = model.sample(2, 500)
    monkeypatch.setattr(lanes, "FEW", lanes.FEW._replace(steps=7))
    monkeypatch.setattr(pieces, "HANDED", 70)
    pd.testing.assert_frame_equal(model.sample(2, 500), whole)
    model.write(tmp_path / "a.npy", 2, 500)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy").reshape(-1, 2), whole.iloc[:, :2])


def test_prices_continue_from_the_last_row_even_outside_the_range_seen(price_model):
    history = prices() * [3, 3, 3, 3, 1]
    open_, high, low, close, _ = np.moveaxis(price_model.sample(200, 60, after=history), -1, 0)
    assert np.median(np.abs(np.log(open_[:, 0] / history[-1, 3]))) < 0.01
    assert np.diff(np.log(close)).std() == pytest.approx(0.02, rel=0.25)
    assert (low <= np.minimum(open_, close)).all()
    assert (high >= np.maximum(open_, close)).all()


def test_a_whole_history_begins_where_the_real_one_did(price_model):
    assert price_model.sample().shape == prices().shape
    np.testing.assert_allclose(price_model.sample(20)[:, 0, 3], prices()[0, 3], rtol=0.3)


def test_a_length_that_would_overflow_is_refused_and_leaves_no_file(model, price_model, tmp_path):
    with pytest.raises(InputError, match=r"dates overflow.*--count"):
        model.write(tmp_path / "a.csv", length=10**8)
    with pytest.raises(InputError, match=r"trend would overflow.*--count"):
        price_model.write(tmp_path / "a.csv", length=2_000_000)
    assert not list(tmp_path.iterdir())


def test_a_code_reconstructs_its_own_window(price_model):
    windows = prices()[:768].reshape(-1, 24, 5)
    z = price_model.encode(windows)
    own, other = (
        np.abs(np.log(price_model.decode(c) / windows))[..., 3].mean()
        for c in (z, np.roll(z, 9, 0))
    )
    assert own < other / 3


def test_series_like_a_given_one_follow_it_over_several_windows(price_model):
    given = prices()[100:196]
    near, free = (
        price_model.sample(30, like=given),
        price_model.sample(30, 96, after=prices()[:100]),
    )
    errors = [np.abs(np.log(x / given))[..., 3].mean() for x in (near, free)]
    assert 0.002 < errors[0] < errors[1] / 2


def test_new_patients_with_one_diagnosis(clinic):
    real, found = patients(), clinic.sample(500, given={"diagnosis": "diabetes"})
    people, ill = found.groupby("patient"), real[real.diagnosis == "diabetes"]
    assert found.dtypes.equals(real.dtypes)
    assert set(people.groups) == {f"synthetic-{i}" for i in range(500)}
    assert set(found.diagnosis) == {"diabetes"}
    assert found.name.isna().all()
    assert people.age.first().mean() == pytest.approx(
        ill.groupby("patient").age.first().mean(), abs=2
    )
    assert people.size().median() == pytest.approx(ill.groupby("patient").size().median(), rel=0.3)
    assert found.sugar.mean() == pytest.approx(140, abs=6)
    assert people.sugar.std().median() == pytest.approx(5, rel=0.2)
    assert np.mean(people.sugar.mean() < 115) < 0.04  # midway to the healthy
    assert found.upper.isna().equals(found.lower.isna())
    assert found.upper.isna().mean() == pytest.approx(0.2, abs=0.04)
    assert people.visit.diff().min() > pd.Timedelta(0)
    assert found.visit.dt.hour.between(8, 16).all()
    assert found.visit.dt.day_of_week.max() == 4
    with pytest.raises(InputError, match="It has: diabetes, healthy"):
        clinic.sample(given={"diagnosis": "rare disease"})


def test_entities_may_outlive_all_real_ones_or_be_continued(clinic):
    long = clinic.sample(20, 700).groupby("patient").visit
    assert (long.count() == 700).all()
    assert long.diff().min() > pd.Timedelta(0)
    last = patients(20).groupby("patient").last()
    later = clinic.sample(length=5, after=patients(20)).groupby("patient", sort=False).first()
    assert (later.visit.to_numpy() > last.visit.to_numpy()).all()
    assert later.age.tolist() == last.age.tolist()


def test_files_hold_what_sample_gives_and_a_formula_stays_text(clinic, tmp_path):
    for name in ("a.csv", "a.parquet"):
        clinic.write(tmp_path / name, 20)
    wanted, text = clinic.sample(20), pd.read_csv(tmp_path / "a.csv", parse_dates=["visit"])
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "a.parquet"), wanted, check_dtype=False
    )
    assert text.pop("note").tolist() == wanted.pop("note").replace("=1+1", "'=1+1").tolist()
    pd.testing.assert_frame_equal(text, wanted, check_dtype=False)
    assert not np.isnan(clinic.schema.read(tmp_path / "a.csv")["note"]).any()


def test_a_saved_model_holds_no_id_name_or_rare_label(clinic, tmp_path):
    clinic.save(tmp_path / "m")
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not any(x.encode() in stored for x in ("P0007", "Person", "rare disease", tmp_path.name))
    pd.testing.assert_frame_equal(fetsgan_jax.load(tmp_path / "m").sample(20), clinic.sample(20))


def test_a_moved_model_gives_the_same_samples_in_a_new_process(
    price_model, tmp_path, shipped_block
):
    price_model.save(tmp_path / "a")
    (tmp_path / "a").rename(tmp_path / "b")
    code = "import fetsgan_jax, numpy; numpy.save('s', fetsgan_jax.load('b').sample(3, 9, seed=5))"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "s.npy"), price_model.sample(3, 9, seed=5))
    assert not np.array_equal(price_model.sample(3, 9, seed=5), price_model.sample(3, 9, seed=6))
    with pytest.raises(InputError, match="exists"):
        price_model.save(tmp_path / "b")
    with pytest.raises(InputError, match="not a model"):
        price_model.save(tmp_path, force=True)
    with pytest.raises(InputError, match="not a whole model"):
        fetsgan_jax.load(tmp_path)


def test_a_new_count_or_length_compiles_nothing(model, caplog):
    model.sample(20, 30)
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        assert len(model.sample(1500, 55)) == 1500 * 55
    assert not [message for message in caplog.messages if "Compiling" in message]


def test_shapes_keep_their_class_and_their_distance_from_the_training_series(tmp_path):
    def bumps(seed):
        rng = np.random.default_rng(seed)
        centres = np.tile([0.3, 0.7], 20) + rng.normal(0, 0.04, 40)
        widths, heights = rng.uniform(0.08, 0.14, (40, 1)), rng.uniform(1, 2, (40, 1))
        return heights * np.exp(-(((np.linspace(0, 1, 40) - centres[:, None]) / widths) ** 2))

    def nearest(x):
        return np.median(np.linalg.norm(x[:, None] - bumps(0), axis=-1).min(1))

    frame = pd.DataFrame({"x": bumps(0).ravel(), "who": np.arange(40).repeat(40)})
    frame["side"] = np.where(frame.who % 2, "right", "left")
    config = recipe_config(**{"data.window": 0, "train.steps": 1200})
    model = fit_table(read_table(frame, Options(id="who")), config, tmp_path)
    assert model.synthesizer.method.phases[0].name == "autoencoder"
    left, right = (
        model.sample(200, given={"side": s}).x.to_numpy().reshape(-1, 40) for s in ("left", "right")
    )
    assert np.mean(left.argmax(1) < 20) > 0.95
    assert np.mean(right.argmax(1) >= 20) > 0.95
    assert 0.8 < nearest(np.r_[left, right]) / nearest(bumps(1)) < 2
    stretched = model.sample(200, 400, given={"side": "right"}).x.to_numpy().reshape(-1, 400)
    assert np.median(stretched.argmax(1)) == pytest.approx(280, abs=20)


def test_noise_that_columns_share_is_no_shape():
    rng = np.random.default_rng(0)
    walks = (rng.normal(size=(300, 20, 1)) + rng.normal(0, 0.7, (300, 20, 5))).cumsum(1)
    model, _ = prepare(
        GeneratorTask(read_table(walks)).dataset, recipe_config(**{"data.window": 0})
    )
    assert model.method.phases[1].name == "all rows"


def test_lengths_and_static_values_follow_the_data():
    table = ragged_table(200)
    model = Model(table.schema, untrained(table, tiny_config())[0])
    lengths = model.sample(2000, given={"site": "B"}).groupby("who").size()
    assert lengths.mean() == pytest.approx(
        GeneratorTask(table).dataset.lengths[1::2].mean(), abs=0.1
    )
    with pytest.raises(InputError, match="cannot continue"):
        model.sample(1, after=model.sample(1))


def test_entities_of_one_two_and_thirty_rows_are_all_used():
    frame = pd.DataFrame(
        {"who": [1] + [2] * 2 + [3] * 30, "x": np.random.default_rng(0).random(33)}
    )
    corpus = untrained(read_table(frame, Options(id="who")), tiny_config(**{"data.window": 0}))[1]
    assert set(corpus.runs.tolist()) == {0, 1, 2}
