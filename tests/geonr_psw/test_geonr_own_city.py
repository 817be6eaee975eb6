"""From a map to a ray table, and from that to a model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import trimesh
import yaml

from common import runs
from common.errors import InputError
from common.geometry import rotation_matrix
from geonr_psw import train
from geonr_psw.config import PACKAGE, DataOptions, GenerateOptions
from geonr_psw.dataset.links import LENGTH, LOS, directions
from geonr_psw.dataset.map_errors import echoes
from geonr_psw.dataset.splits import Splits
from geonr_psw.locate import locate
from geonr_psw.readers import ray_table
from geonr_psw.readers.stations import read_deployment
from geonr_psw.simulate import own_city
from geonr_psw.simulate.city import TRANSMITTER_M, Boxes

UTM = np.array([448_000.0, 4_420_000.0, 40.0])
BLOCKS = Boxes(np.array([[0.0, 22, 0], [10, -25, 0]]), np.array([[60.0, 20, 15], [30, 20, 25]]), np.zeros(2))
NORTH, SOUTH = UTM + np.array([[-20, 8, 10], [28, -8, 6]])
DRIVE = PACKAGE / "example" / "drive.csv"


@pytest.fixture
def city(tmp_path, sionna):
    """Two buildings without a ground, in UTM coordinates."""
    trimesh.Trimesh(BLOCKS.vertices() + UTM, BLOCKS.faces(), process=False).export(tmp_path / "city.obj")

    def options(**changes):
        stations = [{"name": "north", "position": NORTH.tolist()}]
        stations += [{"name": "south", "position": SOUTH.tolist(), "yaw_pitch_roll_deg": [120, 10, 0]}]
        (tmp_path / "stations.yaml").write_text(
            yaml.safe_dump({"carrier_hz": 3.5e9, "stations": stations} | changes)
        )
        paths = (tmp_path / name for name in ("city.obj", "stations.yaml", "site.csv"))
        return GenerateOptions(*paths, links=50, max_depth=1, launched_rays=2000)

    return options


def test_a_mesh_is_traced_on_its_open_ground_in_shards(city, monkeypatch):
    monkeypatch.setattr(own_city, "PART", 25)
    options = city(heights=2)
    own_city.generate(replace(options, shard="2/2"))
    assert not options.out.exists()
    own_city.generate(replace(options, shard="1/2"))
    assert not list(options.out.parent.glob("*.unfinished"))

    links = ray_table.read(options.out)
    assert links.stations == ("north", "south") and links.from_map.all() and len(links) > 30
    local = links.position - UTM
    np.testing.assert_allclose(local[:, 2], 2, atol=1e-3)
    assert not (np.abs(local[:, None] - BLOCKS.base) < BLOCKS.size / 2)[..., :2].all(-1).any()
    for station, angles, rays in zip((NORTH, SOUTH), ([0, 0, 0], [120, 10, 0]), links.by_station):
        link, ray = np.nonzero(rays[..., LOS] == 1)
        direct = rays[link, ray]
        along = direct[:, [LENGTH]] * directions(direct)[0] @ rotation_matrix(np.radians(angles)).T
        assert len(link) > 10
        np.testing.assert_allclose(along, links.position[link] - station, atol=0.02)
    with pytest.raises(InputError, match="already exists"):
        own_city.generate(options)


def test_scouts_find_the_rays_of_a_search_from_every_place(city):
    from geonr_psw.simulate.own_scene import load_city, open_places
    from geonr_psw.simulate.scouts import trace_places
    from geonr_psw.simulate.tracer import Tracer

    options = city()
    deployment = read_deployment(options.stations)
    site = load_city(options.scene, deployment, options.stations)
    places = open_places(site, deployment, 400, np.random.default_rng(0)) - site.origin
    tracer, station = Tracer(site.scene, 2, 20_000), NORTH - site.origin
    plain = tracer.trace(station, places[:50], [3.5e9])[0, :, :10]
    fast = trace_places(tracer, station, places, 3.5e9, 8.0)[:50, :10]
    same = np.isclose(plain[:, :, None, :6], fast[:, None, :, :6], rtol=1e-3, atol=0).all(-1)
    assert np.isfinite(plain[..., 0]).sum() > 200 and same.sum(2).max() == 1
    assert same.sum() > 0.9 * max(np.isfinite(rays[..., 0]).sum() for rays in (plain, fast))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"carrier_hz": 3.5}, "must be in Hz"),
        ({"stations": [{"position": [48.1, 11.5, 20]}]}, "station 1 is off the map"),
        ({"stations": [{"position": (UTM + np.array([0, 22, 5])).tolist()}]}, "inside a building"),
        ({"area": [0, 0, 10, 10]}, "no open ground"),
        ({"material": "cheese"}, "material must be one of"),
    ],
)
def test_a_faulty_stations_file_is_named_and_nothing_is_written(city, changes, cause):
    options = city(**changes)
    with pytest.raises(InputError, match=rf"stations\.yaml: .*{cause}"):
        own_city.generate(options)
    assert sorted(path.name for path in options.out.parent.iterdir()) == ["city.obj", "stations.yaml"]


def test_an_echo_of_the_direct_ray_is_a_single_bounce():
    links = Splits(DataOptions()).training
    links = links[links.rays[:, 0, LOS] == 1][:200]
    found = echoes(links.rays[:, [0, 0]], np.random.default_rng(0))
    link, ray = np.nonzero(np.isfinite(found[..., LENGTH]))
    (departure, arrival), length = directions(found[link, ray]), found[link, ray, LENGTH, None]
    image, bend = links.position[link] - TRANSMITTER_M + length * arrival, departure + arrival
    off_the_line = np.linalg.norm(np.cross(image, bend), axis=1) / np.linalg.norm(bend, axis=1)
    assert len(link) > 400 and np.quantile(off_the_line, 0.9) < 0.1


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """Exact links of the streets stand in for a map's."""
    links, path = Splits(DataOptions()).training[::4], tmp_path_factory.mktemp("map") / "map.csv"
    ray_table.write(path, replace(links, from_map=np.ones(len(links), bool), track=np.full(len(links), "")))
    return path


def test_a_map_and_unlabelled_links_train_a_model(toy, brief, traced, tmp_path):
    unlabelled = pd.read_csv(PACKAGE / "example" / "site.csv").drop(columns=list("xyz"))
    unlabelled.to_csv(tmp_path / "real.csv", index=False)
    with pytest.raises(InputError, match="give it as --map"):
        train.main(toy("plus", data=tmp_path / "real.csv"))
    run = train.main(brief(tmp_path / "real.csv", map=traced))
    fixes = locate(run, DRIVE)
    error = np.linalg.norm(fixes[list("xyz")] - ray_table.read(DRIVE).position, axis=1)
    # So brief a training ends near 3 m, give or take with the processor.
    assert np.nanmedian(error) < 6 and runs.read_record(run)["dataset"] == "site+map"


def test_no_label_is_seen_with_labels_0(traced):
    splits = Splits(DataOptions(map=traced, labels=0, impairment="estimated"))
    assert splits.training.from_map.all() and splits.validation.from_map.all()
    assert len(splits.unlabelled) > 6000 and np.isnan(splits.unlabelled.position).all()
    np.testing.assert_array_equal(
        splits.observed("test").rays, Splits(DataOptions(impairment="estimated")).observed("test").rays
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"x": 5000}, "must share one frame"), ({"aod_azimuth_deg": 40}, "yaw_pitch_roll_deg")],
)
def test_real_links_must_fit_the_map(toy, traced, tmp_path, change, cause):
    table = pd.read_csv(DRIVE)
    table.assign(**{name: table[name] + by for name, by in change.items()}).to_csv(
        tmp_path / "real.csv", index=False
    )
    with pytest.raises(InputError, match=rf"real\.csv: .*{cause}"):
        train.main(toy("plus", data=tmp_path / "real.csv", map=traced))
