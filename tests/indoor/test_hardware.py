"""Real hardware: filters, fixed delays, dead antennas, and receivers with different arrays."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import signal

import glocfm
from common.errors import InputError
from glocfm import Locator
from glocfm.calibrate import calibrate
from glocfm.checkpoints import open_checkpoint
from glocfm.dataset import hardware, impairments
from glocfm.dataset.arrays import antennas_of
from glocfm.dataset.channels import Subcarriers, delay_taps
from glocfm.dataset.radio import Array, Radio
from glocfm.dataset.rooms import observe, read_traced_room
from glocfm.plus.band import band_of
from glocfm.plus.equaliser import TERMS, equalised, missing_terms
from glocfm.plus.fitting import build_atoms, fit_links
from glocfm.plus.network import fitted_channels
from glocfm.prediction import Condition, predict
from glocfm.readers.captures import read_room
from glocfm.readers.survey import read_survey
from glocfm.simulate.builtin import shipped_rooms

CPU = torch.device("cpu")
EXAMPLE = Path(glocfm.__file__).parent / "example"
SCENE, RECEIVERS = EXAMPLE / "scene.ply", EXAMPLE / "receivers.yaml"
CSI, TRUTH = np.load(EXAMPLE / "csi.npy"), pd.read_csv(EXAMPLE / "positions.csv").to_numpy()
SURVEY = read_survey(RECEIVERS)
OFFSETS_HZ = SURVEY.radio(CSI.shape[3]).offsets_hz
# Parts of the example's 4×4 arrays, as (cols, rows).
PARTS = [np.s_[:, :], np.s_[1:3, 1:2], np.s_[1:3, 1:3], np.s_[1:4, :]]


@pytest.fixture(scope="module")
def locator():
    return Locator(SCENE, RECEIVERS, device="cpu")


@pytest.fixture(scope="module")
def room():
    return read_traced_room(shipped_rooms("val")[0]).subset(np.arange(8))


@pytest.fixture
def mixed(tmp_path):
    """A room folder whose receivers have 16, 2, 4 and 12 antennas, with junk in the spare slots."""
    csi, poses = np.full_like(CSI, 7 + 3j), []
    for number, (pose, part) in enumerate(zip(SURVEY.receivers, PARTS)):
        kept = np.arange(16).reshape(4, 4)[part]
        csi[:, number, : kept.size] = CSI[:, number, kept.ravel()]
        poses.append(replace(pose, array=Array(*kept.shape[::-1]) if number else None))
    (tmp_path / "receivers.yaml").write_text(replace(SURVEY, receivers=tuple(poses)).as_yaml())
    np.save(tmp_path / "csi.npy", csi)
    for name in ("scene.ply", "positions.csv"):
        (tmp_path / name).write_bytes((EXAMPLE / name).read_bytes())
    return tmp_path


def median_error(fixes):
    return np.median(np.linalg.norm(fixes[["x", "y", "z"]].to_numpy() - TRUTH, axis=1))


def test_a_filter_with_its_delay_is_taken_out_of_a_file(locator):
    design = signal.ellip(5, 0.5, 40, 2 * np.pi * 42e6, analog=True)  # of no family that training saw
    fixes = locator(CSI * signal.freqs(*design, 2 * np.pi * OFFSETS_HZ)[1])
    assert median_error(fixes) < 2 * median_error(locator(CSI)) and not fixes["note"].any()


def test_each_receivers_cable_delay_is_taken_out_of_a_file(locator):
    fixes = locator(CSI * np.exp(-2j * np.pi * np.outer([3e-9, 40e-9, 0, 150e-9], OFFSETS_HZ))[:, None])
    assert median_error(fixes) < 1.5 * median_error(locator(CSI)) and not fixes["note"].any()


def test_the_fixes_of_ideal_receivers_do_not_depend_on_the_file(locator):
    np.testing.assert_allclose(locator(CSI)[list("xyz")][:3], locator(CSI[:3])[list("xyz")], atol=1e-3)


def test_the_equaliser_finds_a_slight_filter_on_one_path(locator):
    band, antennas = band_of(Radio(), CPU), antennas_of((Array(4, 4),), 16, CPU)
    search = locator.model.prepare(replace(locator.centred.with_receivers([0]), radio=band.radio)).search
    point, paths = search.candidates[[500]], search.paths[[500]][:, :, :1]
    direction = torch.nn.functional.normalize((point - paths.anchors)[..., None, :] @ paths.frames, dim=-1)[
        ..., 0, :
    ]
    channels = antennas.steering(direction).mT @ band.response(
        (point - paths.anchors).norm(dim=-1) / 299_792_458
    )
    terms = torch.tensor([[[0.03, 0, -0.05, 0.02, 0, 0.04, -0.02, 0]]])
    assert terms.shape[-1] == TERMS
    filtered = fitted_channels(equalised(band, channels, -terms), antennas)
    atoms, log_noise = (
        build_atoms(band, antennas, filtered, paths, point, torch.zeros(1, 1)),
        torch.full((1, 1, 10), -6.0),
    )
    fit = fit_links(atoms, torch.full((1, 1, 1), 2.0), log_noise, torch.ones(1, 1, 1))
    np.testing.assert_allclose(missing_terms(band, atoms, fit, log_noise), terms, atol=0.01)


@pytest.mark.parametrize("value", [0, np.nan, "noise"])
def test_a_dead_antenna_costs_little_and_its_receiver_stays(locator, value):
    csi, noise = CSI.copy(), np.random.default_rng(0).normal(size=(*CSI[:, 0, 0].shape, 2)) @ [1, 1j]
    for receiver, antenna in enumerate((0, 5, 7, 15)):
        csi[:, receiver, antenna] = 0.1 * np.abs(CSI).mean() * noise if value == "noise" else value
    fixes = locator(csi)
    assert median_error(fixes) < 1.6 * median_error(locator(CSI)) and not fixes["note"].any()


def test_receivers_may_have_different_arrays(mixed):
    assert median_error(Locator(SCENE, mixed / "receivers.yaml")(np.load(mixed / "csi.npy"))) < 0.06
    model = open_checkpoint("locate").load_model("cpu")
    assert median_error(predict(model, [read_room(mixed)], CPU, Condition())) < 0.06


def test_different_arrays_are_calibrated(mixed):
    csi = np.load(mixed / "csi.npy") * np.exp(2j * np.pi * np.random.default_rng(0).random((4, 16, 1)))
    calibrate(SCENE, mixed / "receivers.yaml", csi).save(mixed / "calibrated.yaml")
    poses = read_survey(mixed / "calibrated.yaml").receivers
    assert [len(pose.antenna_phases_deg) for pose in poses] == [16, 2, 4, 12]
    assert median_error(Locator(SCENE, mixed / "calibrated.yaml")(csi)) < 0.15


def test_other_methods_refuse_different_arrays(mixed):
    with pytest.raises(InputError, match=r"receivers\.yaml: .*different arrays"):
        Locator(SCENE, mixed / "receivers.yaml", "paper")
    with pytest.raises(InputError, match="different arrays"):
        predict(open_checkpoint("paper").load_model("cpu"), [read_room(mixed)], CPU, Condition())


def test_arrays_of_any_spacing_are_located_in_a_mirrored_room(room):
    arrays = [Array(4, 4, 0.3), Array(1, 2), Array(6, 5, 0.55), Array(3, 1, 0.4)]
    room, model = (
        replace(room, scene=room.scene.with_arrays(arrays)),
        open_checkpoint("locate").load_model("cpu"),
    )
    batch = observe(room, band_of(room.scene.radio, CPU), room.scoring_rng(), turn=np.diag([1.0, -1, 1]))
    assert (batch.channels[..., 0] != 0).sum(-1).tolist() == [[16, 2, 30, 3]] * 8
    with torch.no_grad():
        position = model(model.prepare(batch.scene), batch.channels).position
    assert (position - batch.positions).norm(dim=1).median() < 0.08


@pytest.mark.parametrize("fault", [*impairments.HARDWARE, *impairments.HELD_OUT])
def test_every_method_meets_the_same_fault(room, fault, monkeypatch):
    monkeypatch.setattr("glocfm.dataset.channels.NOISE_POWER", 0)
    full, taps = Subcarriers(room.scene.radio, CPU), delay_taps.__wrapped__(room.scene.radio, CPU)
    clean, one, other = (
        observe(room, basis, room.scoring_rng(), None, active).channels
        for basis, active in ((full, ()), (full, (fault,)), (taps, (fault,)))
    )
    # Each link has a random phase of its own.
    clean, one, other = (x * x[:, :, 5:6].conj() for x in (taps.project(clean), taps.project(one), other))
    assert (one - other).norm() < 0.003 * one.norm() < (one - clean).norm()


def test_a_filter_leaves_the_peak_where_it_was():
    frequency, delays = np.linspace(-1, 1, 64), np.linspace(-2, 2, 401)
    for seed in range(10):
        response = hardware.receive_filter(torch.ones(1, 1, 1, 64), frequency, np.random.default_rng(seed))
        profile = np.abs(response.numpy().ravel() @ np.exp(1j * np.pi * np.outer(frequency, delays)))
        assert abs(delays[profile.argmax()]) < 0.02
