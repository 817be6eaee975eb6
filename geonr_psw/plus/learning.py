"""Trains GeoNR-PSW+, and calibrates it on validation data."""

from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import torch

from common import training
from common.metrics import radius_factor
from geonr_psw.dataset.impairment import Noise, impair
from geonr_psw.dataset.links import POWER, strongest_first
from geonr_psw.dataset.site import Site
from geonr_psw.dataset.survey import measure_noise
from geonr_psw.plus.locator import PlusLocator
from geonr_psw.plus.tracker import locate_tracked

CONSENSUS_COSTS = (0.0, 4.0, 16.0, 64.0)
JITTER = 0.6  # of the noise that the rays already have
ERROR_UNIT = 0.02  # of the site's scale


def as_another_band(rays: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Stretch and disturb the rays' relative powers, and in some links raise the detection threshold."""
    rays, links = rays.copy(), (len(rays), 1)
    relative = rays[..., POWER] - rays[:, :1, POWER]
    relative = relative * rng.uniform(0.7, 1.4, links) + rng.normal(size=relative.shape) * rng.uniform(
        0, 4, links
    )
    rays[..., POWER] = relative
    rays[relative < np.nanmax(relative, axis=1, keepdims=True) - rng.uniform(5, 200, links)] = np.nan
    return strongest_first(rays, rays.shape[1])


def negative_log_likelihood(error: torch.Tensor, covariance: torch.Tensor) -> torch.Tensor:
    """Of a three-dimensional Student's t with five degrees of freedom, up to a constant."""
    factor = torch.linalg.cholesky_ex(covariance)[0]
    whitened = torch.linalg.solve_triangular(factor, error.double()[..., None], upper=False)
    return 4 * (whitened.square().sum((1, 2)) / 5).log1p() + factor.diagonal(dim1=1, dim2=2).log().sum(-1)


def make_loss(locator: PlusLocator, site: Site, rays: np.ndarray, positions: np.ndarray) -> training.Loss:
    """The distance after each round, and the likelihood of the last. `rays` are as in the files."""
    options, count, noise = locator.config.plus, site.options.rays, site.noise
    if site.options.impairment == "none":
        # Measured rays carry one draw of their errors. More of the same keeps the network from learning it.
        noise = Noise(*(JITTER * value for value in astuple(measure_noise(site.training, site.transmitter))))
    if not options.fresh_noise:
        rays = site.observe(rays, np.random.default_rng([0, 0]))
    floor = 1e-8 * torch.eye(3, device=locator.origin.device)

    def loss(rng: np.random.Generator) -> torch.Tensor:
        index = rng.integers(len(rays), size=site.options.batch_size)
        batch = as_another_band(rays[index], rng) if options.augment else rays[index]
        estimates = locator(impair(batch, noise, rng, count) if options.fresh_noise else batch)
        target = locator.to_local(positions[index])
        *earlier, last = ((position - target).norm(dim=-1).mean() for position, _ in estimates)
        position, covariance = estimates[-1]
        likelihood = negative_log_likelihood(position - target, covariance + floor).mean().float()
        return (sum(earlier) / len(estimates) + last) / ERROR_UNIT + options.likelihood_weight * likelihood

    return loss


def guessed_labels(locator: PlusLocator, site: Site) -> np.ndarray:
    """A position for every training link: its label if that is known, else the tracker's fix."""
    positions = locate_tracked(locator, site.observed("train")).position
    positions[site.labelled("train")] = site.training.position
    return positions


def train_plus(locator: PlusLocator, site: Site, folder: Path) -> dict[str, Any]:
    options = locator.config.plus
    locator.survey(site, origin=site.transmitter)
    stages = [locator.fit(site, make_loss(locator, site, site.training.rays, site.training.position), folder)]
    if options.self_training:
        loss = make_loss(locator, site, site.split("train").rays, guessed_labels(locator, site))
        stages.append(locator.fit(site, loss, folder, "self-training"))
    if options.consensus and site.options.impairment == "none":
        locator.tune(site, locator.consensus_cost, CONSENSUS_COSTS)
    calibrate_tracker(locator, site)
    return {"stages": stages, "transmitter": site.transmitter.round(3).tolist()}


def calibrate_tracker(locator: PlusLocator, site: Site) -> None:
    links, labelled = site.observed("val"), site.labelled("val")
    fixes = locate_tracked(locator, links)
    error = np.linalg.norm(fixes.position - links.position, axis=1)
    locator.tracked_radius_factor[:] = radius_factor(error[labelled] / fixes.radius90[labelled])
