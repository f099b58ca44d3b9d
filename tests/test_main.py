import json
import re
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import fetsgan_jax
from fetsgan_jax import config as settings
from fetsgan_jax import methods
from fetsgan_jax.evaluation import judges, published
from fetsgan_jax.main import main, parse

ROOT = Path(__file__).parent.parent
STOCKS = f"--config={ROOT}/configs/stocks.py"


def test_the_experiment_runs_from_anywhere_and_resumes(tmp_path, monkeypatch, shipped_block):
    monkeypatch.chdir(tmp_path)
    options = [STOCKS, "--config.train.steps=30", "--config.evaluation.judge_steps=5"]
    outputs = Path("runs/stocks/samples.npy"), Path("runs/stocks/metrics.json")
    entry = [sys.executable, "-m", "fetsgan_jax.main"]
    subprocess.run([*entry, *options, "--config.evaluation.repeats=0"], check=True)
    samples, first = np.load(outputs[0]), json.loads(outputs[1].read_text())
    monkeypatch.setattr(judges, "common_judge", lambda channels: judges.Judge(3, 1, 5, 8))
    monkeypatch.setattr(published, "COMMON_FORECAST_STEPS", 5)
    assert main(["main", *options, "--config.evaluation.repeats=1"]) == 0
    metrics = json.loads(outputs[1].read_text())
    np.testing.assert_array_equal(np.load(outputs[0]), samples)
    assert metrics["training_seconds"] == first["training_seconds"]
    assert samples.shape == (4096, 24, 6)
    assert 100 < np.median(samples[..., 3]) < 750
    assert 0 <= metrics["discriminative"]["mean"] <= 0.5
    assert all(metrics[f"mae_{ahead}_step"]["mean"] > 0 for ahead in (1, 3, 5))
    assert "copied" not in metrics["flags"]
    assert "Training losses" in (tmp_path / "runs/stocks/report.html").read_text()
    assert fetsgan_jax.load(tmp_path / "runs/stocks/model").sample().shape == (1047, 8)


def test_the_manuals_method_in_one_file_trains_and_is_judged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/methods.md").read_text()
    Path("normal.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    with mock.patch.dict(methods.METHODS):
        assert main(["main", "--config=normal.py", "--config.evaluation.repeats=0"]) == 0
    assert np.load("runs/normal/samples.npy")[..., 3].mean() == pytest.approx(404, abs=15)
    assert "dynamics" in json.loads(Path("runs/normal/metrics.json").read_text())["flags"]


@pytest.mark.parametrize("path", sorted((ROOT / "configs").rglob("*.py")), ids=str)
def test_every_config_loads_and_is_locked(path):
    config = runpy.run_path(str(path))["get_config"]()
    settings.check(config)
    with pytest.raises(AttributeError, match="steps"):
        config.train.stpes = 1


def test_settings_take_the_types_of_their_defaults():
    settings = ["--config.fetsgan.mean_losses", "--config.train.progress=False", "--workdir", "w"]
    settings += ["--config.train.minutes=2", "--config.seed", "3", "--config.data.columns=1,2"]
    config, workdir = parse(["main", STOCKS, *settings])
    assert (config.fetsgan.mean_losses, config.train.progress, workdir) == (True, False, Path("w"))
    assert (config.train.minutes, config.seed, config.data.columns) == (2.0, 3, "1,2")


def test_every_setting_is_documented():
    page = (ROOT / "docs/configuration.md").read_text()
    assert [
        name for name in settings.flatten(settings.default_config()) if f"`{name}`" not in page
    ] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([STOCKS, "--config.train.stpes=3"], 'Did you mean "steps"'),
        ([STOCKS, "--config.train.steps=many"], "many"),
        ([STOCKS, "--config.train.batch_size=0"], "more than zero"),
        ([STOCKS, "--config.method=gan"], "fetsgan_no_fat"),
        ([STOCKS, "--config.data.path=absent.csv"], "absent.csv: There is no data file"),
        ([STOCKS, "--config.data.path=absent.ts"], "absent.ts: There is no data file"),
        ([STOCKS, "--config.data.path=short.csv"], "33 rows"),
        ([STOCKS, "--workdir=short.csv"], "overwrite"),
        ([f"--config={ROOT}/configs/energy.py"], "--config.data.path"),
        (["--config=absent.py"], "no config file at absent.py"),
        ([], "Usage"),
    ],
)
def test_bad_input_gives_one_error_and_writes_nothing(
    tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    Path("short.csv").write_text("x\n" + "1\n5\n3\n4\n2\n9\n7\n1\n3\n")
    assert main(["main", *arguments]) == 1
    assert message in capsys.readouterr().err.partition("error: ")[2]
    assert [path.name for path in tmp_path.iterdir()] == ["short.csv"]
