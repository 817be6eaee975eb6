"""`glocfm.locate` on the shipped example, whose channels come straight from Sionna."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import torch
import trimesh
import yaml

import glocfm
from common.errors import InputError
from common.geometry import rotation_matrix
from glocfm import Locator, prediction
from glocfm.dataset import rooms
from glocfm.locate import Options, main
from glocfm.readers import captures
from glocfm.readers.csi_files import CsiFile

EXAMPLE = Path(glocfm.__file__).parent / "example"
SCENE, RECEIVERS = EXAMPLE / "scene.ply", EXAMPLE / "receivers.yaml"
CSI = np.load(EXAMPLE / "csi.npy")
TRUTH = pd.read_csv(EXAMPLE / "positions.csv").to_numpy()
OFFSETS_HZ = (np.arange(CSI.shape[3]) - CSI.shape[3] // 2) * 80e6 / CSI.shape[3]


@pytest.fixture(scope="module")
def locator():
    return Locator(SCENE, RECEIVERS, device="cpu")


def errors(fixes, truth=TRUTH):
    return np.linalg.norm(fixes[["x", "y", "z"]].to_numpy() - truth, axis=1)


def survey_with(tmp_path, **changes):
    path = tmp_path / "receivers.yaml"
    path.write_text(yaml.safe_dump(yaml.safe_load(RECEIVERS.read_text()) | changes))
    return path


def command(*arguments, cwd=EXAMPLE.parents[1]):
    return subprocess.run(
        [sys.executable, "-m", *map(str, arguments)], capture_output=True, text=True, cwd=cwd
    )


def test_the_command_writes_positions_and_a_picture(tmp_path):
    files = ["--scene", SCENE, "--receivers", RECEIVERS, "--csi", EXAMPLE / "csi.npy"]
    done = command("glocfm.locate", *files, "--out", tmp_path / "p.csv", "--plot", tmp_path / "p.png")
    assert done.returncode == 0, done.stderr
    fixes = pd.read_csv(tmp_path / "p.csv")
    assert list(fixes) == ["sample", "x", "y", "z", "radius90", "note"] and fixes["sample"].tolist() == list(
        range(len(CSI))
    )
    assert errors(fixes).mean() < 0.08 and (errors(fixes) < fixes["radius90"]).mean() > 0.75
    assert (tmp_path / "p.png").stat().st_size > 10_000


def test_many_chunks_give_one_header_and_the_fixes_of_one(tmp_path, locator, monkeypatch):
    expected, threads = locator(CSI), torch.get_num_threads()
    monkeypatch.setattr("glocfm.locator.CHUNK_SAMPLES", 3)
    main(Options(RECEIVERS, EXAMPLE / "csi.npy", SCENE, out=tmp_path / "p.csv", device="cpu"))
    fixes = pd.read_csv(tmp_path / "p.csv")
    assert fixes["sample"].tolist() == list(range(len(CSI))) and torch.get_num_threads() == threads
    assert errors(fixes, expected[["x", "y", "z"]].to_numpy()).max() < 2e-3


def test_bad_input_gets_one_line_and_keeps_the_old_output(tmp_path):
    (tmp_path / "p.csv").write_text("old")
    (tmp_path / "cut.npy").write_bytes((EXAMPLE / "csi.npy").read_bytes()[:9000])
    files = ["--scene", SCENE, "--receivers", RECEIVERS, "--csi", tmp_path / "cut.npy"]
    done = command("glocfm.locate", *files, "--out", tmp_path / "p.csv")
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "cut.npy" in done.stderr
    assert (tmp_path / "p.csv").read_text() == "old"


@pytest.mark.parametrize("scale", [1e-25, 1e3, 1e30])
def test_any_scale_and_any_batch_give_the_same_fix(locator, scale):
    alone = locator(CSI[3:4].astype(complex) * scale)
    assert errors(alone, locator(CSI)[["x", "y", "z"]].to_numpy()[3]) < 2e-3


def test_any_origin_and_heading(tmp_path):
    turn, origin = rotation_matrix([1.0, 0, 0]), np.array([500_000.0, 4_100_000, 30])
    mesh = trimesh.load(SCENE)
    trimesh.Trimesh(mesh.vertices @ turn.T + origin, mesh.faces).export(tmp_path / "far.obj")
    poses = [
        {
            "position": (turn @ p["position"] + origin).tolist(),
            "yaw_pitch_roll_deg": np.add(p["yaw_pitch_roll_deg"], [np.degrees(1), 0, 0]).tolist(),
        }
        for p in yaml.safe_load(RECEIVERS.read_text())["receivers"]
    ]
    fixes = Locator(tmp_path / "far.obj", survey_with(tmp_path, receivers=poses))(CSI)
    assert errors(fixes, TRUTH @ turn.T + origin).mean() < 0.08


@pytest.mark.parametrize(("declared", "spread_s"), [(False, 300e-9), (True, 300e-9), (True, 15e-9)])
def test_wrong_clocks_never_give_confident_wrong_fixes(tmp_path, declared, spread_s):
    lateness_s = np.random.default_rng(0).uniform(-spread_s, spread_s, (*CSI.shape[:2], 1, 1))
    fixes = Locator(SCENE, survey_with(tmp_path, synchronised=declared))(
        CSI * np.exp(-2j * np.pi * lateness_s * OFFSETS_HZ)
    )
    assert np.median(errors(fixes)) < 0.15 and (errors(fixes) < 2 * fixes["radius90"]).mean() > 0.9


def test_bounds_a_known_height_and_a_point_cloud(tmp_path):
    mesh = trimesh.load(SCENE)
    assert errors(Locator(mesh.bounds.ravel(), RECEIVERS)(CSI)).mean() < 0.15
    fix = Locator(SCENE, RECEIVERS, height=TRUTH[0, 2])(CSI[:1])
    assert fix["z"][0] == pytest.approx(TRUTH[0, 2], abs=1e-4) and errors(fix, TRUTH[:1]) < 0.1
    trimesh.PointCloud(trimesh.sample.sample_surface(mesh, 20_000, seed=0)[0]).export(tmp_path / "cloud.ply")
    assert errors(Locator(tmp_path / "cloud.ply", RECEIVERS)(CSI)).mean() < 0.08


def test_a_sionna_scene(tmp_path):
    shutil.copy(SCENE, tmp_path / "room.ply")
    (tmp_path / "scene.xml").write_text(
        '<scene><bsdf type="itu-radio-material" id="a"><string name="type" value="brick"/></bsdf>'
        '<shape type="ply"><string name="filename" value="room.ply"/><ref id="a" name="bsdf"/></shape></scene>'
    )
    locator = Locator(tmp_path / "scene.xml", RECEIVERS)
    assert errors(locator(CSI)).mean() < 0.08 and locator.scene.cloud[0, 6] == 3.91


def test_listed_subcarriers_in_any_order(tmp_path):
    chosen = np.random.default_rng(0).permutation(CSI.shape[3])[:40]
    locator = Locator(SCENE, survey_with(tmp_path, subcarrier_offsets_hz=OFFSETS_HZ[chosen].tolist()))
    assert errors(locator(CSI[..., chosen])).mean() < 0.1


def test_a_sample_keeps_its_row_when_receivers_fail(locator):
    csi = CSI[:4].copy()
    csi[0], csi[1, 2], csi[2, 0], csi[3, 1, 5] = np.nan, np.inf, 0, np.nan
    fixes = locator(csi)
    assert fixes.loc[0, ["x", "radius90"]].isna().all() and (errors(fixes, TRUTH[:4])[1:] < 0.3).all()
    assert [note[:18] for note in fixes["note"]] == [
        "no receiver has a ",
        "without receiver 3",
        "without receiver 1",
        "",
    ]


def save_matlab_73(path, csi):
    with h5py.File(path, "w", userblock_size=512) as file:
        values = np.rec.fromarrays([csi.T.real, csi.T.imag], names="real,imag")
        file.create_dataset("H", data=values, compression="gzip").attrs["MATLAB_class"] = b"single"


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npy", lambda path, csi: np.save(path, np.asfortranarray(csi))),
        ("a.npz", lambda path, csi: np.savez_compressed(path, capture=csi, time=np.arange(3))),
        ("a.MAT", lambda path, csi: scipy.io.savemat(path, {"H": csi, "note": "x"}, appendmat=False)),
        ("a.mat", save_matlab_73),
        ("a.h5", lambda path, csi: h5py.File(path, "w").create_dataset("run/csi", data=csi).file.close()),
    ],
)
def test_every_format_gives_the_same_channels(tmp_path, name, save):
    save(tmp_path / name, CSI[:5])
    file = CsiFile(tmp_path / name)
    assert file.shape == CSI[:5].shape
    np.testing.assert_array_equal(file[1:4], CSI[1:4])
    np.testing.assert_array_equal(file[np.array([0, 3])], CSI[[0, 3]])


def test_a_streamed_room_scores_as_one_in_memory_does(tmp_path, locator, monkeypatch):
    monkeypatch.setattr(rooms, "CAPTURES_AT_ONCE", 5)
    monkeypatch.setattr(prediction, "CHUNK", 3)
    monkeypatch.setattr(captures, "STREAMED_FROM_BYTES", 0)
    streamed = captures.read_room(EXAMPLE)
    assert isinstance(streamed.csi, captures.Measured)
    condition = prediction.Condition(receivers=3)
    first = prediction.predict(locator.model, [streamed], locator.device, condition)
    monkeypatch.undo()
    second = prediction.predict(locator.model, [captures.read_room(EXAMPLE)], locator.device, condition)
    np.testing.assert_allclose(first[list("xyz")], second[list("xyz")], atol=1e-3)

    shutil.copytree(EXAMPLE, tmp_path / "room")
    np.save(
        tmp_path / "room" / "csi.npy", np.where(np.arange(len(CSI))[:, None, None, None] == 7, np.nan, CSI)
    )
    assert captures.read_room(tmp_path / "room").numbers.tolist() == [n for n in range(len(CSI)) if n != 7]

    (tmp_path / "room" / "csi.npy").unlink()
    with h5py.File(tmp_path / "room" / "csi.h5", "w") as file:
        file.create_dataset("csi", (10**6, *CSI.shape[1:]), np.complex64, compression="gzip")
    with pytest.raises(InputError, match="limit of 8 GB"):
        captures.read_room(tmp_path / "room")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"carrier_hz": 28e9}, "carrier in GHz is 28"),
        ({"carrier_hz": 3.5}, "must be in Hz"),
        ({"bandwidth_hz": 320e6}, "bandwidth in MHz is 320"),
        ({"array": {"rows": 1, "cols": 16}}, "cols is 16"),
        ({"array": {"rows": 2, "cols": 4}}, r"calls for \(samples, 4, 8"),
        ({"array": {"rows": 4, "cols": 4, "spacing": 1}}, "unknown key array.spacing"),
        ({"subcarrier_offsets_hz": list(range(CSI.shape[3]))}, "must be in Hz from the carrier"),
        (
            {"receivers": [{"position": [300, 300, 2200], "yaw_pitch_roll_deg": [0, 0, 0]}]},
            "receiver 1 .* is outside",
        ),
    ],
)
def test_a_survey_that_is_wrong_or_unsupported_is_refused_by_name(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        Locator(SCENE, survey_with(tmp_path, **changes))(CSI)


def test_other_mistakes_are_refused_by_name(tmp_path, locator):
    trimesh.load(SCENE).apply_scale(1000).export(tmp_path / "mm.ply")
    np.save(tmp_path / "real.npy", np.abs(CSI))
    outdoor = next((EXAMPLE.parents[1] / "geonr_psw" / "pretrained").glob("*/run.json")).parent
    mistakes = {
        "must be in metres": lambda: Locator(tmp_path / "mm.ply", RECEIVERS),
        "supports up to 20 m": lambda: Locator((0, 0, 0, 30, 9, 3), RECEIVERS),
        "height 9 is outside": lambda: Locator(SCENE, RECEIVERS, height=9),
        "not of GLocFM": lambda: Locator(SCENE, RECEIVERS, outdoor),
        "take no height": lambda: Locator(SCENE, RECEIVERS, "paper", height=1),
        "must be complex": lambda: CsiFile(tmp_path / "real.npy"),
        "the axes are": lambda: locator(CSI.swapaxes(2, 3)),
        "not one of the inputs": lambda: main(
            Options(RECEIVERS, tmp_path / "real.npy", SCENE, out=tmp_path / "real.npy")
        ),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(InputError, match=message):
            mistake()


def test_a_huge_file_is_refused_or_streamed_under_a_memory_cap(tmp_path):
    with h5py.File(tmp_path / "wide.h5", "w") as file:
        file.create_dataset("csi", (10**6, 4, 16, 10**5), np.complex64, chunks=(1, 1, 1, 100))
    with h5py.File(tmp_path / "long.h5", "w") as file:  # 8 GB once read, all silent but the first sample
        file.create_dataset("csi", (250_000, *CSI.shape[1:]), np.complex64, chunks=(1, *CSI.shape[1:]))[0] = (
            CSI[0]
        )
    code = "import resource, runpy; resource.setrlimit(resource.RLIMIT_DATA, (3 * 10**9,) * 2); "
    code += "runpy.run_module('glocfm.locate', run_name='__main__')"
    files = [
        sys.executable,
        "-c",
        code,
        "--device",
        "cpu",
        "--scene",
        SCENE,
        "--receivers",
        RECEIVERS,
        "--out",
        tmp_path / "p.csv",
    ]
    wide, long = (
        subprocess.run(
            [*files, "--csi", tmp_path / name], capture_output=True, text=True, cwd=EXAMPLE.parents[1]
        )
        for name in ("wide.h5", "long.h5")
    )
    assert wide.returncode == 1 and "limit of 8192" in wide.stderr
    assert long.returncode == 0 and "Located 1 of 250000" in long.stderr


def test_trace_fine_tune_and_locate_in_ones_own_mesh(sionna, tmp_path):
    data, run = tmp_path / "data", tmp_path / "run"
    for arguments in (
        ["glocfm.generate", "--scene", SCENE, "--receivers", RECEIVERS, "--samples", 30, "--out", data],
        ["glocfm.train", "--data", data, "--out", run, "--refiner.steps", 3, "--refiner.validations", 1],
        ["glocfm.eval", "--data", data, "--checkpoint", run, "locate"],
    ):
        done = command(*arguments)
        assert done.returncode == 0, done.stderr
    counts = re.findall(r"on (\d+) samples \(test\)", done.stdout)
    assert len(counts) == 2 and counts[0] == counts[1] and 0 < int(counts[0]) < 10
    assert errors(Locator(SCENE, RECEIVERS, run)(CSI)).mean() < 0.08
    traced = locate_folder(data / "scene")
    assert np.median(traced) < 0.08


def locate_folder(folder):
    fixes = Locator(folder / "scene.xml", folder / "receivers.yaml")(np.load(folder / "csi.npy"))
    return errors(fixes, pd.read_csv(folder / "positions.csv").to_numpy())
