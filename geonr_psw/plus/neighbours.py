"""A labelled link's neighbours, and what their rays say of its own. Positions are in metres."""

import numpy as np
import torch
from scipy.spatial import KDTree
from scipy.special import expit
from torch import Tensor

from geonr_psw.dataset.links import AOA_AZIMUTH, POWER, directions
from geonr_psw.plus.matching import MEASURED, NEVER, SIGMA, carry, match, wrap

STRETCH = np.array([1, 1, 3])  # a metre of height changes what is in view more than a metre along the ground
SPARE_RAYS = 4  # just too weak to be kept, but kept when a stronger one is missed
CHUNK = 256


def nearest(points: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices, (queries, count or fewer)."""
    return KDTree(points * STRETCH).query(queries * STRETCH, range(1, min(count, len(points)) + 1))


def as_known(rays: np.ndarray, count: int) -> Tensor:
    """A survey's rays (N, any number, 7) → (9, N, M), each at its chance of being among `count` strongest."""
    rays = rays[:, : count + SPARE_RAYS]
    margin_db = rays[..., POWER] - np.nan_to_num(rays[:, :count][:, -1:, POWER], nan=-1e3)
    log_rate = np.log(expit((margin_db + 1) / 1.5) + 1e-9)
    direct = np.linalg.norm(np.add(*directions(rays))[..., :2], axis=-1) < 2 * SIGMA[AOA_AZIMUTH]
    fields = [
        *np.nan_to_num(rays[..., :MEASURED], nan=1).transpose(2, 0, 1),
        np.nan_to_num(log_rate, nan=NEVER),
    ]
    known = torch.from_numpy(np.stack([*fields, direct, 0 * direct])).float()
    known[POWER] -= known[POWER, :, :1].clone()
    return known


def compare(rays: np.ndarray, position: np.ndarray, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(3, n, K): the evidence, clock and heading of each of `rows` (n,) against each of its `others` (n, K)."""
    parts = []
    for start in range(0, len(rows), CHUNK):
        own, theirs = rows[start : start + CHUNK], others[start : start + CHUNK]
        known = as_known(rays[theirs.ravel()], rays.shape[1]).unflatten(1, theirs.shape)
        step = torch.from_numpy(position[own, None] - position[theirs]).float()
        found = match(torch.from_numpy(rays[own]), carry(known, step), free=True)
        parts.append(torch.stack([found.evidence(), found.clock, wrap(found.heading)]))
    return torch.cat(parts, 1).double().numpy()
