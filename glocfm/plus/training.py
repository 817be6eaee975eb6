"""GLocFM+'s loss, and the calibration of its radius."""

import numpy as np
import torch
from torch import Tensor

from common import runs
from common.metrics import radius_factor
from glocfm.dataset.rooms import Room
from glocfm.evaluation import Condition, predict
from glocfm.plus.network import GLocFMPlus, Hypotheses


def plus_loss(found: Hypotheses, truth: Tensor) -> Tensor:
    """Bring the nearest start to the truth at every step, pick the best end, and bound its error."""
    error = (found.track - truth[:, None]).norm(dim=-1)
    start, end = (x.detach().masked_fill(~found.tried, 1e3) for x in (error[0], error[-1]))
    within_reach = (start < 1.0) | (start == start.amin(1, keepdim=True))
    shares = within_reach / within_reach.sum(1, keepdim=True)
    step_weights = 2.0 ** torch.arange(len(error) - 1, device=truth.device)
    refinement = (shares * (error[1:] / 0.1).log1p()).sum(-1).mean(1) @ step_weights / step_weights.sum()

    choice = -((-end / 0.15).softmax(1) * found.log_probability.masked_fill(~found.tried, 0)).sum(1).mean()
    excess = ((found.position.detach() - truth).norm(dim=-1) + 1e-4).log() - found.log_radius
    return refinement + 0.3 * choice + 0.3 * torch.maximum(0.9 * excess, -0.1 * excess).mean()


def calibrate(model: GLocFMPlus, rooms: list[Room], impairments: list[str]) -> None:
    """Scale the radius so that it covers nine validation errors in ten, with the conformal allowance for few."""
    device = model.radius_scale.device
    tables = [
        runs.with_error(predict(model, rooms, device, Condition(impairment=name))) for name in impairments
    ]
    ratios = np.concatenate([table["error"] / table["radius90"] for table in tables])
    model.radius_scale *= radius_factor(ratios)
