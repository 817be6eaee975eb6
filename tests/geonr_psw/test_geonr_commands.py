import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from common import runs
from common.errors import InputError
from geonr_psw import readers, train
from geonr_psw.config import PACKAGE, PRESETS, PlusConfig, TrainConfig
from geonr_psw.dataset.splits import Splits
from geonr_psw.eval import Options as Evaluate
from geonr_psw.eval import evaluate
from geonr_psw.figures.published import published
from geonr_psw.locate import Options as Locate
from geonr_psw.locate import locate, main
from geonr_psw.readers import ray_table
from geonr_psw.show_prompt import Options as ShowPrompt
from geonr_psw.show_prompt import prompt_text
from geonr_psw.sweep import parse_each

SITE, DRIVE = PACKAGE / "example" / "site.csv", PACKAGE / "example" / "drive.csv"
SHIPPED = "plus-60-estimated"


def test_help_imports_no_torch():
    modules = [
        f"geonr_psw.{name}" for name in ("train", "eval", "locate", "generate", "export", "show_prompt")
    ]
    code = f"import sys, {', '.join(modules)}, baselines.outdoor.train; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_each_expands_tags_and_shards(monkeypatch):
    monkeypatch.setattr(
        sys, "argv", ["train", "--each", "band=2.8,60", "--each", "paper.shots=0,3", "--shard", "2/2"]
    )
    found = [(c.band, c.paper.shots, runs.parse_setting(c.tag)) for c in parse_each(TrainConfig, PRESETS)]
    assert found == [("2.8", 3, {"shots": "3"}), ("60", 3, {"shots": "3"})]


def test_published_figures_attach_only_to_the_papers_rows():
    assert published("table3", "streets", "test", "GeoNR-PSW", "band=60;trained_on=2.8", "mean") == (
        58.208,
        "s007",
    )
    assert published("table4", "streets", "test", "kNN", "band=60", "median") == (1.49, "s007")
    assert published("table6", "streets", "val", "GeoNR-PSW", "band=60;labels=0.4", "max") == (70.98, "s007")
    assert published("table4", "streets", "test", "kNN", "band=60;impairment=estimated", "mean") is None
    assert published("table3", "streets", "test", "GeoNR-PSW+", "band=60;trained_on=2.8", "mean") is None


def test_a_site_in_utm_gives_the_same_fixes_as_in_local_coordinates(toy, tmp_path):
    links, shift = readers.load(SITE), np.array([448_000.0, 4_420_000.0, 40.0])
    ray_table.write(tmp_path / "utm.csv", replace(links, position=links.position + shift))
    local, utm = (locate(train.main(toy("plus", data=path)), DRIVE) for path in (SITE, tmp_path / "utm.csv"))
    np.testing.assert_allclose(utm[list("xyz")] - shift, local[list("xyz")], atol=0.02)


def test_shipped_plus_locates_the_example_drive():
    positions, truth = locate(SHIPPED, DRIVE), readers.load(DRIVE).position
    error = np.linalg.norm(positions[list("xyz")] - truth, axis=1)
    assert error.mean() < 3
    assert np.mean(error <= positions["radius90"]) > 0.75


def test_locate_keeps_every_row_and_notes_what_it_cannot_locate(tmp_path):
    table = pd.read_csv(DRIVE).drop(columns=[*"xyz", "track", "time_s"])
    table = table[table["link"].isin(table["link"].unique()[:2])]
    table.loc[table["link"] == table["link"].iloc[0], "aod_zenith_deg"] -= 40
    pd.concat([table, pd.DataFrame({"link": ["=1+1"]})]).to_csv(tmp_path / "new.csv", index=False)
    main(Locate(SHIPPED, tmp_path / "new.csv", tmp_path / "out.csv", tmp_path / "map.png"))
    written = pd.read_csv(tmp_path / "out.csv")
    assert written["x"].notna().tolist() == [False, True, False]
    assert written["note"].fillna("").str[:7].tolist() == ["outside", "", "no rays"]
    assert written["link"].iloc[-1] == "'=1+1"
    assert (tmp_path / "map.png").stat().st_size > 1000


def test_another_projects_checkpoint_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 1, "method": "GLocFM"}))
    with pytest.raises(InputError, match="a run of GLocFM"):
        locate(tmp_path, DRIVE)


def test_eval_needs_the_data_of_a_users_run(toy):
    folder = train.main(toy("plus", data=SITE))
    assert evaluate(folder, Evaluate(data=SITE))["split"] == "val"
    assert evaluate(folder, Evaluate(data=DRIVE))["links"] == len(readers.load(DRIVE))
    with pytest.raises(InputError, match="give its site with --data"):
        evaluate(folder, Evaluate())


def test_bad_data_leaves_no_run_folder(toy, tmp_path):
    pd.read_csv(SITE).drop(columns=list("xyz")).to_csv(tmp_path / "unlabelled.csv", index=False)
    with pytest.raises(InputError, match="no link has both rays and a position"):
        train.main(toy("plus", data=tmp_path / "unlabelled.csv", out=tmp_path / "run"))
    assert not (tmp_path / "run").exists()


def test_prompt_is_printed_as_words():
    lines = prompt_text(ShowPrompt()).splitlines()
    assert [line for line in lines if line[0] not in " ("] == [
        "Example",
        "->",
        "Query",
        "FR2 geometry gives position",
        "->",
    ]
    assert lines[1].split()[1].startswith("delay_")


def test_paper_model_trains_on_chanformer(toy, chanformer):
    folder = train.main(toy(data=chanformer, score=("split=test",)))
    assert runs.read_record(folder)["dataset"] == "chanformer"
    assert runs.read_predictions(folder / "split=test.csv.gz")["error"].max() < 200


def test_hidden_labels_cannot_reach_plus_even_in_self_training(toy, tmp_path):
    config = toy(
        "plus", labels=0.3, impairment="estimated", plus=PlusConfig(self_training=True, radio_map=True)
    )
    splits, moved, fixes = Splits(config), Splits(config), []
    hidden = np.ones(len(splits.links), bool)
    for split in ("train", "val"):
        hidden[np.flatnonzero(splits.links.split == split)[splits.labelled(split)]] = False
    moved.links = replace(splits.links, position=splits.links.position + 50 * hidden[:, None])
    for name, each in (("site", splits), ("moved", moved)):
        torch.manual_seed(0)
        model, _ = train.train_map(config, each, tmp_path / name)
        model.calibrate_radius(each)
        fixes.append(model.locate(splits.observed("test"), tracked=True))
    np.testing.assert_array_equal(fixes[0].position, fixes[1].position)
    np.testing.assert_array_equal(fixes[0].radius90, fixes[1].radius90)
