"""Makes a radio map from labelled links: the rays known at nodes a few metres apart, and the likely places.

A node's rays are those of the links round it, carried there and merged. A ray that most of them saw gets a rate
near 1, and one off a passing vehicle a small one. Positions are relative to the transmitter, in metres.
"""

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from tqdm import tqdm

from geonr_psw.dataset.links import AOA_AZIMUTH, AOD_AZIMUTH, AZIMUTHS, LENGTH, are_exact
from geonr_psw.plus.alignment import align
from geonr_psw.plus.matching import (
    LOG_RATE,
    MEASURED,
    NEVER,
    SCATTER,
    SIGMA,
    SWING,
    carry,
    coordinates,
    wrap,
)
from geonr_psw.plus.neighbours import SPARE_RAYS, as_known, nearest

NODE_M, PLACE_M = np.array([3.0, 3.0, 1.5]), np.array([1.3, 1.3, 0.7])  # the cells that each stands for
MOST_NODES = 12_000  # beyond which the cells grow, so that a fix costs the same on any site
USUAL_RANGE_M, FINEST_GRAIN = 50.0, 0.2  # nearer the station, errors are smaller and the cells shrink
MAP_RAY_SHARE, MAP_LINKS_WORTH = 0.3, 300  # against a real link: a traced link's rays, and all their places
NEIGHBOURS, KNOWN_RAYS = 24, 32
LINKS_A_PLACE = 4  # more, as from a vehicle that waits, would crowd out the other neighbours
SAME_RAY = 6.0  # the squared distance, over σ², within which traced rays merge
NOISY_SAME_RAY = 16.0
LANE_NEIGHBOURS, LANE_M = 64, 0.8
SLIDE_M, SLIDE_DECAY_M = 12.0, 4.0
CHUNK = 16


def cells_of(position: np.ndarray, size: np.ndarray) -> np.ndarray:
    """(N, 3) → (N,): the number of each point's cell."""
    cell = np.round(position / size).astype(int)
    cell -= cell.min(0)
    return np.unique(np.ravel_multi_index(cell.T, cell.max(0) + 1), return_inverse=True)[1]


def centres(position: np.ndarray, mass: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre of mass (cells, 3) and the mass of each occupied cell."""
    cell = cells_of(position, size)
    total = np.bincount(cell, mass)
    return np.stack([np.bincount(cell, mass * axis) for axis in position.T], 1) / total[:, None], total


def merge(known: Tensor, turn: Tensor, same_ray: float) -> Tensor:
    """Rays (9, B, many) at one node each → (9, B, KNOWN_RAYS). `turn` is how far carrying turned each arrival."""
    rate = known[LOG_RATE].exp()
    length = known[LENGTH] - known[LENGTH, :, :1]
    points = torch.stack([*coordinates(known, 0), length / SIGMA[LENGTH]], -1)
    points[..., 2:4] /= 1.5  # departure azimuths differ by swings that are not yet known
    distance = torch.cdist(points, points).square_()  # (B, many, many)
    density = ((1 - distance / same_ray).clamp_(min=0) @ rate[..., None])[..., 0]
    left, rows, seeds, members = rate.clone(), torch.arange(len(rate)), [], []
    for _ in range(KNOWN_RAYS):
        seeds.append((density * (left > 0)).argmax(1))
        members.append(left * (distance[rows, seeds[-1]] < same_ray))
        left -= members[-1]
    member = torch.stack(members, 1)  # (B, KNOWN_RAYS, many)
    total = member.sum(-1) + np.exp(NEVER)

    def mean(values: Tensor) -> Tensor:
        return (member * values).sum(-1) / total

    merged = known.gather(2, torch.stack(seeds, 1).expand(len(known), -1, -1))
    apart = known[:MEASURED, :, None] - merged[:MEASURED, ..., None]  # (6, B, KNOWN_RAYS, many)
    apart[AZIMUTHS] = wrap(apart[AZIMUTHS])
    merged[:MEASURED] += mean(apart)
    merged[SCATTER] = mean((apart[LENGTH] - mean(apart[LENGTH])[..., None]).square()).sqrt()
    # What is left of the departures' differences, regressed on the turns, corrects the swing.
    mean_turn = mean(turn[:, None])
    centred = turn[:, None] - mean_turn[..., None]
    ridge = (SIGMA[AOD_AZIMUTH] * same_ray / NOISY_SAME_RAY) ** 2 / (total * NEIGHBOURS)
    slope = -mean(centred * apart[AOD_AZIMUTH]) / (mean(centred.square()) + ridge)
    merged[AOD_AZIMUTH] += slope * mean_turn
    merged[SWING], merged[LOG_RATE] = (mean(known[SWING, :, None]) + slope).clamp(-1, 1), total.log()
    merged[AZIMUTHS] = wrap(merged[AZIMUTHS])
    return merged


def road_directions(position: np.ndarray) -> np.ndarray:
    """(N, 3): at each position, the level direction in which most others line up, as a lane's do."""
    spots, _ = centres(position * [1, 1, 0], np.ones(len(position)), np.ones(3))
    around = spots[nearest(spots, spots, LANE_NEIGHBOURS)[1]] - spots[:, None]
    around = (around[..., 0] + 1j * around[..., 1]).astype(np.complex64)

    def in_lane(direction: np.ndarray) -> np.ndarray:
        return (1 - ((around / direction).imag / LANE_M) ** 2).clip(0)

    tried = np.exp(1j * np.linspace(0, np.pi, 48, endpoint=False)).astype(np.complex64)
    rough = tried[np.argmax([in_lane(direction).sum(1) for direction in tried], 0)]
    angle = (
        np.angle((in_lane(rough[:, None]) * around**2).sum(1)) / 2
    )  # the principal axis of those in the lane
    return np.stack([np.cos(angle), np.sin(angle), 0 * angle], 1)[
        nearest(spots, position * [1, 1, 0], 1)[1][:, 0]
    ]


def likely_places(position: np.ndarray, mass: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places (P, 3) and their prior masses: the labelled positions, each slid along its road."""
    slides = np.linspace(-SLIDE_M, SLIDE_M, 33)
    spread = np.exp(-np.abs(slides) / SLIDE_DECAY_M) + 2 * (slides == 0)
    slid = position[:, None] + grain_of(size) * slides[:, None] * road_directions(position)[:, None]
    return centres(slid.reshape(-1, 3), np.outer(mass, spread).ravel(), size)


def grain_of(cell: np.ndarray) -> float:
    """How much finer than in a city the map is, and with it every distance that the search assumes."""
    return min(1.0, float(cell[0] / PLACE_M[0]))


def survey(rays: np.ndarray, position: np.ndarray, count: int, from_map: np.ndarray) -> dict[str, np.ndarray]:
    """The map's tables, from rays (N, any number, 7) of which a receiver keeps the `count` strongest."""
    growth = np.clip(np.median(np.linalg.norm(position, axis=1)) / USUAL_RANGE_M, FINEST_GRAIN, 1)
    while cells_of(position, growth * NODE_M).max() >= MOST_NODES:
        growth *= 1.2
    mass = np.where(from_map, min(1, MAP_LINKS_WORTH / max(1, from_map.sum())), 1)
    tables = {"positions": position, "masses": mass, "cell": growth * PLACE_M}
    order = np.random.default_rng(0).permutation(len(rays))
    order = order[np.argsort(from_map[order], kind="stable")]
    cell = pd.Series(cells_of(position[order], growth * PLACE_M))
    kept = order[cell.groupby(cell).cumcount() < LINKS_A_PLACE]
    rays, position, from_map = rays[kept, : count + SPARE_RAYS], position[kept], from_map[kept]
    exact = from_map | are_exact(rays)
    known = as_known(rays if exact.all() else align(rays, position, exact), count)

    nodes, _ = centres(position, np.ones(len(position)), growth * NODE_M)
    distance, near = nearest(position, nodes, NEIGHBOURS)
    share = np.where(from_map[near], MAP_RAY_SHARE, 1) / (1 + (distance / (growth * NODE_M[0])) ** 2)
    log_share = torch.from_numpy(np.log(share / share.sum(1, keepdims=True))).float()
    same_ray = SAME_RAY if exact.all() and from_map.std() == 0 else NOISY_SAME_RAY
    merged = []
    for start in tqdm(range(0, len(nodes), CHUNK), "mapping", leave=False, delay=5):
        rows = slice(start, start + CHUNK)
        there = known[:, near[rows]]  # (9, B, NEIGHBOURS, M)
        here = carry(there, torch.from_numpy(nodes[rows, None] - position[near[rows]]).float())
        here[LOG_RATE] += log_share[rows, :, None]
        turn = (there[AOA_AZIMUTH] - here[AOA_AZIMUTH]).flatten(1)
        merged.append(merge(here.flatten(2), turn, same_ray))
    return tables | {"nodes": nodes, "known": torch.cat(merged, 1).numpy()}
