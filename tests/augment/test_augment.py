"""Augmentation as users meet it."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fetsgan_jax
from fetsgan_jax.cli import main
from fetsgan_jax.config import augment_config
from fetsgan_jax.data.instances import read_instances
from fetsgan_jax.errors import InputError
from fetsgan_jax.fitting.augmenter import AugmenterTask
from fetsgan_jax.io import traces
from fetsgan_jax.io.options import Options
from fetsgan_jax.main import main as experiment
from fetsgan_jax.study import augmentation
from fetsgan_jax.training.loop import Trained


def bumps(count=60, seed=0):
    """In thousands; a class is where the bump lies."""
    rng, classes = np.random.default_rng(seed), np.arange(count) % 2
    centres = 6 + 12 * classes[:, None] + rng.normal(0, 1, (count, 1))
    heights = rng.uniform(1000, 2000, (count, 1))
    return (heights * np.exp(-(((np.arange(24) - centres) / 3) ** 2))).round(1), classes


def long_table(values, classes):
    return pd.DataFrame(
        {
            "meter": [f"={i}" for i in range(len(values), 0, -1) for _ in range(24)],
            "t": np.tile(np.arange(24), len(values)),
            "load": values.ravel(),
            "season": np.array(["winter", "summer"])[classes].repeat(24),
        }
    )


def write_traces(folder, sites=2, each=10):
    folder.mkdir()
    rng = np.random.default_rng(0)
    for site in range(sites):
        for i in range(each):
            signs = np.where(rng.random(80) < 0.2 + 0.5 * site, 1, -1)
            (folder / f"{site}-{i}").write_text("".join(f"{t}\t{s}\n" for t, s in enumerate(signs)))
    return folder


def test_the_commands_give_varied_channels_of_the_class_in_the_inputs_units(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    long_table(*bumps()).to_csv("train.csv", index=False)
    new, classes = bumps(40, seed=1)
    long_table(new, classes).drop(columns="season").to_csv("new.csv", index=False)
    fit = ["augment", "fit", "train.csv", "--id=meter", "--channels=4", "--steps=400", "--out=m"]
    assert main(fit) == 0
    for name in ("a.npy", "a.csv"):
        assert main(["augment", "apply", "m", "new.csv", f"--out={name}"]) == 0
    stacks, table = np.load("a.npy"), pd.read_csv("a.csv")
    assert stacks.shape == (40, 24, 4)
    np.testing.assert_array_equal(stacks[..., 0], new)
    assert np.mean((stacks[..., 1:].argmax(1) > 12) == classes[:, None]) > 0.95
    ours = np.linalg.norm(stacks[..., 1:] - new[..., None], axis=1).mean()
    assert ours == pytest.approx(np.linalg.norm(new[2:] - new[:-2], axis=1).mean(), rel=0.25)
    assert list(table)[:4] == ["meter", "t", "load", "load_synthetic_2"]
    assert table.meter[0] == "'=40"
    np.testing.assert_array_equal(table.iloc[:, 2:], stacks.reshape(-1, 4))

    model = fetsgan_jax.load("m")
    np.testing.assert_array_equal(model.apply(new), stacks)
    assert not np.array_equal(model.apply(new, seed=1), stacks)
    assert np.isfinite(model.apply(np.full((1, 24), 5.0))).all()
    with pytest.raises(InputError, match="20 steps, and the model was fitted on 24"):
        model.apply(new[:, :20])
    assert main(["augment", "apply", "m", "new.csv", "--out=a.npy"]) == 1
    assert main(["sample", "m", "--out=s.csv"]) == 1


def test_a_class_of_one_and_a_flat_series_train_where_there_is_no_crowd(capsys):
    values, classes = bumps(3)
    model = fetsgan_jax.augment.fit(np.r_[values, np.zeros((1, 24))], [*classes, 2], steps=150)
    said = capsys.readouterr().err
    assert "2 classes have one series" in said
    assert "holds them recognisably" in said
    assert np.abs(model.apply(np.zeros((1, 24)))).max() < 50


def prepared(values, classes, holdout=0.0):
    task = AugmenterTask.read(values, classes, {}, holdout)
    found = task.prepare(augment_config())
    return task, found.finish(Trained({}, {})).scale, found.examples


@pytest.mark.parametrize("count", [14, 60, 300])
def test_an_augmenter_holds_nothing_of_one_odd_series(count):
    values, classes = bumps(count)
    values[0, 3], values[1, 5] = 7e6 + 0.1234, -7e6
    _, scale, examples = prepared(values, classes)
    assert -2000 < scale.span[0] <= 0
    assert 1500 < scale.span[1] < 4000
    assert not np.isin(scale.span[1], values)
    assert scale.decimals == 1
    assert min(scale.counts) >= 5
    assert max(np.abs(scale.usual).max(), scale.unit) < 2000
    assert np.abs(examples.values).max() < 20


def test_small_classes_leave_no_trace_in_an_augmenter():
    values, classes = bumps(40)
    task, scale, _ = prepared(np.r_[values, 3 * values[:5]], [*classes, 2, 3, 3, 3, 3])
    assert "Left out 2 classes" in task.overview()
    assert scale == prepared(values, classes)[1]
    assert min(prepared(np.r_[values, values[:6]], [*classes, *[2] * 6], 0.5)[1].counts) >= 5
    with pytest.raises(InputError, match="classes of 5 series or more"):
        prepared(values, np.arange(40) // 4)


def test_variants_keep_their_class_and_shift_as_far_as_its_series_do():
    values, classes = bumps(20)
    found, labels = fetsgan_jax.augment.vary(values, classes, copies=30)
    np.testing.assert_array_equal(labels, np.tile(classes, 30))
    np.testing.assert_array_equal(found.argmax(1) > 12, labels)
    np.testing.assert_array_equal(found, found.round(1).clip(0, values.max()))
    assert 0.4 < (found.argmax(1) - np.tile(values.argmax(1), 30)).std() < 2
    fixed, _ = fetsgan_jax.augment.vary(values, classes, copies=30, keep_timing=True)
    assert (
        0
        < np.abs(fixed - np.tile(values, (30, 1))).mean()
        < np.abs(found - np.tile(values, (30, 1))).mean()
    )
    in_step = values[classes] * np.linspace(1, 1.2, 20)[:, None]
    found, _ = fetsgan_jax.augment.vary(in_step, classes, copies=30)
    assert np.mean(found.argmax(1) == np.tile(in_step.argmax(1), 30)) > 0.95


def test_the_command_writes_variants_under_their_series_ids(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    long_table(*bumps(12)).to_csv("train.csv", index=False)
    command = ["augment", "vary", "train.csv", "--id=meter"]
    for name in ("a.npy", "a.csv"):
        assert main([*command, "--copies=3", f"--out={name}"]) == 0
    assert "near a real one" in capsys.readouterr().out
    table = pd.read_csv("a.csv")
    assert list(table) == ["meter", "season", "variant", "t", "load"]
    assert table.groupby(["meter", "variant"]).size().tolist() == [24] * 36
    np.testing.assert_array_equal(table.load, np.load("a.npy").ravel())
    assert main([*command, "--out=a.csv"]) == 1
    assert main([*command, "--copies=0", "--out=b.csv"]) == 1


@pytest.mark.parametrize("form", ["long", "wide", "bare", "ts"])
def test_every_layout_reads_alike(tmp_path, form):
    (values, classes), path, options, label = bumps(12), tmp_path / "a.csv", {}, None
    if form == "long":
        long_table(values, 1 - classes).to_csv(path, sep=";", decimal=",", index=False)
        options = {"id": "Meter"}
    elif form == "wide":
        pd.DataFrame(values).add_prefix("h").assign(Class=classes).to_csv(path)
    elif form == "bare":
        np.savetxt(path, np.c_[classes, values], delimiter="\t")
        label = "c0"
    else:
        rows = (f"{','.join(map(str, x))}:{c}" for x, c in zip(values, classes, strict=True))
        (path := tmp_path / "a.ts").write_text("\n".join(["@classLabel true 0 1", "@data", *rows]))
    found = read_instances(path, Options.of(options), label)
    np.testing.assert_allclose(found.values, values)
    np.testing.assert_array_equal(found.classes, classes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x[:-1], "23 to 24 steps"),
        (lambda x: x.drop(columns="season"), "--label"),
        (lambda x: x.assign(other=x.load * 2), "load, other.*--columns"),
        (lambda x: x.assign(load=x.load.mask(x.index == 30)), "=11 lacks values"),
        (lambda x: x.assign(season=x.meter), "--label"),
    ],
)
def test_bad_series_are_refused_before_training(change, message):
    with pytest.raises(InputError, match=message):
        fetsgan_jax.augment.fit(change(long_table(*bumps(12))), id="meter")


def test_cumul():
    np.testing.assert_allclose(traces.cumul(np.array([2, -4, 2]), 4), [2, 0, -2, 0])
    np.testing.assert_allclose(
        traces.cumul(np.array([1, -3]), 8), [0.5, 1, 0.5, 0, -0.5, -1, -1.5, -2]
    )


def test_traces_read_alike_from_a_folder_and_an_archive(tmp_path, monkeypatch):
    folder = write_traces(tmp_path / "traces", each=11)
    (folder / "1-11").write_text("")
    (folder / "README").write_text("hello")
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as tar:
        tar.add(folder, "batch")
    plain, packed = (read_instances(path, Options()) for path in (folder, tmp_path / "a.tar.gz"))
    np.testing.assert_array_equal(plain.values, packed.values)
    assert plain.about.trace[9:12].tolist() == ["0-9", "0-10", "1-0"]
    assert len(plain.values) == 22
    assert "1-11, and were left out" in plain.notes[-1]
    assert not read_instances(folder, Options(), steps=100).values[22].any()
    (folder / "0-0").write_text("0\t1\n1\tout\n")
    with pytest.raises(InputError, match="trace 0-0"):
        read_instances(folder, Options())
    monkeypatch.setattr(traces, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(InputError, match="fewer traces"):
        read_instances(tmp_path / "a.tar.gz", Options())


def test_the_papers_experiment_writes_a_report(tmp_path):
    config = Path(__file__).parents[2] / "configs/paper/multichannel.py"
    command = ["main", f"--config={config}", f"--workdir={tmp_path}", "--config.train.steps=5"]
    assert experiment(command) == 0
    assert np.load(tmp_path / "samples.npy").shape == (40, 100, 3)
    assert len(json.loads((tmp_path / "metrics.json").read_text())["frechet"]["real"]) == 3
    assert "Class kept" in (tmp_path / "report.html").read_text()
    assert fetsgan_jax.augment.apply(tmp_path / "model", np.ones((2, 100))).shape == (2, 100, 3)


def test_the_studys_table_shows_up_a_repeated_input(tmp_path, monkeypatch):
    with tarfile.open(tmp_path / "tor_traces.tar.gz", "w:gz") as tar:
        tar.add(write_traces(tmp_path / "traces", each=20), ".")
    monkeypatch.setattr(augmentation, "METHODS", {"wgan_gp": "WGAN-GP"})
    options = [f"--data={tmp_path}", f"--out={tmp_path}", "--repeats=2", "--steps=3"]
    assert augmentation.main([*options, "--parts", "table"]) == 0
    table = pd.read_csv(tmp_path / "channels.csv", index_col=0)
    assert table.Diversity[["Input repeated", "Real partners"]].tolist() == [0, 1]
    assert table["Fréchet 2"]["Input repeated"] < table["Fréchet 2"]["Real partners"]
    assert table["Fréchet 2"]["Real partners"] < table["Fréchet 2"]["WGAN-GP"]
