"""An edit takes effect, and only where it should. These follow docs/forking.md in a copy of the repository."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from common.runs import code

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture
def fork(tmp_path):
    for folder in ("common", "glocfm", "geonr_psw", "baselines", "reproduce"):
        shutil.copytree(REPOSITORY / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def script(fork, *arguments):
    environment = os.environ | {"PYTHON": sys.executable, "ALREADY_SET_UP": "1", "PYTHONPATH": ""}
    return subprocess.run(
        ["bash", *map(str, arguments)], cwd=fork, env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("glocfm/model/network.py", "cosine = (observed", "cosine = -(observed", {"GLocFM"}),
        ("glocfm/model/loss.py", "error.square()", "error", {"GLocFM"}),
        ("glocfm/plus/network.py", "FEWEST_STEPS = 2", "FEWEST_STEPS = 1", {"GLocFM+"}),
        ("glocfm/dataset/channels.py", "1 / 5**2 / 10", "1 / 5**2", {"GLocFM", "GLocFM+", "DLoc"}),
        ("baselines/indoor/dloc.py", "TAPS = 8", "TAPS = 9", {"DLoc"}),
        ("geonr_psw/model/adapters.py", "tensor(0.1)", "tensor(0.2)", {"GeoNR-PSW"}),
        ("common/training/loop.py", "fused=True", "fused=False", {"GLocFM", "GLocFM+", "DLoc", "GeoNR-PSW"}),
        ("glocfm/model/network.py", "# Eq. 15", "# the cosine\n\n", set()),
        ("glocfm/model/network.py", "Eq. 19.", "The estimate.", set()),
        ("glocfm/config.py", "N: candidates along", "Candidates along", set()),
        ("glocfm/figures/tables.py", '"Cost"', '"Costs"', set()),
    ],
)
def test_an_edit_outdates_the_runs_that_execute_it(fork, monkeypatch, file, old, new, changed):
    def hashes():
        return {
            "GLocFM": code.code_hash("glocfm.train", without=["train_plus"]),
            "GLocFM+": code.code_hash("glocfm.train", without=["train_paper"]),
            "DLoc": code.code_hash("baselines.indoor.train", "baselines.indoor.dloc"),
            "GeoNR-PSW": code.code_hash(
                "geonr_psw.train", without=["train_network", "train_map", "train_stations"]
            ),
        }

    monkeypatch.setattr(code, "REPOSITORY", fork)
    before = hashes()
    edit(fork / file, old, new)
    assert {name for name, value in hashes().items() if value != before[name]} == changed


def test_a_table_follows_an_edit_and_gives_variants_and_new_baselines_their_own_rows(fork):
    for path, text in re.findall(
        r"```python\n# (\S+)\n(.*?)```", (REPOSITORY / "docs/forking.md").read_text(), re.S
    ):
        (fork / path).write_text(text)
    table = fork / "reproduce/glocfm_table1.sh"
    lines = [
        "glocfm.train --preset paper",
        "glocfm.train --preset paper --model.grid 3 --name Coarse",
        "baselines.indoor.train --method centroid.Centroid",
    ]
    edit(table, "run python -m glocfm.train --preset as-written", "# ")
    edit(
        table,
        "every_method receivers=4 receivers=3",
        "\n".join(f"run python -m {x} --score receivers=4" for x in lines),
    )

    def means(*flags):
        done = script(fork, table, "--quick", *flags)
        assert done.returncode == 0, done.stderr
        rows = pd.read_csv(fork / "outputs/quick/glocfm_table1.csv").query(
            "setting == 'receivers=4' and metric == 'mean'"
        )
        return dict(zip(rows["method"], rows["value"])), done.stdout

    first, printed = means()
    assert list(first) == ["GLocFM", "Coarse", "Weighted centroid"] and printed.startswith("QUICK RUN")
    assert "Weighted centroid" in printed.strip().splitlines()[-1]
    edit(fork / "glocfm/model/network.py", "cosine = (observed", "cosine = -(observed")
    second, printed = means("--retrain")
    assert (
        second["GLocFM"] > first["GLocFM"]
        and "reused (Weighted centroid); trained here (GLocFM, Coarse)" in printed
    )

    command = [sys.executable, "-m", "baselines.outdoor.train", "--method", "linear.Linear", "--quick"]
    done = subprocess.run(
        command, cwd=fork, env=os.environ | {"PYTHONPATH": ""}, capture_output=True, text=True
    )
    assert "Linear, band=60, split=val: mean error" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["table1.sh", "--data", "geonr_psw/example/site.csv"], "glocfm_table1 takes no rays data"),
        (["geonr_tuning.sh", "--data", "geonr_psw/data/streets"], "geonr_tuning takes no raymobtime data"),
        (["table1.sh", "--retrain", "nothing"], "choose one of as-written direct-path dloc"),
        (["glocfm_table3.sh", "--predictions", "mine.csv"], "only table1.sh and geonr_table4.sh"),
    ],
)
def test_a_flag_that_a_script_cannot_use_is_refused(tmp_path, arguments, message):
    done = script(REPOSITORY, f"reproduce/{arguments[0]}", *arguments[1:], "--out", tmp_path)
    assert done.returncode == 1 and message in done.stderr


def test_set_up_makes_its_environment_from_a_recent_python_only(tmp_path):
    shutil.copytree(REPOSITORY / "reproduce", tmp_path / "reproduce")
    programs = {
        "old": "exit 1",
        "recent": '[ "$2" != venv ] || { echo "$@" >made; exit 1; }; [ "$1" = -c ]',
        ".venv/bin/python": "exit 1",
    }
    (tmp_path / ".venv/bin").mkdir(parents=True)
    for name, body in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)

    def set_up(python):
        environment = {"PATH": os.environ["PATH"], "PYTHON": str(tmp_path / python)}
        command = ["bash", "-c", "source reproduce/setup.sh; set_up"]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert "not Python 3.11 or newer" in set_up("old").stderr and not (tmp_path / "made").exists()
    set_up("recent")
    assert (tmp_path / "made").read_text() == f"-m venv --clear {tmp_path}/.venv\n"
