import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fetsgan_jax
from fetsgan_jax import config
from fetsgan_jax.cli import commands, main
from tests.support import patients, prices

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A broker's export: newest first, with dollar signs. Fits are cut short."""
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(prices(), columns=["Open", "High", "Low", "Close", "Volume"])
    frame.insert(
        0, "Date", pd.bdate_range(end="2024-05-31", periods=len(frame)).strftime("%m/%d/%Y")
    )
    frame.astype({"Volume": int})[::-1].to_csv("prices.csv", index=False, float_format="$%.2f")
    whole = config.user_config
    for module in (fetsgan_jax, commands):  # a lazy import would keep a patch of its source
        monkeypatch.setattr(
            module, "user_config", lambda window, _, steps, seed: whole(window, None, 60, seed)
        )
    return tmp_path


def run(command):
    return main(shlex.split(command, comments=True))


def test_the_readmes_commands_serve_a_quant(folder, capsys):
    for command in re.findall(r"^fetsgan (.*)", README, re.M):
        assert run(command) == 0, command
    assert "business days" in capsys.readouterr().out
    assert len(pd.read_csv("synthetic.csv")) == 800
    paths = pd.read_parquet("paths.parquet")
    assert list(paths) == ["Date", "Open", "High", "Low", "Close", "Volume", "synthetic_id"]
    assert (
        paths.Date.to_numpy().reshape(1000, 252)
        == pd.bdate_range("2024-06-03", periods=252).to_numpy()
    ).all()
    assert np.median(paths.Open[::252]) == pytest.approx(prices()[-1, 3], rel=0.02)
    assert (paths.Low <= paths[["Open", "Close"]].min(axis=1)).all()
    assert "<img" in Path("report.html").read_text()

    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert run("fit prices.csv --out model") == 0
    assert "already" in capsys.readouterr().out
    for command, message in {
        "fit prices.csv --out model --seed 1": "--force",
        "fit prices.csv --out . --force": "would replace the input",
        "fit prices.csv --out synthetic.csv --force": "not a model",
        "fit prices.csv --out other --time Data": "no column 'Data'",
        "sample model --out synthetic.csv": "--force",
        "sample model --out prices.csv --after prices.csv --force": "would replace the input",
        "sample model --out synthetic.csv --force --length 0": "from 1 to",
        "sample model --out a.txt": ".parquet",
        "sample model --out a.csv --given Ticker=A": "not a static column",
        "evaluate prices.csv synthetic.csv --out synthetic.csv --force": "would replace the input",
    }.items():
        assert run(command) == 1, command
        assert message in capsys.readouterr().err, command
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before
    assert run("sample model --out synthetic.csv --force --length 30") == 0
    assert len(pd.read_csv("synthetic.csv")) == 30
    capsys.readouterr()
    assert run("evaluate prices.csv prices.csv --json") == 0
    assert json.loads(capsys.readouterr().out)["flags"] == ["copied"]
    assert run("evaluate prices.csv prices.csv --fail-on rules,horizon") == 0
    assert run("evaluate prices.csv prices.csv --fail-on copied --out flagged.html") == 3
    assert "flagged: copied" in capsys.readouterr().err
    assert Path("flagged.html").exists()
    assert run("evaluate prices.csv prices.csv --fail-on copy") == 1
    assert "no flag 'copy'" in capsys.readouterr().err


def test_the_wheel_works_away_from_the_checkout(folder):
    shutil.copytree(ROOT / "fetsgan_jax", "source/fetsgan_jax")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "source")
    pip, alone = [sys.executable, "-m", "pip", "--quiet"], ["--no-deps", "--no-index"]
    subprocess.run([*pip, "wheel", *alone, "--no-build-isolation", "./source"], check=True)
    subprocess.run([*pip, "install", *alone, "--target=site", *folder.glob("*.whl")], check=True)
    for command in (
        "-c 'import fetsgan_jax, os; assert fetsgan_jax.__file__.startswith(os.getcwd())'",
        "site/bin/fetsgan fit prices.csv --out model --steps 60",
        "site/bin/fetsgan sample model --out synthetic.csv",
        "site/bin/fetsgan evaluate prices.csv synthetic.csv --out report.html",
    ):
        environment = os.environ | {"PYTHONPATH": str(folder / "site")}
        subprocess.run([sys.executable, *shlex.split(command)], env=environment, check=True)
    assert "<img" in Path("report.html").read_text()


def test_the_readmes_python_serves_a_clinician(folder):
    patients().to_csv("visits.csv", index=False)
    exec(re.search(r"```python\n(.*?)```", README, re.S)[1], names := {})
    assert names["new"].patient.nunique() == 500
    assert {"copied_windows", "lengths", "missing"} <= set(names["report"].scores)
    assert "copied" not in names["report"].flags


def test_help_and_inspect_do_not_wait_for_what_they_do_not_need(folder):
    code = "import sys, fetsgan_jax.cli as c; c.parser(); assert 'numpy' not in sys.modules"
    code += "; c.main(['inspect', 'prices.csv']); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
