from copy import deepcopy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from common.geometry import SPEED_OF_LIGHT, rotation_matrix
from common.training.weights import learned_state, load_state, load_weights, save_weights
from glocfm.checkpoints import open_checkpoint
from glocfm.dataset.arrays import antennas_of
from glocfm.dataset.boxes import Box, box_mesh
from glocfm.dataset.channels import channels_from_paths
from glocfm.dataset.mesh import plain_mesh, sample_cloud
from glocfm.dataset.radio import Radio
from glocfm.dataset.rooms import observe
from glocfm.dataset.scene import Scene
from glocfm.plus.band import band_of
from glocfm.plus.fitting import build_atoms, fit_links, fuse, to_real_array
from glocfm.plus.images import Images, look_from
from glocfm.plus.panels import find_panels
from glocfm.plus.training import calibrate
from tests.indoor.plain_link_fit import fit_one_link

CPU = torch.device("cpu")
SIZE = np.array([6.0, 4.0, 3.0])
RECEIVER, TRANSMITTER = np.array([0.5, 0.7, 2.0]), torch.tensor([[4.5, 2.9, 1.1]])


def images_of(*furniture):
    mesh = plain_mesh(
        np.concatenate([box_mesh((0, 0, 0, *SIZE)).triangles, *(box.triangles() for box in furniture)])
    )
    scene = Scene(
        Radio(),
        RECEIVER[None],
        rotation_matrix([[0.5, 0.2, 0.1]]),
        sample_cloud(mesh, np.random.default_rng(0)),
    )
    return Images(scene, find_panels(scene.cloud, 28), 2, 8, CPU)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(
    st.floats(0, 6.28), st.tuples(st.floats(3, 15), st.floats(3, 8), st.floats(2.4, 4)), st.integers(0, 99)
)
def test_a_noisy_box_gives_six_panels_whatever_its_heading_and_normals(heading, size, seed):
    rng, half, turn = np.random.default_rng(seed), np.array(size) / 2, rotation_matrix([heading, 0, 0])
    cloud = sample_cloud(plain_mesh(box_mesh((*-half, *half)).triangles @ turn.T), rng)
    cloud[:, :3] += rng.normal(0, 0.02, (len(cloud), 3))
    cloud[:, 3:6] *= rng.choice([-1, 1], (len(cloud), 1))
    panels = find_panels(cloud, 28)
    distances = np.abs((panels.centres[:6] * panels.axes[:6, 0]).sum(1))
    np.testing.assert_allclose(np.sort(distances), np.sort(np.repeat(half, 2)), atol=0.01)


def test_images_give_the_closed_form_paths_of_a_box():
    paths = images_of().trace(TRANSMITTER, 37, shadows=True)
    length = look_from(paths, TRANSMITTER)[0][0, 0].numpy()
    open_paths = paths.features[0, 0, :, 7].numpy() > 0
    bounces = [
        (x, y, z)
        for x in range(-2, 3)
        for y in range(-2, 3)
        for z in range(-2, 3)
        if abs(x) + abs(y) + abs(z) <= 2
    ]
    point = TRANSMITTER[0].numpy()
    mirrored = [np.multiply(n, SIZE) + np.where(np.mod(n, 2), SIZE - point, point) for n in bounces]
    expected = np.linalg.norm(mirrored - RECEIVER, axis=1)
    assert np.abs(length[open_paths, None] - expected).min(1).max() < 2e-3
    assert np.abs(length[:, None] - expected).min(0).max() < 2e-3
    assert length[0] == pytest.approx(expected.min(), abs=1e-4)


def test_a_wardrobe_in_the_way_shadows_the_direct_path():
    wardrobe = Box(np.zeros(3), np.array([0.6, 1.6, 2.2]), np.array([2.2, 1.0, 0]))
    clear, shadowed = (
        images.trace(TRANSMITTER, 4, True).log_power[0, 0, 0] for images in (images_of(), images_of(wardrobe))
    )
    assert clear == pytest.approx(-2 * np.log(np.linalg.norm(TRANSMITTER[0].numpy() - RECEIVER)), abs=0.02)
    assert shadowed < clear - 5


def fit_at(point, clock_m=0.0):
    """Fit at `point` a noiseless channel that came from TRANSMITTER."""
    band, paths = band_of(Radio(), CPU), images_of().trace(TRANSMITTER, 6, shadows=False)
    length, _, direction = look_from(paths, TRANSMITTER)
    gain = torch.polar(5 * (paths.log_power / 2).exp(), torch.arange(6.0))
    antennas = antennas_of((band.radio.array,), 16, CPU)
    channels = channels_from_paths(
        antennas.steering(direction), gain, band.response((length + clock_m) / SPEED_OF_LIGHT)
    )
    atoms = build_atoms(band, antennas, to_real_array(channels, antennas), paths, point, torch.zeros(1, 1))
    log_noise = torch.linspace(-6, -8, 10)[None, None]
    return atoms, fit_links(atoms, torch.zeros(1, 1, 6), log_noise, torch.ones(1, 1, 6))


@pytest.mark.parametrize(
    "hardware", [{}, {"rows": 1, "cols": 3, "bandwidth_hz": 20e6}, {"rows": 3, "cols": 5}]
)
def test_the_fast_fit_equals_the_plain_one(room, hardware):
    room, rng = room.with_radio(**hardware), np.random.default_rng(0)
    band = band_of(room.scene.radio, CPU)
    batch = observe(room, band, rng, np.arange(2))
    channels = batch.channels / batch.channels.norm(dim=-1).mean(-1)[..., None, None]
    points, links = batch.positions + 0.05, channels.shape[:2]
    paths = Images(batch.scene, find_panels(batch.scene.cloud, 28), 2, 8, CPU).trace(points, 12, True)
    clock_m, log_prior, log_noise, trust = (
        torch.tensor(rng.uniform(low, high, (*links, *size))).float()
        for low, high, *size in [(-0.2, 0.2), (-5, 0, 12), (-6, -3, 10), (0.2, 2, 12)]
    )
    antennas = batch.scene.antennas(CPU)
    atoms = build_atoms(band, antennas, to_real_array(channels, antennas), paths, points, clock_m)
    fast = fit_links(atoms, log_prior, log_noise, trust)
    for link in np.ndindex(*links):
        inputs = (channels, paths.anchors, paths.frames, clock_m, log_prior, log_noise, trust)
        plain = fit_one_link(band, points[link[0]].numpy(), *(values[link].numpy() for values in inputs))
        # Each unknown in units of its own standard deviation, so that the weakly known ones count too.
        std = (np.diag(plain["information"]) + 1) ** -0.5
        units = {"information": np.outer(std, std), "gradient": std}
        for name, expected in plain.items():
            found, expected = (x * units.get(name, 1) for x in (getattr(fast, name)[link].numpy(), expected))
            assert np.abs(found - expected).max() < 1e-3 * np.abs(expected).max(), (name, link)


@pytest.mark.parametrize("clock_m", [0.0, 0.05])
def test_one_step_recovers_a_small_displacement_and_clock_error(clock_m):
    start = TRANSMITTER + torch.tensor([0.03, -0.04, 0.02])
    atoms, fit = fit_at(start, clock_m)
    slack = torch.tensor([[[0, 0, 0, 100 * clock_m, 0, 0]]])
    step, _, deviation = fuse(fit.information, fit.gradient, atoms.axes, 0 * slack, slack, torch.zeros(1, 3))
    assert (start + step - TRANSMITTER).norm() < 0.005
    assert deviation[0, 0, 3].item() == pytest.approx(clock_m, abs=0.005)


def test_the_radius_power_changes_nothing_else(room):
    model = open_checkpoint("locate").load_model("cpu")
    batch = observe(room, model.basis(room.scene.radio, CPU), np.random.default_rng(0), np.arange(8))
    prepared = model.prepare(batch.scene)
    model.radius_power.fill_(1)
    before = model(prepared, batch.channels)
    model.radius_power.fill_(1.2)
    after, scale = model(prepared, batch.channels), model.radius_scale
    assert torch.equal(after.position, before.position)
    torch.testing.assert_close(after.radius90 / scale, (before.radius90 / scale) ** 1.2)


def test_the_radius_power_is_saved_and_is_the_only_state_that_a_file_may_lack(tmp_path):
    model = open_checkpoint("locate").load_model("cpu")
    older = {name: value for name, value in learned_state(model).items() if name != "radius_power"}
    model.radius_power.fill_(1.25)
    save_weights(model, tmp_path)
    load_state(model, older)
    assert model.radius_power == 1
    load_weights(model, tmp_path)
    assert model.radius_power == 1.25
    del older["radius_scale"]
    with pytest.raises(ValueError, match="radius_scale"):
        load_state(model, older)


def test_calibration_forgets_the_one_before(room):
    model = open_checkpoint("locate").load_model("cpu")
    other = deepcopy(model)
    other.radius_power.fill_(2)
    other.radius_scale.fill_(5)
    for each in (model, other):
        calibrate(each, [room.subset(np.arange(32))], ["none", "field"])
    torch.testing.assert_close(other.state_dict(), model.state_dict(), atol=0, rtol=0)
