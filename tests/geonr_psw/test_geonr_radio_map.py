"""The radio map's geometry, likelihood and tracker against closed forms, and the shipped map on faulty files."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.optimize import least_squares

from benchmarks.geonr_mistakes import FAULTS
from common.errors import InputError
from common.geometry import zenith_azimuth
from geonr_psw import readers
from geonr_psw.checkpoints import open_checkpoint
from geonr_psw.config import PACKAGE, DataOptions
from geonr_psw.dataset.impairments import ESTIMATED, Noise, impair
from geonr_psw.dataset.links import AOA_AZIMUTH, LENGTH, look_traced, wrap
from geonr_psw.dataset.splits import Splits
from geonr_psw.locate import Options, locate, main
from geonr_psw.plus import matching
from geonr_psw.plus.alignment import align
from geonr_psw.plus.model import VEHICLE
from geonr_psw.plus.posterior import Posterior
from geonr_psw.plus.radio_map import STEPS, RadioMap
from geonr_psw.plus.survey import survey
from geonr_psw.readers import ray_table

DRIVE, SHIPPED = PACKAGE / "example" / "drive.csv", "plus-60-estimated"
# The transmitter's images in three walls and the ground, the axes that each mirrors, and the ray's swing.
IMAGES = np.array([[0, 0, 0], [0, 40, 0], [0, -60, 0], [200, 0, 0], [0, 0, -20.0]])
MIRRORS = np.array([[1, 1, 1], [1, -1, 1], [1, -1, 1], [-1, 1, 1], [1, 1, -1]])
SWINGS = [1, -1, -1, -1, 1]
PLACE = np.array([50.0, -5.0, -8.0])


def traced(position):
    """(5, 7): the rays at a position relative to the transmitter."""
    back = IMAGES - position
    angles = [*zenith_azimuth(-back * MIRRORS), *zenith_azimuth(back)]
    return np.column_stack([-4.0 * np.arange(5), np.linalg.norm(back, axis=1), *angles, np.zeros(5)])


def known_at(position):
    return torch.tensor(np.vstack([traced(position).T[:6], np.full(5, -0.2), SWINGS, np.zeros(5)])).float()


def test_carried_rays_are_those_of_the_new_place():
    step = np.array([3.0, -2.0, 1.5])
    carried = matching.carry(known_at(PLACE), torch.tensor(step).float())
    np.testing.assert_allclose(wrap(carried - known_at(PLACE + step)), 0, atol=1e-4)


@pytest.mark.parametrize(("clock", "heading", "free"), [(7.0, 0.06, False), (-300.0, 2.5, True)])
def test_the_fast_likelihood_is_the_plain_equation(clock, heading, free):
    rng, sigma = np.random.default_rng(0), np.array(matching.SIGMA)
    rays = traced(PLACE + np.array([0.2, -0.1, 0]))
    rays[:, :6] += 0.4 * sigma * rng.normal(size=(5, 6)) + [-80, clock, 0, 0, 0, heading]
    clutter = [-99, 170, 1.2, 2.0, 1.0, 0.3, 0]
    padded = torch.tensor(np.vstack([rays, clutter, np.full(7, np.nan)])).float()
    found = matching.match(padded[None], known_at(PLACE)[:, None, None].flip(-1), free)

    def residuals(state):
        gain, clock, heading, east, north = state
        apart = (rays - traced(PLACE + np.array([east, north, 0])))[:, :6] - [gain, clock, 0, 0, 0, heading]
        apart[:, 2:] = wrap(apart[:, 2:])
        return apart / sigma

    def with_priors(state):
        return [
            *residuals(state).flat,
            *state[3:] / matching.SHIFT_M,
            state[2] / ESTIMATED.heading * (not free),
        ]

    state, nu = least_squares(with_priors, [-80, clock, heading, 0, 0]).x, matching.DEGREES_OF_FREEDOM
    ratios = 1 + np.exp(matching.LOG_K - 0.2) * (1 + (residuals(state) ** 2).sum(1) / nu) ** (-(nu + 6) / 2)
    assert found.index[0, :5, 0].tolist() == [4, 3, 2, 1, 0]
    assert found.evidence().item() == pytest.approx(np.log(ratios).sum(), abs=0.2)
    np.testing.assert_allclose(found.shift[0, 0, :2], state[3:], atol=0.03)
    assert found.heading.item() == pytest.approx(state[2], abs=0.005)
    assert found.clock.item() == pytest.approx(state[1], abs=0.3)


@pytest.fixture(scope="module")
def lane():
    positions = PLACE + np.linspace(-20, 20, 120)[:, None] * [1, 0, 0]
    return np.stack([traced(position) for position in positions]).astype(np.float32), positions


def test_a_survey_loses_each_links_own_clock_and_heading(lane):
    rays, positions = lane
    noisy = impair(rays, Noise(clock=9.0, heading=0.09), np.random.default_rng(0), 5)
    left = align(noisy, positions, np.zeros(len(rays), bool)) - rays
    assert left[..., LENGTH].std() < 0.1 and wrap(left[..., AOA_AZIMUTH]).std() < 0.02
    assert (
        look_traced(rays).all()
        and not look_traced(impair(rays, ESTIMATED, np.random.default_rng(0), 5)).any()
    )


def test_a_stored_map_holds_the_true_rays_and_finds_a_link_at_any_clock(lane):
    made = RadioMap(**survey(*lane, 10, np.zeros(120, bool)))
    stored = RadioMap.unpack(made.pack())
    assert (np.abs(stored.known - made.known) <= 0.51 * STEPS["known"]).all()
    common = stored.known[:, 5, stored.known[matching.LOG_RATE, 5] > -1]
    np.testing.assert_allclose(np.sort(common[LENGTH]), np.sort(traced(stored.nodes[5])[:, LENGTH]), atol=0.1)
    found = stored.search((traced(PLACE) + np.array([0, 500, 0, 0, 0, 2, 0]))[None].astype(np.float32))
    assert np.linalg.norm(found.position - PLACE) < 1.6 and found.heading.item() == pytest.approx(2, abs=0.03)


def test_the_track_picks_the_peak_that_continues_it_and_gives_way_to_a_clear_fix():
    time_s = np.arange(7.0)
    places = np.zeros((7, 2, 3))
    places[..., 0], places[:, 1, 1] = 10 * time_s[:, None], 20
    weight = np.array([[1, 0]] * 4 + [[0.3, 0.7], [1e-9, 1], [0.5, 0.5]])
    alone = Posterior(places, weight, np.full((7, 2), 0.1), np.ones(7), np.zeros(7))
    assert alone.median()[4, 1] > 19
    across = alone.tracked([np.arange(7)], time_s, VEHICLE).median()[:, 1]
    np.testing.assert_allclose(across, [0, 0, 0, 0, 0, 20, 20], atol=0.3)


def located(table, tmp_path, checkpoint=SHIPPED):
    """The fixes, with each one's error."""
    table.to_csv(tmp_path / "rays.csv", index=False)
    fixes = locate(checkpoint, tmp_path / "rays.csv")
    truth = table.groupby("link", sort=False)[list("xyz")].first().to_numpy()
    return fixes.assign(error=np.linalg.norm(fixes[list("xyz")] - truth, axis=1))


def sure_and_wrong(fixes):
    return ((fixes["error"] > 5) & (fixes["error"] > 2 * fixes["radius90"])).mean()


@pytest.mark.parametrize(
    "fault", ["Clock 200 ns off", "Both of the last two", "One track name for all vehicles"]
)
def test_harmless_faults(tmp_path, fault):
    fixes = located(FAULTS[fault](pd.read_csv(DRIVE)), tmp_path)
    assert fixes["x"].count() >= 57 and fixes["error"].median() < 2.5 and sure_and_wrong(fixes) <= 0.05


def test_repeated_rows_are_one_ray(tmp_path):
    FAULTS["Each ray given five times"](pd.read_csv(DRIVE)).to_csv(tmp_path / "rays.csv", index=False)
    np.testing.assert_array_equal(ray_table.read(tmp_path / "rays.csv").rays, ray_table.read(DRIVE).rays)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("Departure azimuths 10° off", "the departure azimuths seem turned by 10°"),
        ("Both azimuths turned 180°", "the departure and arrival azimuths seem turned by 180°"),
    ],
)
def test_a_turned_array_is_named(tmp_path, fault, cause):
    with pytest.raises(InputError, match=rf"rays\.csv: .*{cause}"):
        located(FAULTS[fault](pd.read_csv(DRIVE)), tmp_path)


def test_a_model_of_exact_rays_is_not_fooled_by_noisy_ones(tmp_path):
    fixes = located(pd.read_csv(DRIVE), tmp_path, "plus-60")
    assert fixes["error"].median() < 2.5 and sure_and_wrong(fixes) <= 0.05


def test_links_from_an_unsurveyed_street_are_left_empty_among_good_ones(tmp_path):
    links = Splits(DataOptions(band="2.8", impairment="estimated")).observed("val")
    model = open_checkpoint(SHIPPED).load_model("cpu")
    away = model.map.tree.query(links.position - model.origin.numpy())[0] > 25
    foreign = ray_table.to_frame(replace(links, name="far " + links.name)[away][:10])
    fixes = located(pd.concat([foreign, pd.read_csv(DRIVE)]), tmp_path)
    empty = fixes["note"].str.contains("no surveyed place")
    assert empty[:10].sum() >= 7 and empty[10:].sum() <= 1 and sure_and_wrong(fixes) <= 0.02


def test_the_plot_shows_the_named_link(tmp_path):
    name = readers.load(DRIVE).name[7]
    options = Options(SHIPPED, DRIVE, tmp_path / "out.csv", tmp_path / "map.svg", name)
    main(options)
    assert f"Link {name}" in options.plot.read_text()
    with pytest.raises(InputError, match="has no link absent"):
        main(replace(options, plot_link="absent"))
