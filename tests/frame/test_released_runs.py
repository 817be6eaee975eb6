"""Run folders that release 0.3.0 (commit 61d37c5) and the first radio map (b10f597) wrote, with their fixes."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

import glocfm.eval
from common import runs
from geonr_psw.locate import locate
from glocfm import Locator

REPOSITORY = Path(__file__).parents[2]
RELEASED, ROOM, RAYS = (
    REPOSITORY / name for name in ("tests/released", "glocfm/example", "geonr_psw/example")
)
FIX = ["x", "y", "z", "radius90"]


def test_an_indoor_run_gives_its_fixes():
    fixes = Locator(ROOM / "scene.ply", ROOM / "receivers.yaml", RELEASED / "room")(np.load(ROOM / "csi.npy"))
    np.testing.assert_allclose(fixes[FIX], pd.read_csv(RELEASED / "room-fixes.csv")[FIX], atol=2e-3)


def test_an_indoor_run_is_still_scored_on_the_samples_that_it_held_out(tmp_path):
    glocfm.eval.main(glocfm.eval.Options((str(RELEASED / "room"),), data=ROOM, out=tmp_path / "scored.csv"))
    held_out = runs.read_predictions(RELEASED / "room" / "split=test.csv.gz")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "scored.csv")[runs.TRUTH], held_out[runs.TRUTH])


def test_an_outdoor_run_gives_its_fixes_whatever_its_options_are_now_called(tmp_path):
    run = shutil.copytree(RELEASED / "site", tmp_path / "run")
    record = runs.read_record(run)
    record["config"]["plus"]["an_option_since_renamed"] = 1
    runs.write_record(run, record)
    expected = pd.read_csv(RELEASED / "site-fixes.csv")[FIX]
    np.testing.assert_allclose(locate(run, RAYS / "drive.csv")[FIX], expected, atol=5e-3)


def test_a_run_of_the_first_radio_map_gives_its_fixes_and_no_smaller_radii():
    expected = pd.read_csv(RELEASED / "mapped-site-fixes.csv")
    fixes = locate(RELEASED / "mapped-site", RAYS / "drive.csv", tracking=False)
    np.testing.assert_allclose(fixes[list("xyz")], expected[list("xyz")], atol=0.02)
    widening = (fixes["radius90"] - expected["radius90"]).dropna()
    assert widening.min() > -0.02 and widening.median() < 0.02


def test_an_unfinished_run_resumes(tmp_path):
    run = shutil.copytree(RELEASED / "site-unfinished", tmp_path / "run")
    flags = "--preset plus --plus.width 16 --plus.rounds 1 --schedule.steps 60 --schedule.validations 2"
    flags += " --schedule.no-mixed-precision --device cpu --data geonr_psw/example/site.csv --out"
    subprocess.run([sys.executable, "-m", "geonr_psw.train", *flags.split(), run], cwd=REPOSITORY, check=True)
    assert [entry["step"] for entry in runs.read_record(run)["stages"][0]["history"]] == [30, 60]
    resumed, whole = (load_file(folder / runs.WEIGHTS) for folder in (run, RELEASED / "site"))
    for name in (name for name in whole if name.endswith("weight")):
        np.testing.assert_allclose(resumed[name], whole[name], atol=0.02)
