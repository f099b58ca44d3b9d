"""What commit 3a37c14 stored opens whole, and samples the distribution that it did then.

Never write the fixtures again: a change that fails here needs a migration.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fetsgan_jax
from fetsgan_jax import config
from fetsgan_jax.cli import main as command
from fetsgan_jax.errors import InputError
from fetsgan_jax.main import main as experiment
from fetsgan_jax.storage.migrations import FORMAT_VERSION
from fetsgan_jax.storage.records import config_record
from tests.support import saved_steps

ROOT = Path(__file__).parents[2]
FORMAT_1 = ROOT / "tests" / "stored" / "format-1"


def assert_same_distribution(found, then, id):
    assert list(found) == list(then)
    for name in then.select_dtypes("number").columns.drop(id, errors="ignore"):
        for view in (lambda f: f[name], lambda f: f.groupby(id)[name].diff().round(4)):  # noqa: B023
            a, b = (view(f).astype(float).round(4).dropna() for f in (found, then))
            assert stats.ks_2samp(a, b).statistic < 0.08, name
        assert found[name].isna().mean() == pytest.approx(then[name].isna().mean(), abs=0.04)
    for name in {"sky", "group", "side"} & set(then):
        shares = [f[name].value_counts(normalize=True) for f in (found, then)]
        assert (shares[0] - shares[1]).abs().max() < 0.08, name


@pytest.mark.parametrize(
    ("name", "count", "length", "id"),
    [
        ("stream", 48, 240, "synthetic_id"),
        ("entities", 800, None, "who"),
        ("shapes", 600, None, "who"),
        ("paper", 800, None, "synthetic_id"),
    ],
)
def test_a_model_samples_as_it_did_also_after_it_is_saved_again(tmp_path, name, count, length, id):
    model = fetsgan_jax.load(FORMAT_1 / name / "model")
    found = model.sample(count, length, seed=7)
    assert_same_distribution(found, pd.read_csv(FORMAT_1 / name / "samples.csv.gz"), id)
    model.save(tmp_path / "again")
    again = fetsgan_jax.load(tmp_path / "again").sample(count, length, seed=7)
    pd.testing.assert_frame_equal(again, found)


def test_a_stream_keeps_its_rules_and_continues_and_reconstructs():
    model = fetsgan_jax.load(FORMAT_1 / "stream" / "model")
    real = pd.read_csv(FORMAT_1 / "stream" / "data.csv.gz", parse_dates=["time"])
    found = model.sample(50, 30, after=real)
    assert (found.low <= found.high).all()
    assert (found.hour == found.time.dt.hour).all()
    np.testing.assert_allclose(found.cost, found.use / 4)
    assert (found.time[::30] == real.time.iloc[-1] + pd.Timedelta("1h")).all()
    assert found.low[::30].mean() == pytest.approx(real.low.iloc[-1], abs=1.5)
    days = real[:864]
    firsts = model.decode(model.encode(days)).low[::24]
    assert np.corrcoef(firsts, days.low[::24])[0, 1] > 0.7
    assert len(model.sample(like=real[:60])) == 60


def test_entities_keep_their_gaps_and_their_given_group():
    found = fetsgan_jax.load(FORMAT_1 / "entities" / "model").sample(200, given={"group": "ill"})
    assert found.sugar.mean() == pytest.approx(130, abs=6)
    assert found.groupby("who").day.diff().dt.days.mean() == pytest.approx(10, abs=1)


def test_the_smallest_model():
    found = fetsgan_jax.load(FORMAT_1 / "model").sample(400, 5)
    then = pd.read_csv(FORMAT_1 / "samples.csv", parse_dates=["day"])
    assert list(found) == list(then)
    for name in then.select_dtypes("number"):
        assert abs(found[name].mean() - then[name].mean()) < found[name].std()


def test_an_augmenter():
    wanted = np.load(FORMAT_1 / "channels.npy")
    found = fetsgan_jax.load(FORMAT_1 / "augmenter").apply(wanted[..., 0], seed=1)
    np.testing.assert_allclose(found, wanted, atol=1e-3)


def test_a_changed_default_does_not_change_a_stored_model(tmp_path, monkeypatch):
    model = fetsgan_jax.load(FORMAT_1 / "shapes" / "model")
    model.save(tmp_path / "model")
    changed = config.default_config()
    changed.shapes.width = 7
    monkeypatch.setattr(config, "default_config", lambda: changed)
    stored = config_record(fetsgan_jax.load(tmp_path / "model").synthesizer.config)
    assert (stored["method"], stored["shapes"]["width"]) == ("shapes", 192)


def test_a_paper_methods_checkpoint_resumes_with_the_losses_that_it_began_with(tmp_path):
    run = shutil.copytree(FORMAT_1 / "paper" / "run", tmp_path / "run")
    before = (run / "losses.csv").read_text()
    settings = {
        "data.path": FORMAT_1 / "stream" / "data.csv.gz",
        "data.window": 8,
        "fetsgan.width": 8,
        "fetsgan.layers": 1,
        "fetsgan.latent_critic_width": 8,
        "train.batch_size": 16,
        "train.steps": 300,
        "evaluation.repeats": 0,
    }
    arguments = [f"--config.{name}={value}" for name, value in settings.items()]
    arguments += [f"--config={ROOT}/configs/paper/stocks.py", f"--workdir={run}"]
    assert experiment(["main", *arguments[::-1]]) == 0
    assert saved_steps(run) == [150, 300]
    assert (run / "losses.csv").read_text().startswith(before)
    errors = pd.read_csv(run / "losses.csv").query("term == 'squared_error'").set_index("step")
    assert errors.value[160] == pytest.approx(errors.value[140], rel=0.3)  # still a sum of 8


def test_a_checkpoint_of_a_changed_recipe_finishes_into_a_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(FORMAT_1 / "entities", tmp_path / "entities"))
    shutil.rmtree("model")
    assert command(["fit", "data.csv.gz", "--id=who", "--steps=90", "--out=model"]) == 0
    said = capsys.readouterr()
    assert "An earlier release began this run" in said.out
    assert "damaged" not in said.out + said.err
    assert fetsgan_jax.load("model").sample(3).who.nunique() == 3


def test_a_newer_format_is_refused(tmp_path):
    path = shutil.copytree(FORMAT_1 / "model", tmp_path / "model") / "description.json"
    newer = {"format_version": FORMAT_VERSION + 1}
    path.write_text(json.dumps(json.loads(path.read_text()) | newer))
    with pytest.raises(InputError, match=rf"format {FORMAT_VERSION + 1}.*Upgrade"):
        fetsgan_jax.load(path.parent)
