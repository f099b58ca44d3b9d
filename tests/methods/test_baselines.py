import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

from fetsgan_jax.methods.baselines import timegan
from fetsgan_jax.schema.table import read_table
from fetsgan_jax.study.__main__ import main
from fetsgan_jax.study.figures import dominant_waves
from fetsgan_jax.study.waves import explained_by_a_sine
from tests.support import correlated, fit_table, ragged_table, tiny_config, untrained

KEYS = jax.random.split(jax.random.key(0), 8)


def terms_at_zero(method, phase=0, stage=0):
    """With every weight 0, each logit is 0 and each sigmoid a half."""
    model, corpus = untrained(ragged_table(), tiny_config(method=method))
    params, batch = jax.tree.map(jnp.zeros_like, model.params), corpus.draw(KEYS)
    found = jax.jit(model.method.phases[phase].stages[stage].terms)(params, batch, KEYS)
    return {name: float(term.value) for name, term in found.items()}, batch


def test_the_supervisor_is_compared_with_the_next_embedding():
    embedded, mask = jnp.arange(4.0).reshape(1, 4, 1), jnp.array([[True, True, True, False]])
    assert timegan.supervised_error(embedded, (embedded + 1).at[0, 2].set(99), mask).value == 0
    assert timegan.supervised_error(embedded, embedded, mask).value == 1


def test_the_moment_loss_adds_the_gaps_in_mean_and_spread():
    real, fake = jnp.array([0.0, 2]).reshape(2, 1, 1), jnp.array([1.0, 7]).reshape(2, 1, 1)
    assert timegan.moment_error(real, fake, real > -1).value == pytest.approx(3 + 2, abs=1e-4)


def test_timegans_terms_and_schedule():
    terms, batch = terms_at_zero("timegan", phase=2)
    error = np.sqrt(np.mean(np.square(batch.values[batch.observed] / 2)))
    assert terms["reconstruction"] == pytest.approx(error, rel=1e-4)
    assert terms["fooling"] == pytest.approx(2 * np.log(2))
    makers, critic = (
        untrained(ragged_table(), tiny_config(method="timegan"))[0].method.phases[2].stages
    )
    assert (makers.repeats, critic.repeats) == (2, 1)
    assert [critic.updates[0].gate({"critic": loss}) for loss in (0.14, 0.16)] == [False, True]


def test_rcgans_terms():
    assert terms_at_zero("rcgan")[0] == pytest.approx(
        {"critic": 2 * np.log(2), "fooling": np.log(2)}
    )


def test_teacher_forcing_learns_an_autoregression(tmp_path):
    config = tiny_config(
        method="autoregressive", **{"train.steps": 1500, "train.learning_rate": 0.01}
    )
    x = fit_table(read_table(correlated()[:, 0]), config, tmp_path).windows(2000)[..., 0] - 20
    slope = np.sum(x[:, 1:] * x[:, :-1]) / np.sum(x[:, :-1] ** 2)
    assert slope == pytest.approx(0.8, abs=0.07)
    assert np.std(x[:, 1:] - slope * x[:, :-1]) == pytest.approx(1, abs=0.12)


def test_dominant_waves():
    wave = 0.7 * np.sin(2 * np.pi * 5 * np.arange(100) / 100 + 1.2)
    np.testing.assert_allclose(dominant_waves(wave[None])[:, 0], [5, 0.7, 1.2])


def test_a_sine_explains_itself_and_half_of_two():
    time = 2 * np.pi * np.arange(100) / 100
    series = np.array([0.3 * np.sin(4.33 * time + 1), np.sin(2 * time) + np.sin(9 * time)])
    np.testing.assert_allclose(explained_by_a_sine(series), [1, 0.5], atol=0.01)


def test_the_study_writes_its_table_and_figures_and_resumes(tmp_path, capsys):
    command = ["--budget=seconds", f"--out={tmp_path}", "--sets", "sines", "--methods"]
    assert main([*command, "rcgan"]) == 0
    capsys.readouterr()
    assert main([*command, "rcgan", "fetsgan"]) == 0
    assert "RCGAN on" not in capsys.readouterr().err
    table = pd.read_csv(tmp_path / "table1.csv")
    assert table.method.tolist() == ["RCGAN", "FETSGAN", "Real against real"]
    # A forecaster of two steps knows nothing, and so errs by about a sine's mean size.
    assert table.mae_1_step.between(0.2, 0.8).all()
    waves = pd.read_csv(tmp_path / "sines.csv", index_col=0)
    assert waves["Squared error"].isna().tolist() == [True, False]  # RCGAN has no encoder
    assert waves["Squared error"]["FETSGAN"] > 10  # a flat line errs by 21
    written = {path.name for path in tmp_path.iterdir()}
    assert {"table1.md", "table1.tex", "figure2.png", "figure3_sines.png", "figure4.png"} <= written
    assert main(["--budget=seconds", f"--data={tmp_path}", "--sets", "stocks"]) == 1
