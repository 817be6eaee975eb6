"""Position from geometry alone: the consensus of a link's direct ray and single bounces.

A ray of length L that leaves along d, bounces once after a metres and arrives from u ends at

    p = a·d − (L − b − a)·Rz(−ψ)·u,

relative to the transmitter, where b is the receiver's clock offset and ψ its heading error. For small ψ this
is linear in the state (p, b, ψ). The unknown a joins the measurement errors, as variance along d + u.
"""

from typing import NamedTuple

import numpy as np

from geonr_psw.dataset.impairments import Noise
from geonr_psw.dataset.links import LENGTH, directions

CHUNK = 512
UNKNOWN_M = 1000.0
DIRECT_VOTES = 10  # two bounces can agree by chance, but a ray rarely looks direct by chance


def outer(vector: np.ndarray) -> np.ndarray:
    return vector[..., :, None] * vector[..., None, :]


def constraints(rays: np.ndarray, noise: Noise, state: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """Whitened equations J·state = y, (N, rays, 3, 5) and (N, rays, 3), and which rays look direct.

    Given a `state` (N, 5), bounce points are placed to suit it; otherwise halfway along each ray.
    """
    departure, arrival = directions(rays)
    length, bend = rays[..., LENGTH, None], departure + arrival
    bend_squared = (bend**2).sum(-1, keepdims=True)
    opposed = bend_squared < 9 * (2 * noise.departure**2 + 2 * noise.arrival**2 + noise.heading**2)
    direct = opposed & (length - length.min(1, keepdims=True) < 4 * noise.length)
    first_leg = length / 2
    if state is not None:
        image = state[:, None, :3] + (length - state[:, None, 3:4]) * arrival
        first_leg = np.clip((image * bend).sum(-1, keepdims=True) / (bend_squared + 1e-12), 0, np.abs(length))
    first_leg = np.where(direct, length, first_leg)
    last_leg = length - first_leg
    backwards = np.where(direct, -departure, arrival)
    sideways = np.cross([0, 0, 1], backwards)

    jacobian = np.concatenate(
        [
            np.broadcast_to(np.eye(3), (*rays.shape[:2], 3, 3)),
            -backwards[..., None],
            -(last_leg * sideways)[..., None],
        ],
        axis=-1,
    )
    covariance = (
        ((first_leg * noise.departure) ** 2)[..., None] * (np.eye(3) - outer(departure))
        + ((last_leg * noise.arrival) ** 2)[..., None] * (np.eye(3) - outer(arrival))
        + noise.length**2 * np.eye(3)
        + outer(np.where(direct, 0, bend * length / 2))
    )
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    target = first_leg * departure - last_leg * arrival
    return whiten @ jacobian, (whiten @ target[..., None])[..., 0], direct[..., 0]


class Solution(NamedTuple):
    """For N links."""

    position: np.ndarray  # (N, 3), relative to the transmitter
    confirmed: np.ndarray  # by a direct ray
    clock: np.ndarray
    heading: np.ndarray
    cost: np.ndarray


def solve(
    rays: np.ndarray, noise: Noise, outlier_cost: float, prior: tuple[np.ndarray, np.ndarray] | None = None
) -> Solution:
    """Every link of `rays` (N, rays, 7) has at least one ray. `prior` is a mean (N, 3) and a covariance.

    Every ray and every pair proposes a state. The best has the lowest sum of the rays' χ², each capped at
    `outlier_cost`, and is refitted to the rays that agree with it.
    """
    if prior is None:
        prior = np.zeros((len(rays), 3)), np.tile(UNKNOWN_M**2 * np.eye(3), (len(rays), 1, 1))
    chunks = (slice(start, start + CHUNK) for start in range(0, len(rays), CHUNK))
    parts = (_solve(rays[c], noise, outlier_cost, prior[0][c], prior[1][c]) for c in chunks)
    return Solution(*map(np.concatenate, zip(*parts)))


def _solve(
    rays: np.ndarray, noise: Noise, outlier_cost: float, mean: np.ndarray, covariance: np.ndarray
) -> Solution:
    present = np.isfinite(rays[..., LENGTH])
    rays = np.where(present[..., None], rays, rays[:, :1]).astype(float)
    prior_precision = np.zeros((len(rays), 1, 5, 5))
    prior_precision[:, 0, :3, :3] = np.linalg.inv(covariance)
    prior_precision[..., 3, 3], prior_precision[..., 4, 4] = noise.clock**-2, noise.heading**-2
    prior_state = np.pad(mean, ((0, 0), (0, 2)))[:, None]

    def fit(chosen: np.ndarray) -> np.ndarray:
        """Least squares for each choice of rays, (N, choices, rays) → (N, choices, 5)."""
        transposed = jacobian.swapaxes(-1, -2)
        precision = chosen @ (transposed @ jacobian).reshape(*present.shape, 25)
        precision = precision.reshape(len(rays), -1, 5, 5) + prior_precision
        residual = target[..., None] - jacobian @ prior_state[..., None]
        pull = chosen @ (transposed @ residual)[..., 0]
        return prior_state + np.linalg.solve(precision, pull[..., None])[..., 0]

    def misfit(states: np.ndarray) -> np.ndarray:
        """χ² of each ray, (N, choices, rays)."""
        predicted = states @ jacobian.reshape(len(rays), -1, 5).swapaxes(-1, -2)
        return ((predicted.reshape(*states.shape[:2], -1, 3) - target[:, None]) ** 2).sum(-1)

    jacobian, target, direct = constraints(rays, noise, None)
    single = np.eye(rays.shape[1])
    pairs = np.maximum(*(single[index] for index in np.triu_indices(rays.shape[1])))
    states = fit(pairs * present[:, None])
    # Stronger rays have bounced less often, so their agreement counts for more.
    trust = present / np.sqrt(1 + np.arange(rays.shape[1]))
    cap = outlier_cost * np.where(direct, DIRECT_VOTES, 1)
    cost = (np.minimum(misfit(states), cap[:, None]) * trust[:, None]).sum(-1)
    beyond_reach = (
        np.linalg.norm(states[..., :3], axis=-1) + states[..., 3] - rays[..., LENGTH].min(1)[:, None]
    )
    cost += (np.maximum(beyond_reach, 0) / (4 * noise.length)) ** 2
    surprise = (outer(states - prior_state) * prior_precision).sum(-1)
    # The position's prior has the heavy tails of Student's t, so that clear evidence overrules it.
    cost += 8 * np.log1p(surprise[..., :3].sum(-1) / 5) + surprise[..., 3:].sum(-1)
    state = states[np.arange(len(rays)), cost.argmin(1)][:, None]
    for _ in range(3):
        agreeing = (misfit(state) < outlier_cost) & present[:, None]
        jacobian, target, _ = constraints(rays, noise, state[:, 0])
        state = np.where(agreeing.any(-1, keepdims=True), fit(agreeing.astype(float)), state)
    confirmed = (agreeing[:, 0] & direct).any(1)
    return Solution(state[:, 0, :3], confirmed, state[:, 0, 3], state[:, 0, 4], cost.min(1))
