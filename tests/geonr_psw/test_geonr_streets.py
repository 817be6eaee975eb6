import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from common.geometry import SPEED_OF_LIGHT
from geonr_psw import readers
from geonr_psw.config import STREETS, DataOptions
from geonr_psw.dataset import links as field
from geonr_psw.dataset.impairments import ESTIMATED, impair
from geonr_psw.dataset.splits import Splits
from geonr_psw.dataset.station import find_station, measure_noise
from geonr_psw.simulate import city, episodes, traffic


@pytest.mark.parametrize("band", [2.8, 60])
def test_shipped_streets_follow_the_protocol_and_friis(band):
    links = readers.load(STREETS, band)
    assert 8500 < len(links) < 9500
    assert 0.3 < 1 - links.los.mean() < 0.6
    assert np.ptp(links.position[:, :2], axis=0).min() > 249
    link, ray = np.nonzero(links.rays[..., field.LOS] == 1)
    direct = links.rays[link, ray]
    offset = links.position[link] - city.TRANSMITTER_M
    np.testing.assert_allclose(direct[:, [field.LENGTH]] * field.directions(direct)[0], offset, atol=0.01)
    np.testing.assert_allclose(direct[:, [field.LENGTH]] * field.directions(direct)[1], -offset, atol=0.01)
    friis = 20 * np.log10(SPEED_OF_LIGHT / (band * 1e9) / (4 * np.pi * np.linalg.norm(offset, axis=1)))
    np.testing.assert_allclose(direct[:, field.POWER], friis, atol=0.05)


def test_the_seed_gives_the_shipped_traffic():
    vehicles, carriers = episodes.choose_receivers(seed=0, episode=47, scenes=40)
    links = readers.load(STREETS, 2.8)
    drive = links[links.track == "e47-r3"]
    np.testing.assert_allclose(drive.position, [vehicles.antennas(int(t))[carriers[3]] for t in drive.time_s])


@pytest.mark.parametrize("seed", range(3))
def test_vehicles_in_a_lane_move_forwards_and_keep_apart(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.choice([4.6, 9.0, 12.5], 20)
    front = traffic.drive(traffic.lanes()[0], lengths, np.arange(80), rng)
    assert (np.diff(front, axis=0) >= 0).all()
    assert (front[:, :-1] - lengths[:-1] > front[:, 1:]).all()


def test_one_search_for_both_bands_equals_sionnas_solver(sionna):
    rt = sionna
    from geonr_psw.simulate.street_scene import StreetTracer

    tracer, receiver = StreetTracer(city_seed=0, max_depth=2, launched_rays=3000), [20.0, 3.0, 5.0]
    tracer.place(episodes.choose_receivers(0, 0, 1)[0].bodies(0))
    ours = tracer.trace(city.TRANSMITTER_M, np.array([receiver]), [2.8e9, 60e9])[1, 0]
    tracer.scene.add([rt.Transmitter("tx", list(city.TRANSMITTER_M)), rt.Receiver("rx", receiver)])
    paths = rt.PathSolver(deterministic=True)(
        tracer.scene, 2, 300_000, samples_per_src=3000, refraction=False, diffraction=True
    )
    power = 20 * np.log10(np.hypot(*(np.ravel(part) for part in paths.a)))
    assert (power > -160).sum() > 3
    np.testing.assert_allclose(
        np.sort(ours[ours[:, 0] > -160, 0]), np.sort(power[power > -160])[-25:], atol=0.04
    )


def test_generation_resumes_and_refuses_other_settings(sionna, tmp_path):
    command = [
        sys.executable,
        "-m",
        "geonr_psw.generate",
        "--out",
        tmp_path,
        "--episodes",
        "2",
        "--scenes",
        "1",
    ]
    command += ["--launched-rays", "3000", "--max-depth", "1"]
    subprocess.run(command, check=True)
    before = readers.identify(tmp_path)
    next(tmp_path.rglob("*60GHz_e1.hdf5")).unlink()
    subprocess.run(command, check=True)
    assert readers.identify(tmp_path) == before
    assert len(readers.load(tmp_path, 2.8)) > 5
    refused = subprocess.run([*command, "--seed", "1"], capture_output=True, text=True)
    assert refused.returncode == 1 and "other settings" in refused.stderr


def test_impairment_has_the_stated_errors():
    rays = np.tile(
        np.array([[-60, 100, 1.5, 0.5, 1.6, -1, 1], [-90, 150, 1.5, 1, 1.6, 1, 0]], "f"), (20000, 1, 1)
    )
    noisy = impair(rays, ESTIMATED, np.random.default_rng(0), 2)
    assert np.isnan(noisy[..., 0]).mean() == pytest.approx(0.1, abs=0.01)
    assert np.nanmax(noisy[..., field.LOS]) == 0
    error = (noisy - rays)[np.isfinite(noisy).all((1, 2))]
    per_ray = (error[:, 0] - error[:, 1]).std(0) / 2**0.5
    np.testing.assert_allclose(per_ray[:6], [2, 0.2998, *np.radians([1, 1, 3, 3])], rtol=0.03)
    shared = np.mean(error[:, 0] * error[:, 1], axis=0)[[field.LENGTH, field.AOA_AZIMUTH]] ** 0.5
    np.testing.assert_allclose(shared, [8.994, np.radians(5)], rtol=0.03)


def test_test_noise_is_the_same_for_every_seed_and_training_noise_is_fresh():
    one, other = (Splits(DataOptions(impairment="estimated", seed=seed)) for seed in (0, 1))
    np.testing.assert_array_equal(one.observed("test").rays, other.observed("test").rays)
    assert not np.allclose(one.observed("train", 0).rays[:, 0], one.observed("train", 1).rays[:, 0])


def test_survey_finds_the_transmitter_and_the_noise_in_utm():
    links, shift = Splits(DataOptions(impairment="estimated")).observed("train"), np.array([5e5, 4e6, 50])
    links = replace(links, position=links.position + shift)
    transmitter = find_station(links).position
    np.testing.assert_allclose(transmitter - shift, city.TRANSMITTER_M, atol=0.3)
    noise = measure_noise(links, transmitter)
    for name in ("departure", "arrival", "clock", "heading"):
        assert getattr(noise, name) == pytest.approx(getattr(ESTIMATED, name), rel=0.2)
