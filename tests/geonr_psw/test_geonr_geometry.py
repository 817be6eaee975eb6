from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from common.geometry import zenith_azimuth
from common.metrics import radius_factor
from common.tracking import track
from geonr_psw import solver
from geonr_psw.config import DataOptions, PlusConfig
from geonr_psw.dataset import links as field
from geonr_psw.dataset.impairments import ESTIMATED, ROUNDING
from geonr_psw.dataset.splits import Splits
from geonr_psw.plus.constraints import linearise
from geonr_psw.plus.model import VEHICLE
from geonr_psw.plus.network import PlusNetwork

quick = settings(max_examples=20, deadline=None, derandomize=True)
seeds = st.integers(0, 10**6)


def scene(seed, bounces=5):
    """A receiver and its rays: the direct one, then single bounces off random points."""
    rng = np.random.default_rng(seed)
    receiver = np.array([rng.uniform(20, 80), rng.uniform(-50, 50), -8.0])
    points = np.vstack([receiver / 2, rng.uniform([-60, -60, -9], [100, 60, 15], (bounces, 3))])
    length = np.linalg.norm(points, axis=1) + np.linalg.norm(points - receiver, axis=1)
    angles = [*zenith_azimuth(points), *zenith_azimuth(points - receiver)]
    return receiver, np.column_stack([-np.arange(len(points)), length, *angles, 0 * length])[None]


@quick
@given(seeds)
def test_solver_is_exact_with_a_direct_ray_or_with_bounces_despite_an_outlier(seed):
    receiver, rays = scene(seed)
    position, confirmed, *_ = solver.solve(rays[:, :1], ROUNDING, 8.0)
    assert confirmed.all() and np.abs(position - receiver).max() < 1e-3
    rays[0, 2, field.LENGTH] += 40
    position, confirmed, *_ = solver.solve(rays[:, 1:], ROUNDING, 8.0)
    assert not confirmed.any() and np.abs(position - receiver).max() < 0.01


@quick
@given(seeds)
def test_solver_recovers_from_a_clock_offset_and_a_heading_error(seed):
    receiver, rays = scene(seed, bounces=8)
    rays[..., field.LENGTH] += 12
    rays[..., field.AOA_AZIMUTH] += np.radians(2)
    sharp = replace(ESTIMATED, length=0.05, departure=2e-3, arrival=2e-3)
    assert np.linalg.norm(solver.solve(rays, sharp, 16.0)[0] - receiver) < 0.5


@quick
@given(seeds)
def test_constraints_vanish_at_the_truth_and_point_back_to_it(seed):
    receiver, rays = scene(seed)
    rays[..., field.LENGTH] += 7
    rays[..., field.AOA_AZIMUTH] += 0.1
    rays, truth = torch.from_numpy(rays), torch.tensor([[*receiver, 7, 0.1]])
    step = (
        torch.from_numpy(np.random.default_rng(seed).normal(size=5)) * torch.tensor([1, 1, 1, 1, 0.01]) * 1e-3
    )
    for state, expected in ((truth, 0 * step), (truth - step, step)):
        geometry = linearise(rays, state)
        misfit = (geometry.jacobian @ expected - geometry.residual)[0]
        assert misfit[0, [0, 1, 2, 4]].abs().max() < 1e-5  # the direct ray
        assert misfit[1:, 3].abs().max() < 3e-4  # single bounces


def test_plus_ignores_padding_the_order_of_weaker_rays_and_the_power_level():
    torch.manual_seed(0)
    network = PlusNetwork(PlusConfig())
    for value in network.parameters():
        value.data += 0.02 * torch.randn_like(value)
    rays = torch.from_numpy(scene(0)[1]).float()
    rays[..., field.LENGTH] /= 100
    other = torch.cat([rays[:, [0, 3, 1, 5, 2, 4]], torch.full((1, 3, 7), torch.nan)], 1)
    other[..., field.POWER] -= 27
    torch.testing.assert_close(network(other)[-1], network(rays)[-1], atol=1e-4, rtol=1e-3)


def test_tracker_is_causal_and_beats_single_fixes():
    links, rng = Splits(DataOptions()).split("val")[:300], np.random.default_rng(0)
    spread = rng.choice([0.5, 8.0], (300, 1))
    fixes, covariance = (
        links.position + spread * rng.normal(size=(300, 3)),
        spread[..., None] ** 2 * np.eye(3),
    )
    tracked, _ = track(links.drives(), links.time_s, fixes, covariance, VEHICLE)
    assert np.abs(tracked - links.position).mean() < 0.6 * np.abs(fixes - links.position).mean()
    early = links.time_s < 6
    np.testing.assert_array_equal(
        track(links[early].drives(), links.time_s[early], fixes[early], covariance[early], VEHICLE)[0],
        tracked[early],
    )


def test_calibrated_radius_covers_nine_in_ten():
    rng = np.random.default_rng(0)
    spread = rng.uniform(0.1, 5, (2, 4000))
    error = 3 * spread * rng.exponential(size=spread.shape)
    assert np.mean(error[1] <= radius_factor(error[0] / spread[0]) * spread[1]) == pytest.approx(
        0.9, abs=0.02
    )
