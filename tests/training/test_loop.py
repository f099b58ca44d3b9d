import json
import logging
import signal

import jax
import numpy as np
import pandas as pd
import pytest

from fetsgan_jax.errors import DivergedError, InputError
from fetsgan_jax.fitting.generator import GeneratorTask, prepare
from fetsgan_jax.methods.base import EarlyStopping, Phase
from fetsgan_jax.training import budget, loop, programs
from fetsgan_jax.training.step import usable_devices
from tests.support import (
    assert_same_tree,
    fit_table,
    interrupt_after,
    ragged_table,
    saved_steps,
    tiny_config,
)


@pytest.mark.parametrize(("method", "stops"), [("fetsgan", [7]), ("default", [5, 15])])
def test_ctrl_c_saves_and_the_resumed_run_is_the_unbroken_one(tmp_path, monkeypatch, method, stops):
    table, config = ragged_table(), tiny_config(method=method)
    whole = fit_table(table, config, tmp_path / "whole")
    for stop in stops:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            interrupt_after(patch, stop, lambda: signal.raise_signal(signal.SIGINT))
            fit_table(table, config, tmp_path / "broken")
        assert saved_steps(tmp_path / "broken")[-1] == stop
    resumed = fit_table(table, config, tmp_path / "broken")
    assert resumed.training["steps"] == 20
    assert_same_tree(whole.synthesizer.params, resumed.synthesizer.params)
    assert_same_tree(
        whole.synthesizer.params, fit_table(table, config, tmp_path / "broken").synthesizer.params
    )
    assert len({(tmp_path / name / "losses.csv").read_text() for name in ("whole", "broken")}) == 1


def test_a_crash_leaves_no_repeated_rows_in_the_log(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        interrupt_after(patch, 9, lambda: 1 / 0)
        fit_table(ragged_table(), tiny_config(), tmp_path)
    fit_table(ragged_table(), tiny_config(), tmp_path)
    log = pd.read_csv(tmp_path / "losses.csv")
    assert log.step[log.term == "fat"].tolist() == list(range(2, 21, 2))
    assert any(b"fat" in path.read_bytes() for path in (tmp_path / "tensorboard").iterdir())


def test_one_compilation_per_run(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(programs, "DISPATCH_SECONDS", 0.02)  # many dispatches, of changing sizes
    with caplog.at_level(logging.DEBUG, "jax"):
        fit_table(ragged_table(), tiny_config(**{"train.steps": 150}), tmp_path)
    sharded = [m for m in caplog.messages if m.startswith("Compiling") and "Mesh('batch'" in m]
    assert len(sharded) == 1


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path, monkeypatch):
    config = tiny_config(**{"train.checkpoint_seconds": 0.0})
    model, corpus = prepare(GeneratorTask(ragged_table()).dataset, config)
    (phase,) = model.method.phases
    (stage,) = phase.stages
    adam = stage.updates[0].optimizer

    def poisoned(gradient, state, params):
        change, state = adam.update(gradient, state, params)
        return jax.tree.map(
            lambda x: x + jax.numpy.where(state[0].count == 4, np.nan, 0), change
        ), state

    update = stage.updates[0]._replace(optimizer=adam._replace(update=poisoned))
    method = model.method._replace(
        phases=(phase._replace(stages=(stage._replace(updates=(update,)),)),)
    )
    monkeypatch.setattr(programs, "DISPATCH_SECONDS", 0)
    with pytest.raises(DivergedError, match=r"at step 4.*of step 3, is kept"):
        loop.train(method, corpus, config, tmp_path, {})
    assert saved_steps(tmp_path) == [2, 3]


@pytest.mark.parametrize("method", ["fetsgan", "default"])
def test_a_learning_rate_of_ten_stops_clearly(tmp_path, method):
    config = tiny_config(**{"train.learning_rate": 10.0, "train.steps": 200, "method": method})
    config.train.checkpoint_seconds = 1e9
    with pytest.raises(DivergedError, match="learning_rate"):
        fit_table(ragged_table(), config, tmp_path)
    assert saved_steps(tmp_path) == [0]


def test_a_different_or_damaged_run_is_refused_and_left_alone(tmp_path):
    fit_table(ragged_table(), tiny_config(), tmp_path)
    with pytest.raises(InputError, match=r"config.seed was 0 and is now 1"):
        fit_table(ragged_table(), tiny_config(seed=1), tmp_path)
    with pytest.raises(InputError, match="fingerprint"):
        fit_table(ragged_table(seed=1), tiny_config(), tmp_path)
    newest = tmp_path / "checkpoints" / "step-000000020"
    next(newest.glob("arrays*/manifest.ocdbt")).write_bytes(b"cut")
    with pytest.raises(InputError, match="damaged"):
        fit_table(ragged_table(), tiny_config(), tmp_path)
    description = json.loads((newest / "description.json").read_text())
    (newest / "description.json").write_text(json.dumps(description | {"format_version": 99}))
    with pytest.raises(InputError, match="format 99"):
        fit_table(ragged_table(), tiny_config(), tmp_path)
    assert saved_steps(tmp_path) == [0, 20]


def test_a_budget_is_shared_in_proportion_and_a_surplus_goes_to_watched_phases():
    phases = Phase("a", 100, 8, ()), Phase("b", 300, 8, (), EarlyStopping(None, 8, 0))
    shares = [[phase.steps for phase in budget.share_out(phases, total)] for total in (0, 40, 1000)]
    assert shares == [[100, 300], [10, 30], [100, 900]]


def test_minutes_become_steps_that_give_the_same_model_again(tmp_path):
    config = tiny_config(**{"train.steps": 0, "train.minutes": 0.1}, method="autoregressive")
    timed = fit_table(ragged_table(), config, tmp_path / "timed")
    config.train.update(minutes=0.0, steps=timed.training["budget"])
    counted = fit_table(ragged_table(), config, tmp_path / "counted")
    assert timed.training["steps"] == config.train.steps
    assert_same_tree(timed.synthesizer.params, counted.synthesizer.params)


def test_a_batch_that_the_devices_cannot_share_equally_takes_fewer_of_them(tmp_path):
    config = tiny_config(method="autoregressive", **{"train.batch_size": 6, "train.steps": 3})
    assert fit_table(ragged_table(), config, tmp_path).training["steps"] == 3
    counts = [len(usable_devices((Phase("a", 1, 32, ()),), [0] * n)) for n in (1, 3, 6, 16, 40)]
    assert counts == [1, 2, 4, 16, 32]
