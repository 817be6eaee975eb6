from dataclasses import replace

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from common.errors import InputError
from common.geometry import SPEED_OF_LIGHT, rotation_matrix, unit_vector
from glocfm.dataset import impairments
from glocfm.dataset.channels import (
    FREE_CLOCK_PEAK_S,
    Subcarriers,
    channels_from_paths,
    delay_taps,
    peak_delay_s,
    restart_clocks,
    steering,
)
from glocfm.dataset.mesh import farthest_first
from glocfm.dataset.radio import Radio
from glocfm.dataset.rooms import observe, pack_paths, read_traced_room
from glocfm.dataset.storage import load_room, save_room
from glocfm.prediction import receiver_sets
from glocfm.simulate import builtin
from glocfm.simulate.floorplan import draw_layout
from glocfm.simulate.protocol import PROTOCOLS
from glocfm.simulate.tracing import sionna_scene, trace

CPU = torch.device("cpu")
ROOMS = PROTOCOLS["rooms"]


def noiseless(room, basis, samples):
    paths = torch.from_numpy(room.paths[samples])
    direction = paths[..., 3:] @ torch.tensor(room.scene.rotations, dtype=torch.float32)
    gain = torch.complex(paths[..., 0], paths[..., 1])
    return channels_from_paths(steering(room.scene.radio, direction), gain, basis.response(paths[..., 2]))


def relative_error(values, reference):
    return float(np.linalg.norm(values - reference) / np.linalg.norm(reference))


def sionna_cfr(rt, layout, radio, **options):
    scene = sionna_scene(layout)
    scene.rx_array = rt.PlanarArray(num_rows=radio.rows, num_cols=radio.cols, pattern="iso", polarization="V")
    for number, (position, angles) in enumerate(zip(layout.receivers, layout.yaw_pitch_roll)):
        scene.add(rt.Receiver(f"r{number}", position.tolist(), angles.tolist()))
    for number, position in enumerate(layout.transmitters):
        scene.add(rt.Transmitter(f"t{number}", position.tolist()))
    paths = rt.PathSolver()(scene, samples_per_src=100_000, refraction=False, **options)
    response = paths.cfr(radio.offsets_hz.astype(np.float32), normalize_delays=False, out_type="numpy")
    return response[:, :, :, 0, 0].transpose(2, 0, 1, 3) / radio.gain_at_one_metre


def test_stored_channels_match_sionnas_array_response(sionna, tmp_path):
    """Ours are traced backwards from one antenna, stored and rebuilt. Sionna's go forwards to a 3×4 array."""
    layout = draw_layout(replace(ROOMS, transmitters=3), 50)
    save_room(tmp_path / "room.h5", layout, trace(layout, 100_000, 200, seed=0, diffuse=False))
    room = read_traced_room(tmp_path / "room.h5").with_radio(rows=3, subcarriers=32)
    ours = noiseless(room, Subcarriers(room.scene.radio, CPU), np.arange(3)).numpy()
    assert relative_error(ours, sionna_cfr(sionna, layout, room.scene.radio)) < 0.02


def test_a_shipped_room_matches_sionna_but_for_its_random_diffuse_part(sionna):
    path = builtin.shipped_rooms("test")[2]
    layout, room = load_room(path)[0], read_traced_room(path).with_radio(subcarriers=32)
    specular = sionna_cfr(sionna, replace(layout, transmitters=layout.transmitters[:3]), room.scene.radio)
    assert (
        relative_error(noiseless(room, Subcarriers(room.scene.radio, CPU), np.arange(3)).numpy(), specular)
        < 0.2
    )


def test_direct_paths_follow_friis():
    layout, paths = load_room(builtin.shipped_rooms("val")[0])
    offset = (layout.transmitters[:, None] - layout.receivers)[paths.line_of_sight]
    length = np.linalg.norm(offset, axis=1)
    first = np.where(np.abs(paths.gain) > 1e-12, paths.delay_s, 1).argmin(-1)[..., None]
    gain, delay_s, zenith, azimuth = (
        np.take_along_axis(x, first, -1)[paths.line_of_sight, 0]
        for x in (paths.gain, paths.delay_s, paths.zenith, paths.azimuth)
    )
    np.testing.assert_allclose(delay_s * SPEED_OF_LIGHT, length, atol=2e-3)
    assert (
        np.quantile(np.linalg.norm(unit_vector(zenith, azimuth) - offset / length[:, None], axis=1), 0.98)
        < 1e-3
    )
    wavelength = SPEED_OF_LIGHT / layout.carrier_hz
    friis = wavelength / (4 * np.pi * length) * np.exp(-2j * np.pi * length / wavelength)
    assert np.median(np.abs(gain / friis - 1)) < 0.03  # the arrays' tilt costs a little polarisation


def test_simulating_taps_equals_simulating_subcarriers_and_projecting(room):
    taps, samples = delay_taps(room.scene.radio, CPU), np.arange(2)
    projected = taps.project(noiseless(room, Subcarriers(room.scene.radio, CPU), samples))
    assert relative_error(noiseless(room, taps, samples), projected) < 1e-3


def test_a_five_metre_link_has_10_db_per_subcarrier(room):
    silent, rng = replace(room, paths=0 * room.paths), np.random.default_rng(0)
    subcarriers, taps = Subcarriers(room.scene.radio, CPU), delay_taps(room.scene.radio, CPU)
    noise = observe(silent, subcarriers, rng, np.arange(8)).channels
    assert (1 / 25) / noise.abs().square().mean().item() == pytest.approx(10, rel=0.02)
    direct = observe(silent, taps, rng).channels.abs().square().mean()
    assert direct.item() == pytest.approx(taps.project(noise).abs().square().mean().item(), rel=0.05)


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_turned_or_mirrored_batch_is_still_physical(room, mirror):
    """With only the direct path, the channel must peak in the direction of the transformed truth."""
    room = replace(room, paths=room.paths[:, :, :1]).with_radio(rows=3)
    turn = rotation_matrix([0.7, 0, 0]) * [1, mirror, 1]
    batch = observe(room, delay_taps(room.scene.radio, CPU), np.random.default_rng(0), turn=turn)
    offset = batch.positions.numpy()[:, None] - batch.scene.receivers
    local = np.einsum(
        "srd,rde->sre", offset / np.linalg.norm(offset, axis=-1, keepdims=True), batch.scene.rotations
    )
    weights = np.exp(-2j * np.pi * local[..., 1:] @ room.scene.radio.antennas.T)
    beam = np.linalg.norm(np.einsum("sra,srak->srk", weights, batch.channels.numpy()), axis=-1)
    share = beam**2 / 12 / batch.channels.abs().square().sum((-1, -2)).numpy()
    assert np.quantile(share[room.line_of_sight], 0.2) > 0.98
    np.testing.assert_allclose(np.linalg.det(batch.scene.rotations), 1)


def test_no_scene_is_in_two_splits():
    numbers = [set(ROOMS.indices(split)) for split in ("train", "val", "test")]
    assert [len(part) for part in numbers] == [177, 22, 22] and len(set.union(*numbers)) == 221
    sizes = {
        tuple(draw_layout(replace(ROOMS, transmitters=1), number).mesh.bounds[1]) for number in range(221)
    }
    assert len(sizes) == 221
    for split in ("train", "val", "test"):
        for path in builtin.shipped_rooms(split):
            assert int(path.stem) in ROOMS.indices(split)
            np.testing.assert_allclose(
                load_room(path)[0].transmitters, draw_layout(ROOMS, int(path.stem)).transmitters
            )


def test_the_test_split_is_whole_and_has_blocked_links():
    sight = np.array([load_room(path)[1].line_of_sight for path in builtin.shipped_rooms("test")])
    assert sight.shape == (22, 128, 4) and 0.15 <= 1 - sight.mean() <= 0.3


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10_000))
def test_layouts_follow_the_protocol(number):
    layout = draw_layout(ROOMS, number)
    mesh, size = layout.mesh, layout.mesh.bounds[1]
    assert (size >= ROOMS.smallest).all() and (size <= ROOMS.largest).all()
    assert (
        6 <= mesh.pieces.max() <= 15
        and 0.1 <= mesh.materials[:, 2].min() <= mesh.materials[:, 2].max() <= 0.4
    )
    assert (
        len(layout.transmitters) == 128
        and 0.3 <= layout.transmitters[:, 2].min() <= layout.transmitters[:, 2].max() <= 2.2
    )
    # From free space, the inward-facing surfaces fill the whole sphere once. From inside furniture they don't.
    a, b, c = (
        mesh.triangles[None] - np.vstack([layout.transmitters, layout.receivers])[:, None, None]
    ).transpose(2, 0, 1, 3)
    a, b, c = (x / np.linalg.norm(x, axis=-1, keepdims=True) for x in (a, b, c))
    angles = 2 * np.arctan2(
        (a * np.cross(b, c)).sum(-1), 1 + (a * b).sum(-1) + (b * c).sum(-1) + (c * a).sum(-1)
    )
    assert (-angles.sum(1) / (4 * np.pi) > 0.6).all()


def test_farthest_first_orders_by_distance():
    points = np.random.default_rng(0).uniform(size=(300, 3))
    ordered = farthest_first(points, 40)
    assert sorted(map(tuple, ordered)) == sorted(map(tuple, points))
    for count in range(1, 40):
        gaps = np.linalg.norm(ordered[:, None] - ordered[:count], axis=-1).min(1)
        assert gaps.argmax() == count


def test_three_receivers_leaves_each_out_in_turn(room):
    sets = list(receiver_sets(room, 3, np.arange(128)))
    assert [set(range(4)) - set(chosen) for chosen, _ in sets] == [{0}, {1}, {2}, {3}]
    assert [rows.tolist() for _, rows in sets] == [list(range(first, 128, 4)) for first in range(4)]


def test_field_impairments_have_their_stated_sizes(room):
    rng, scene, field = np.random.default_rng(0), room.scene, impairments.named("field")
    assert impairments.timing_errors(field, (5000, 4), rng).std() == pytest.approx(4e-9, rel=0.03)
    factors = impairments.antenna_errors(field, (1000, 16), rng)
    assert np.degrees(np.angle(factors)).std() == pytest.approx(5, rel=0.03)
    assert (20 * np.log10(np.abs(factors))).std() == pytest.approx(0.5, rel=0.03)
    surveys = [impairments.misdescribe(scene, ("poses",), rng) for _ in range(300)]
    assert np.std([s.receivers - scene.receivers for s in surveys]) == pytest.approx(0.03, rel=0.05)
    assert np.degrees(
        np.std([(s.rotations @ scene.rotations.mT)[:, 1, 0] for s in surveys])
    ) == pytest.approx(1, rel=0.08)
    assert (impairments.misdescribe(scene, ("scan",), rng).cloud - scene.cloud)[:, :3].std() == pytest.approx(
        0.02, rel=0.05
    )
    wrong, pieces = impairments.misdescribe(scene, field, rng), scene.mesh.pieces.max()
    assert (
        len(set(wrong.mesh.pieces)) - 1 == pieces - round(pieces / 5)
        and np.ptp(wrong.cloud[:, 6:10], axis=0).max() == 0
    )


@pytest.mark.parametrize("offsets", [None, tuple(np.r_[-28:0, 1:29] * 1.25e6)])
def test_restarting_a_clock_removes_any_offset(offsets):
    radio = Radio(subcarriers=64, listed_offsets_hz=offsets)
    csi = Subcarriers(radio, CPU).response(torch.tensor([-310e-9, 3e-9, 222e-9]))[:, None].expand(-1, 16, -1)
    assert (peak_delay_s(radio, restart_clocks(radio, csi)) - FREE_CLOCK_PEAK_S).abs().max() < 7e-9


def test_generation_resumes_and_shards(sionna, tmp_path, monkeypatch):
    monkeypatch.setitem(PROTOCOLS, "wide", replace(ROOMS, train=2, transmitters=2, rays=500))
    (first,) = builtin.generate("wide", "train", tmp_path, slice(0, None, 2))
    written = first.stat().st_mtime_ns
    assert builtin.generate("wide", "train", tmp_path)[0] == first and first.stat().st_mtime_ns == written
    assert len(list(tmp_path.rglob("*.h5"))) == 2
    assert pack_paths(load_room(first)[1], Radio()).shape == (2, 4, 64, 6)


def test_a_damaged_or_newer_room_is_refused_by_name(tmp_path):
    content, path = builtin.shipped_rooms("val")[0].read_bytes(), tmp_path / "room.h5"
    path.write_bytes(content[:5000])
    with pytest.raises(InputError, match=r"room\.h5: cannot be read"):
        load_room(path)
    path.write_bytes(content)
    with h5py.File(path, "a") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(InputError, match="needs a newer release"):
        load_room(path)
