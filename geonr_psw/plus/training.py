"""GeoNR-PSW+'s batches and loss, and its calibration on validation data."""

from collections.abc import Callable
from dataclasses import astuple, replace

import numpy as np
import torch

from common.metrics import radius_factor
from geonr_psw.config import TrainConfig
from geonr_psw.dataset.impairments import Noise, impair
from geonr_psw.dataset.links import POWER, Links, strongest_first
from geonr_psw.dataset.splits import Splits, draw_links
from geonr_psw.dataset.station import measure_noise
from geonr_psw.plus.model import GeoNRPSWPlus

CONSENSUS_COSTS = (0.0, 4.0, 16.0, 64.0)
JITTER = 0.6  # of the noise that the rays already have
ERROR_UNIT = 0.02  # of the site's scale
LEAST_VARIANCE = 1e-8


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


def position_loss(
    rounds: list[tuple[torch.Tensor, torch.Tensor]], truth: torch.Tensor, likelihood_weight: float
) -> torch.Tensor:
    """The distance after each round's position (B, 3), and the likelihood under the last's covariance."""
    *earlier, last = ((position - truth).norm(dim=-1).mean() for position, _ in rounds)
    position, covariance = rounds[-1]
    covariance = covariance + LEAST_VARIANCE * torch.eye(3, device=truth.device)
    likelihood = negative_log_likelihood(position - truth, covariance).mean().float()
    return (sum(earlier) / len(rounds) + last) / ERROR_UNIT + likelihood_weight * likelihood


def link_batches(config: TrainConfig, splits: Splits, links: Links) -> Callable[[np.random.Generator], Links]:
    """A function that draws from `links`, which are as in the files."""
    options, noise = config.plus, splits.noise
    if config.impairment == "none":
        # Measured rays carry one draw of their errors. More of the same keeps the network from learning it.
        measured = measure_noise(
            splits.on_site(splits.training, np.random.default_rng(0)), splits.transmitter
        )
        noise = Noise(*(JITTER * value for value in astuple(measured)))
    if not options.fresh_noise:
        links = splits.observe(links, np.random.default_rng([0, 0]))

    def draw(rng: np.random.Generator) -> Links:
        batch = draw_links(links, config.batch_size, rng)
        batch = splits.on_site(batch, rng) if options.fresh_noise else batch
        rays = as_another_band(batch.rays, rng) if options.augment else batch.rays
        return replace(batch, rays=impair(rays, noise, rng, config.rays) if options.fresh_noise else rays)

    return draw


def with_guessed_labels(model: GeoNRPSWPlus, splits: Splits) -> Links:
    """Every training link: at its label if that is known, else at the tracker's fix."""
    position = model.locate(splits.observed("train"), tracked=True).position
    position[splits.labelled("train")] = splits.training.position
    return replace(splits.split("train"), position=position)


def calibrate(model: GeoNRPSWPlus, splits: Splits) -> None:
    """Whether the consensus helps, and the radius of tracked fixes."""
    if model.config.plus.consensus and model.config.impairment == "none":
        model.tune(splits, model.consensus_cost, CONSENSUS_COSTS)
    links, labelled = splits.observed("val"), splits.labelled("val")
    fixes = model.locate(links, tracked=True)
    error = np.linalg.norm(fixes.position - links.position, axis=1)
    model.tracked_radius_factor[:] = radius_factor(error[labelled] / fixes.radius90[labelled])
