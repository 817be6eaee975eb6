"""A scenario that the deepmimo package wrote from Sionna's paths, against closed forms."""

import shutil
from contextlib import chdir

import numpy as np
import pytest

from common.errors import InputError
from common.geometry import SPEED_OF_LIGHT
from common.raytracer import load_sionna
from geonr_psw import readers, train
from geonr_psw.dataset.links import LENGTH, LOS, POWER, directions

STATIONS = np.array([[-20.0, 0, 12], [25, 2, 9]])


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    deepmimo = pytest.importorskip("deepmimo")
    pytest.importorskip("mitsuba")
    rt, folder = load_sionna(), tmp_path_factory.mktemp("deepmimo")
    from deepmimo.exporters.sionna_exporter import sionna_exporter

    scene = rt.load_scene(rt.scene.simple_street_canyon)
    scene.tx_array = scene.rx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
    places = np.random.default_rng(0).uniform([-40, -6, 1.5], [40, 6, 1.5], (80, 3))
    scene.add([rt.Transmitter(f"tx{n}", place.tolist()) for n, place in enumerate(STATIONS)])
    scene.add([rt.Receiver(f"rx{n}", place.tolist()) for n, place in enumerate(places)])
    settings = {"max_depth": 2, "samples_per_src": 3000, "los": True, "specular_reflection": True}
    settings |= {"diffuse_reflection": False, "refraction": False, "synthetic_array": True}
    sionna_exporter(scene, rt.PathSolver()(scene, **settings), settings, str(folder / "canyon"))
    with chdir(folder):
        name = deepmimo.convert(str(folder / "canyon"), overwrite=True, vis_scene=False)
    return (folder / "deepmimo_scenarios" / name).rename(folder / "My Canyon (2)")


def test_direct_rays_lead_from_each_station_to_the_receivers(scenario):
    links = readers.load(scenario)
    assert len(links) == 80 and len(links.stations) == 2 and links.band_ghz == pytest.approx(3.5)
    for station, rays in zip(STATIONS, links.by_station):
        link, ray = np.nonzero(rays[..., LOS] == 1)
        direct, offset = rays[link, ray], links.position[link] - station
        assert len(link) == 80
        np.testing.assert_allclose(direct[:, [LENGTH]] * directions(direct)[0], offset, atol=0.02)
        np.testing.assert_allclose(direct[:, [LENGTH]] * directions(direct)[1], -offset, atol=0.02)
        friis_dbw = 20 * np.log10(SPEED_OF_LIGHT / 3.5e9 / (4 * np.pi * direct[:, LENGTH]))
        np.testing.assert_allclose(direct[:, POWER], friis_dbw + 30, atol=0.1)


def test_it_trains(scenario, toy):
    run = train.main(toy("plus", data=scenario, impairment="estimated", score=("split=test",)))
    assert (run / "split=test.csv.gz").exists()


def test_nothing_is_unpickled(scenario, tmp_path):
    copy = shutil.copytree(scenario, tmp_path / "copy")
    np.savez(next(copy.glob("power_t*")), power=np.array([{}], object))
    with pytest.raises(InputError, match=r"copy: .*allow_pickle"):
        readers.load(copy)
