"""Sites as people install and describe them: calibration, mistakes, radii and tracks."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import glocfm
from common.errors import InputError
from common.geometry import SPEED_OF_LIGHT, rotation_matrix
from glocfm import Locator, calibrate, locate
from glocfm.dataset import impairments
from glocfm.dataset.channels import Subcarriers, delay_taps
from glocfm.dataset.rooms import observe, read_traced_room
from glocfm.export import write_room
from glocfm.readers import bluetooth
from glocfm.readers.captures import read_room
from glocfm.readers.survey import Pose, read_survey
from glocfm.simulate.builtin import shipped_rooms
from glocfm.walks import sample_times

EXAMPLE = Path(glocfm.__file__).parent / "example"
SCENE, RECEIVERS = EXAMPLE / "scene.ply", EXAMPLE / "receivers.yaml"
CSI, TRUTH = np.load(EXAMPLE / "csi.npy"), pd.read_csv(EXAMPLE / "positions.csv").to_numpy()
SURVEY = read_survey(RECEIVERS)
RADIO = SURVEY.radio(CSI.shape[3])
RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(*CSI.shape, 2)) @ [1, 1j] * np.abs(CSI).mean()
GAINS = 10 ** RNG.normal(0, 0.05, (4, 16)) * np.exp(2j * np.pi * RNG.random((4, 16)))
CLOCKS = np.exp(-2j * np.pi * RNG.uniform(-2e-7, 2e-7, (len(CSI), 4, 1, 1)) * RADIO.offsets_hz)
INSTALLED = CSI * CLOCKS * GAINS[..., None]
MOVES, TURNS = RNG.normal(0, 0.05, (4, 3)), np.radians(RNG.normal(0, [5, 2, 2], (4, 3)))


@pytest.fixture(scope="module")
def locator():
    return Locator(SCENE, RECEIVERS, device="cpu")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the example as installed, and as the command calibrates it."""
    folder = tmp_path_factory.mktemp("site")
    rough = described(
        folder / "rough.yaml", SURVEY.positions + MOVES, SURVEY.angles + TURNS, synchronised=False
    )
    np.save(folder / "walk.npy", INSTALLED)
    calibrate.main(calibrate.Options(rough, folder / "walk.npy", folder / "receivers.yaml", SCENE))
    return folder


def described(path, positions=SURVEY.positions, angles=SURVEY.angles, **changes):
    poses = tuple(map(Pose.of, positions, rotation_matrix(angles)))
    path.write_text(replace(SURVEY, receivers=poses, **changes).as_yaml())
    return path


def errors(fixes, truth=TRUTH):
    return np.linalg.norm(fixes[["x", "y", "z"]].to_numpy() - truth, axis=1)


def direct_paths(points, noise):
    offset = np.einsum("sri,rij->srj", points[:, None] - SURVEY.positions, SURVEY.rotations)
    length = np.linalg.norm(offset, axis=-1, keepdims=True)
    array = np.exp(2j * np.pi * offset[..., 1:] / length @ RADIO.antennas.T) / length
    csi = array[..., None] * np.exp(-2j * np.pi * length[..., None] * RADIO.offsets_hz / SPEED_OF_LIGHT)
    return csi + noise * np.random.default_rng(1).normal(size=(*csi.shape, 2)) @ [1, 1j]


def test_calibration_finds_the_antennas_and_the_poses(site):
    found = read_survey(site / "receivers.yaml")
    ratio = found.antenna_gains / GAINS
    assert np.angle(ratio / ratio.mean(1, keepdims=True), deg=True).std() < 6
    assert np.abs(found.positions - SURVEY.positions).mean() < 0.75 * np.abs(MOVES).mean()
    assert np.abs(found.angles - SURVEY.angles)[:, 0].max() < np.radians(1.5) < np.abs(TURNS[:, 0]).max()
    fixes = Locator(SCENE, site / "receivers.yaml")(INSTALLED)
    assert errors(fixes).mean() < 0.12 and (errors(fixes) < fixes["radius90"]).mean() > 0.8


def test_labelled_rooms_take_a_calibrated_file(site, tmp_path):
    room = shutil.copytree(EXAMPLE, tmp_path / "room")
    shutil.copy(site / "receivers.yaml", room)
    gains = read_survey(room / "receivers.yaml").antenna_gains
    np.save(room / "csi.npy", CSI * gains[..., None])
    np.testing.assert_allclose(read_room(room).csi, CSI, rtol=1e-4)


def test_calibrate_replaces_only_its_own_unchanged_file(site, tmp_path):
    own = (site / "receivers.yaml").read_text()
    options = calibrate.Options(site / "rough.yaml", tmp_path / "absent.npy", tmp_path / "out.yaml", SCENE)
    for text, message in (
        (RECEIVERS.read_text(), "didn't write"),
        (own + "# mine\n", "edited"),
        (own, "absent.npy"),
    ):
        options.out.write_text(text)
        with pytest.raises(InputError, match=message):
            calibrate.main(options)
        assert options.out.read_text() == text
    with pytest.raises(InputError, match="not one of the inputs"):
        calibrate.main(replace(options, receivers=options.out))


def test_labels_leave_a_good_site_good_even_if_one_is_wrong(locator, tmp_path):
    calibration = calibrate.calibrate(SCENE, RECEIVERS, CSI, {2: TRUTH[2], 5: TRUTH[6]})
    calibration.save(tmp_path / "receivers.yaml")
    assert (
        errors(Locator(SCENE, tmp_path / "receivers.yaml")(CSI)).mean() < errors(locator(CSI)).mean() + 0.005
    )
    assert str(calibration).endswith("had little say: 5.")


@pytest.mark.parametrize(
    ("csi", "positions", "message"),
    [
        (INSTALLED[:3].repeat(5, 0), None, "does not move enough: the receivers tell 3 of"),
        (
            INSTALLED.reshape(-1, 4, 4, 4, CSI.shape[3]).swapaxes(2, 3).reshape(CSI.shape),
            None,
            "no calibration",
        ),
        (NOISE, None, "only noise"),
        (CSI, {16: TRUTH[0]}, "from 0 to 15"),
        (CSI, {0: 1000 * TRUTH[0]}, "outside the room"),
    ],
)
def test_what_cannot_be_calibrated_is_refused(csi, positions, message):
    with pytest.raises(InputError, match=message):
        calibrate.calibrate(SCENE, RECEIVERS, csi, positions)


def test_every_method_meets_the_same_installation():
    room, cpu = read_traced_room(shipped_rooms("val")[0]).subset(np.arange(2)), torch.device("cpu")
    scenes = [
        observe(room, basis(room.scene.radio, cpu), room.scoring_rng(), None, impairments.INSTALLED).scene
        for basis in (Subcarriers, delay_taps)
    ]
    np.testing.assert_array_equal(scenes[0].rotations, scenes[1].rotations)
    assert np.abs(scenes[0].rotations - room.scene.rotations).max() > 0.02


CHANNEL_MISTAKES = {
    "order 3, 4, 1, 2": CSI[:, [2, 3, 0, 1]],
    "order 2, 3, 1, 4": CSI[:, [1, 2, 0, 3]],
    "antennas in row order:": CSI.reshape(-1, 4, 4, 4, CSI.shape[3]).swapaxes(2, 3).reshape(CSI.shape),
    "columns mirrored:": CSI.reshape(-1, 4, 4, 4, CSI.shape[3])[:, :, ::-1].reshape(CSI.shape),
    "conjugated": CSI.conj(),
    "FFT order": np.fft.ifftshift(CSI, -1),
    "set the guards to zero": np.where(np.abs(RADIO.offsets_hz) > 34e6, 10 * NOISE, CSI),
    "amplitudes without phases": np.abs(CSI) + 0j,
    "looks uncalibrated": CSI * GAINS[..., None],
}


@pytest.mark.parametrize("cause", CHANNEL_MISTAKES)
def test_mistaken_channels_are_refused_by_their_cause(locator, cause):
    with pytest.raises(InputError, match=cause):
        locator(CHANNEL_MISTAKES[cause])


def test_fft_order_is_recognised_with_empty_guards(locator):
    guarded = np.where(np.abs(RADIO.offsets_hz) > 35e6, 0, CSI)
    with pytest.raises(InputError, match="FFT order"):
        locator(np.fft.ifftshift(guarded, -1))


@pytest.mark.parametrize(
    ("cause", "factors"),
    [("radians", np.radians(1)), ("clockwise", [-1, 1, 1]), ("pitch's sign", [1, -1, 1])],
)
def test_mistaken_angles_are_refused_by_their_cause(tmp_path, cause, factors):
    with pytest.raises(InputError, match=cause):
        Locator(SCENE, described(tmp_path / "receivers.yaml", angles=SURVEY.angles * factors))(CSI)


def test_a_sample_that_no_place_in_the_room_explains_is_left_empty(locator):
    points = np.array([[4, 2.5, 1], [9.3, 2.5, 1.2], [4, -1, 1.2], [4, 0.1, 1.2]])
    fixes = locator(np.concatenate([direct_paths(points, 0.02), NOISE[:1]]))
    assert [note[-16:] for note in fixes["note"]] == ["", *["outside the room"] * 2, "", " hold only noise"]
    assert fixes["x"].isna().tolist() == [False, True, True, False, True]


def test_no_single_good_sample_is_refused(locator):
    assert all(locator(CSI[n : n + 1])["x"].count() == 1 for n in range(0, len(CSI), 2))


def test_the_radius_covers_a_rough_survey_and_is_never_wider_than_the_room(tmp_path):
    room = read_traced_room(shipped_rooms("val")[1]).subset(np.arange(64))
    write_room(room, tmp_path, 64)
    survey, csi = read_survey(tmp_path / "receivers.yaml"), np.load(tmp_path / "csi.npy")
    rough = described(tmp_path / "rough.yaml", survey.positions + MOVES, survey.angles + TURNS / 3)
    checked, unchecked = (Locator(tmp_path / "scene.xml", rough, check=check) for check in (True, False))
    covered = [(errors(x, room.positions) < x["radius90"]).mean() for x in (checked(csi), unchecked(csi))]
    assert covered[0] > 0.85 > covered[1]
    assert unchecked(NOISE)["radius90"].max() <= np.ptp(unchecked.scene.bounds, axis=0).max()


def test_tracking_beats_single_fixes_and_keeps_the_rows(locator, tmp_path):
    time_s = np.random.default_rng(0).permutation(80) / 20
    walk = np.column_stack([4 + 2 * np.cos(time_s / 2), 2.8 + 1.5 * np.sin(time_s / 2), 1.2 + 0 * time_s])
    csi = direct_paths(walk, 0.6)
    csi[7] = 0
    np.save(tmp_path / "walk.npy", csi)
    pd.DataFrame({"time_s": 1.7e9 + time_s}).to_csv(tmp_path / "times.csv", index=False)
    out = tmp_path / "track.csv"
    locate.main(
        locate.Options(RECEIVERS, tmp_path / "walk.npy", SCENE, out=out, times=tmp_path / "times.csv")
    )
    track, single = errors(pd.read_csv(out), walk), errors(locator(csi), walk)
    assert np.flatnonzero(np.isnan(track)).tolist() == [7] and np.nanmean(track) < 0.8 * np.nanmean(single)


@pytest.mark.parametrize(
    ("rate", "times"), [(0, None), (1, [0, 1, 2]), (None, [0, 1]), (None, [0, 100, 200])]
)
def test_unusable_times_are_refused(rate, times):
    with pytest.raises(InputError, match="time"):
        sample_times(3, rate, times)


def test_bluetooth_packets_give_the_antennas_phases(tmp_path):
    rng, phases = np.random.default_rng(0), np.random.default_rng(1).uniform(0, 6, (4, 4))
    ports = np.append(np.exp(1j * phases[:, ::-1, None]) * [0.6, 0.8j], 1)  # the 33rd slot is the reference's
    time_us = np.append(np.arange(8), 9 + 2 * np.arange(74))
    lines = [json.dumps({"channel": 3, "samples": []})]
    for channel in range(37):
        tone = 100 * np.exp(1j * (rng.uniform(0, 6) + rng.normal(1.55, 0.005) * time_us))
        values = tone * np.append(np.ones(8), np.resize(ports, 74))
        lines.append(
            json.dumps({"channel": channel, "samples": np.c_[values.real, -values.imag].ravel().tolist()})
        )
    (tmp_path / "link.json").write_text("\n".join(lines))
    ratio = bluetooth.read_link(tmp_path / "link.json")[0] / np.exp(1j * phases.reshape(16, 1))
    np.testing.assert_allclose(ratio, ratio[0, 0], atol=1e-6)


def test_bluetooth_files_are_numbered_as_their_authors_script_has_them():
    assert (1 + bluetooth.point_rows("AnterRoom", [48, 51, 53, 56])).tolist() == [48, 49, 51, 52]
    assert (1 + bluetooth.point_rows("BreakRoom", [51])).tolist() == [51]
