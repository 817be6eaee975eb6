"""Rays as receivers report them: a turned station, relative delays, the vehicle's frame, 2D, several stations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

from baselines.outdoor import train as train_baseline
from baselines.outdoor.config import BaselineConfig
from baselines.outdoor.geometry import Geometry
from benchmarks.geonr_mistakes import own_clocks, own_headings
from benchmarks.geonr_site import as_reported, in_2d
from common import runs
from common.errors import InputError
from common.geometry import rotation_matrix
from geonr_psw import eval as evaluation
from geonr_psw import train
from geonr_psw.config import PACKAGE, DataOptions
from geonr_psw.dataset.links import (
    AOA_AZIMUTH,
    LENGTH,
    first_arrivals,
    turn_departures,
    without_offsets,
    wrap,
)
from geonr_psw.dataset.splits import Splits
from geonr_psw.dataset.station import Station, find_station, free_offsets
from geonr_psw.locate import Options, locate, main
from geonr_psw.plus.alignment import restore
from geonr_psw.plus.posterior import LEVEL, Posterior
from geonr_psw.plus.stations import product
from geonr_psw.readers import ray_table
from geonr_psw.simulate.city import TRANSMITTER_M

SITE, DRIVE = (PACKAGE / "example" / name for name in ("site.csv", "drive.csv"))
STATION = Station(np.array(TRANSMITTER_M))


@pytest.fixture(scope="module")
def survey():
    links = Splits(DataOptions(band="2.8", impairment="estimated")).observed("train")[::3]
    return links[links.heard]


@pytest.fixture(scope="module")
def site():
    links = Splits(DataOptions(impairment="estimated")).observed("train")[::3]
    return links[links.heard]


def saved(table, path):
    table.to_csv(path, index=False)
    return path


def errors(fixes, links, axes="xyz"):
    return np.linalg.norm(fixes[list(axes)] - links.position[:, : len(axes)], axis=1)


@pytest.mark.parametrize("angles", [(0, 0, 0), (4, 0, 0), (-135, 10, 3)])
def test_a_station_is_found_from_angles_alone(survey, angles):
    rotation = rotation_matrix(np.radians(angles))
    rays = without_offsets(survey.rays, first_arrivals(survey.rays)[:, LENGTH], np.zeros(len(survey)))
    station = find_station(replace(survey, rays=turn_departures(rays, rotation.T), transmitter=None))
    np.testing.assert_allclose(station.position, TRANSMITTER_M, atol=0.4)
    np.testing.assert_allclose(station.rotation, rotation, atol=0.01 if any(angles) else 0)


def test_offsets_of_any_size_are_taken_out_of_blocked_links_too(survey):
    exact = Splits(DataOptions(band="2.8")).training[::3]
    rng = np.random.default_rng(0)
    given = replace(
        exact, rays=without_offsets(exact.rays, *rng.uniform(-3, 3, (2, len(exact))) * [[100], [1]])
    )
    assert free_offsets(given, STATION) == (True, True) and free_offsets(survey, STATION) == (False, False)
    left = (restore(given, STATION).rays - exact.rays)[exact.los == 0, 0]
    assert np.median(np.abs(left[:, LENGTH])) < 1 and np.median(np.abs(wrap(left[:, AOA_AZIMUTH]))) < 0.05


@pytest.mark.parametrize(("report", "axes"), [(as_reported, "xyz"), (in_2d, "xy")])
def test_a_table_as_reported_trains_and_locates(brief, site, tmp_path, report, axes):
    drive = ray_table.read(DRIVE)
    run = train.main(brief(saved(report(site), tmp_path / "site.csv")))
    fixes = locate(run, saved(report(drive), tmp_path / "drive.csv"))
    assert np.nanmedian(errors(fixes, drive, axes)) < 4 and fixes["x"].count() > 50
    assert runs.read_record(run)["station_turn_deg"] == pytest.approx(30 * (axes == "xyz"), abs=1)


def test_a_2d_table_needs_a_2d_model_and_elevations_are_not_2d(tmp_path):
    with pytest.raises(InputError, match=r"flat\.csv: has no zenith angles"):
        locate("plus-60-estimated", saved(in_2d(ray_table.read(DRIVE)), tmp_path / "flat.csv"))
    table = pd.read_csv(DRIVE).rename(columns=lambda name: name.replace("zenith", "elevation"))
    with pytest.raises(InputError, match="aod_zenith_deg"):
        ray_table.read(saved(table, tmp_path / "rays.csv"))


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda table: table.assign(**-table.filter(like="azimuth")), "clockwise"),
        (lambda table: table.assign(**90 - table.filter(like="azimuth")), "compass"),
        (
            lambda table: table.rename(
                columns=lambda name: name.replace("aod", "X").replace("aoa", "aod").replace("X", "aoa")
            ),
            "swapped",
        ),
    ],
)
def test_conventions_are_checked_without_times_of_flight(toy, tmp_path, mistake, cause):
    with pytest.raises(InputError, match=cause):
        train.main(toy("plus", data=saved(own_clocks(mistake(pd.read_csv(SITE))), tmp_path / "rays.csv")))


@pytest.mark.parametrize(("headings", "error_m"), [(pd.DataFrame, 0.05), (own_headings, 2)])
def test_the_solver_needs_no_clock_and_no_heading(tmp_path, headings, error_m):
    exact = Splits(DataOptions(band="2.8")).training
    exact = exact[exact.los == 1][::40]
    path = saved(own_clocks(headings(ray_table.to_frame(exact))), tmp_path / "rays.csv")
    config = BaselineConfig(data=path, method="Geometry")
    solver, splits = Geometry(config), Splits(config)
    solver.prepare(splits)
    assert np.median(solver.validation_errors(splits)[0]) < error_m


def test_the_product_of_two_gaussians():
    def gaussian(mean, variance):
        return Posterior(
            np.array([[mean]], float),
            np.ones((1, 1)),
            np.full((1, 1), variance),
            np.full(1, 5.0),
            np.zeros(1),
        )

    both = product(gaussian([0, 0, 0], 1.0), gaussian([1, 0.5, 0], 3.0), low_fit=3, blur_m=0)
    assert multivariate_normal([0, 0, 0], 4 * np.diag(LEVEL)).pdf([1, 0.5, 0]) > 1e-2  # far above `lost`
    np.testing.assert_allclose(both.places[0, 0], [0.25, 0.125, 0], atol=1e-3)
    assert both.variance.item() == pytest.approx(0.75, abs=1e-2)
    foreign = replace(gaussian([50, 0, 0], 0.1), fit=np.zeros(1))
    np.testing.assert_allclose(
        product(foreign, gaussian([1, 0, 0], 3.0), 3, 0).places[0, 0], [1, 0, 0], atol=1e-3
    )


def heard_twice(path):
    """The second station is the first with its array turned, and it misses every third link."""
    table = pd.read_csv(path)
    other = table.assign(
        station="Süd 2", aod_azimuth_deg=table["aod_azimuth_deg"] - 70, toa_s=table["toa_s"] + 3e-7
    )
    return pd.concat([table.assign(station="007"), other[pd.factorize(table["link"])[0] % 3 > 0]])


def test_a_table_keeps_its_stations_apart(tmp_path):
    links = ray_table.read(saved(heard_twice(DRIVE).sample(frac=1, random_state=0), tmp_path / "two.csv"))
    one = ray_table.read(DRIVE)
    order = pd.Index(links.name).get_indexer(one.name)
    assert links.stations == ("007", "Süd 2") and links.at(["Süd 2"]).heard.sum() == 40
    np.testing.assert_array_equal(links.at(["007"]).rays[order], one.rays)
    ray_table.write(tmp_path / "again.csv", links)
    np.testing.assert_allclose(ray_table.read(tmp_path / "again.csv").by_station, links.by_station, atol=1e-3)


def test_several_stations_give_one_fix_a_link(brief, site, tmp_path):
    site = saved(heard_twice(saved(ray_table.to_frame(site), tmp_path / "one.csv")), tmp_path / "site.csv")
    run, drive, table = train.main(brief(site)), ray_table.read(DRIVE), heard_twice(DRIVE)
    assert not list(run.glob("*.resume"))
    main(Options(run, saved(table, tmp_path / "both.csv"), tmp_path / "fixes.csv", tmp_path / "map.svg"))
    assert np.nanmedian(errors(pd.read_csv(tmp_path / "fixes.csv"), drive)) < 4
    assert "Süd 2" in (tmp_path / "map.svg").read_text()
    assert evaluation.evaluate(run, evaluation.Options(data=tmp_path / "both.csv"))["links"] == 60

    second = locate(run, saved(table[table["station"] != "007"], tmp_path / "second.csv"))
    assert second["x"].count() > 35
    renamed = locate(run, saved(table.replace({"station": {"007": "7"}}), tmp_path / "new.csv"))
    assert renamed["note"].str.contains("station 7,").all() and renamed["x"].count() == second["x"].count()
    with pytest.raises(InputError, match="needs a station column"):
        locate(run, DRIVE)
    with pytest.raises(InputError, match="the station east, but the model knows 007, Süd 2"):
        locate(run, saved(pd.read_csv(DRIVE).assign(station="east"), tmp_path / "east.csv"))


def test_a_method_of_one_station_never_mixes_two(tmp_path):
    site = saved(heard_twice(SITE), tmp_path / "site.csv")
    config = BaselineConfig(data=site, method="KNN", root=tmp_path)
    with pytest.raises(InputError, match="has the stations 007, Süd 2"):
        train_baseline.main(config)
    assert runs.read_record(train_baseline.main(replace(config, stations=("007",))))["finished"]
    with pytest.raises(InputError, match="stations 007, Süd 2, but the model has one"):
        locate("plus-60-estimated", site)
