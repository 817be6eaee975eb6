"""Takes each labelled link's own clock and heading out of its rays, so that neighbours' rays can be merged."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from common.errors import InputError
from geonr_psw.dataset.impairments import ESTIMATED
from geonr_psw.dataset.links import AOA_AZIMUTH, LENGTH, Links, without_offsets, wrap
from geonr_psw.dataset.station import FEWEST_DIRECT, Station, free_offsets, offsets_if_direct
from geonr_psw.plus.matching import SIGMA
from geonr_psw.plus.neighbours import compare, nearest

NEIGHBOURS, COMPARED_RAYS = 8, 14
EXACT_PRIOR = 0.01  # of a receiver's deviations
USUAL_EVIDENCE, LEAST_EVIDENCE = 30.0, 8.0
# A wave takes this share of the links that are left, and all that are this near.
WAVE_SHARE, WAVE_M = 0.1, 3.0


def align(rays: np.ndarray, position: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """Small offsets, by least squares on the differences between neighbours. `exact` links (N,) have none."""
    others = nearest(position, position, NEIGHBOURS + 1)[1]
    evidence, *differences = compare(rays, position, np.arange(len(rays)), others).reshape(3, -1)
    identity = sparse.identity(len(rays), format="csr")
    pairing = identity[np.repeat(np.arange(len(rays)), others.shape[1])] - identity[others.ravel()]

    rays, priors = rays.copy(), (ESTIMATED.clock, ESTIMATED.heading)
    for field, difference, prior in zip((LENGTH, AOA_AZIMUTH), differences, priors):
        offset, precision = np.zeros(len(rays)), sparse.diags((prior * np.where(exact, EXACT_PRIOR, 1)) ** -2)
        # The tolerance narrows, to shed the pairs that mismatched.
        for tolerance in np.geomspace(2 * prior, SIGMA[field], 8):
            misfit = (difference - pairing @ offset) / tolerance
            weight = (evidence / USUAL_EVIDENCE) ** 2 / (1 + misfit**2) / tolerance**2
            weighted = pairing.T.multiply(weight).tocsr()
            offset, _ = cg(weighted @ pairing + precision, weighted @ difference, offset, maxiter=300)
        rays[..., field] -= offset[:, None]
    return rays


def restore(links: Links, station: Station) -> Links:
    """Offsets of any size, as with relative delays or arrivals in the vehicle's frame. `links` have rays.

    A direct ray gives its link's offsets. From those links they spread in waves, to the nearest others first.
    """
    free = np.array(free_offsets(links[~links.from_map], station))
    if not free.any():
        return links
    *guesses, settled = offsets_if_direct(links, station)
    offsets = np.stack(guesses) * free[:, None] * ~links.from_map  # (2, N)
    settled |= links.from_map
    if settled.sum() < FEWEST_DIRECT:
        raise InputError(
            f"without a shared clock and heading, {FEWEST_DIRECT} labelled links need line of sight"
        )

    rays = without_offsets(links.rays, *offsets)
    while not settled.all():
        done, left = np.flatnonzero(settled), np.flatnonzero(~settled)
        distance, others = nearest(links.position[done], links.position[left], NEIGHBOURS)
        wave = distance[:, 0] <= max(WAVE_M, np.quantile(distance[:, 0], WAVE_SHARE))
        evidence, clock, heading = compare(
            rays[:, :COMPARED_RAYS], links.position, left[wave], done[others[wave]]
        )
        # The neighbour that the others bear out best decides, with those that agree with it.
        apart = np.stack([clock[..., None] - clock[:, None], wrap(heading[..., None] - heading[:, None])])
        tolerance = 3 * np.array([SIGMA[LENGTH], SIGMA[AOA_AZIMUTH]])[:, None, None, None]
        support = evidence[:, None] ** 2 * (np.abs(apart) < tolerance).all(0)  # (n, K, K)
        best = np.arange(len(support)), support.sum(-1).argmax(1)
        shares = support[best] / (support[best].sum(1, keepdims=True) + 1e-9)
        found = np.stack([clock[best], heading[best]]) - (shares * apart[:, *best]).sum(-1)
        found *= free[:, None] * (evidence.max(1) > LEAST_EVIDENCE)
        rays[left[wave]] = without_offsets(rays[left[wave]], *found)
        settled[left[wave]] = True
    return replace(links, rays=rays)
