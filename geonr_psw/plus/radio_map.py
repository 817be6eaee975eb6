"""A radio map to look things up in: the places near a guess, the rays known there, and a search of the site.

Shapes are for B links of R rays, C places a link and M known rays a place.
"""

import io
import lzma
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from tqdm import tqdm

from geonr_psw.dataset.links import LENGTH, POWER
from geonr_psw.plus.matching import LOG_K, LOG_RATE, by_field, carry, coordinates, match, wrap
from geonr_psw.plus.neighbours import STRETCH
from geonr_psw.plus.posterior import nine_tenths
from geonr_psw.plus.survey import grain_of, likely_places

# What each table is rounded to in a file. For the known rays, that is a fraction of each field's error.
STEPS = {"positions": 0.02, "masses": 0.0005, "cell": 0.01, "nodes": 0.02}
STEPS["known"] = np.array([1.0, 0.1, 0.005, 0.005, 0.015, 0.015, 0.25, 0.25, 0.08])[:, None, None]  # type: ignore[assignment]
PRIOR_POWER, GUESS_TAIL = 0.3, 6.0  # how places are ranked round a guess
CHUNK = 32  # links at once, whose tensors then stay in the processor's cache
SEARCHED_RAYS, SEARCHED_NODES = 20, 64
NEAR_M = 8.0  # within which the places round a guess lie
AMBIGUITY = 0.4  # the power of a node's likelihood by which it rivals the best
EXCESS_FLOOR_M, EXCESS_TOLERANCE = 3.0, 0.6  # of the logarithm of a ray's length beyond the first's


@dataclass(frozen=True)
class Found:
    """A search's result, for N links."""

    evidence: np.ndarray
    position: np.ndarray  # (N, 3)
    clock: np.ndarray
    heading: np.ndarray
    rivals: np.ndarray  # the distance to far nodes that fit nearly as well, or 0


@dataclass(frozen=True)
class RadioMap:
    positions: np.ndarray  # (N, 3): of the labelled links
    masses: np.ndarray  # (N,): their shares in the prior
    cell: np.ndarray  # (3,): the size of a place
    nodes: np.ndarray  # (nodes, 3)
    known: np.ndarray  # (9, nodes, M), the commonest first

    def pack(self) -> Tensor:
        """As bytes, to be stored with the weights."""
        file = io.BytesIO()
        np.savez(
            file, **{name: np.round(getattr(self, name) / step).astype("i4") for name, step in STEPS.items()}
        )
        return torch.frombuffer(bytearray(lzma.compress(file.getvalue())), dtype=torch.uint8)

    @classmethod
    def unpack(cls, packed: Tensor) -> "RadioMap":
        stored = np.load(io.BytesIO(lzma.decompress(packed.cpu().numpy().tobytes())))
        tables = {name: (stored[name] * STEPS[name]).astype(np.float32) for name in stored}
        return cls(**{"masses": np.ones(len(tables["positions"]))} | tables)  # earlier maps store none

    @property
    def grain(self) -> float:
        return grain_of(self.cell)

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.nodes * STRETCH)

    def nearest_nodes(self, places: np.ndarray) -> np.ndarray:
        return self.tree.query(places * STRETCH)[1]

    @cached_property
    def places(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Positions (P, 3), log priors, nearest nodes, and the monomials (10, P) by which `near` ranks them."""
        places, mass = likely_places(self.positions, self.masses, self.cell)
        padded, (i, j) = np.pad(places, ((0, 0), (0, 1)), constant_values=1).T, np.triu_indices(4)
        monomials = padded[i] * padded[j] * np.where(i == j, 1, 2)[:, None] / mass**PRIOR_POWER
        return places, np.log(mass), self.nearest_nodes(places), monomials

    def near(self, mean: np.ndarray, precision: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
        """The likeliest places (B, C, 3) under Gaussian guesses made heavy-tailed, their log priors and nodes."""
        *tables, monomials = self.places
        offset = np.concatenate([np.broadcast_to(np.eye(3), precision.shape), -mean[..., None]], -1)
        form = offset.mT @ precision @ offset + np.diag([0, 0, 0, GUESS_TAIL])  # (B, 4, 4)
        cost = (form[:, *np.triu_indices(4)] @ monomials).astype(np.float32)
        chosen = cost.argpartition(min(count, cost.shape[1] - 1))[:, :count]
        return tuple(table[chosen] for table in tables)

    def known_at(self, places: np.ndarray, nodes: np.ndarray) -> Tensor:
        """(9, B, C, M)."""
        step = torch.from_numpy(places - self.nodes[nodes]).float()
        return carry(torch.from_numpy(self.known.take(nodes, 1)), step)

    @cached_property
    def signatures(self) -> Tensor:
        """(SEARCHED_RAYS × nodes, 9), so that a product with a ray's signature gives log w − ½ distance²."""
        known = torch.from_numpy(self.known[..., :SEARCHED_RAYS])
        common = known[LOG_RATE] > known[LOG_RATE].amax(1, keepdim=True) - 1
        points = signature(known, common).transpose(0, 1).flatten(0, 1)
        return torch.cat([points, known[LOG_RATE].T.reshape(-1, 1) - points.square().sum(1, True) / 2], 1)

    def resemblance(self, links: np.ndarray) -> Tensor:
        """(B, nodes): a rough log likelihood of rays (B, R, 7), whatever their clock and heading."""
        rays = torch.from_numpy(links)
        present = rays[..., POWER].isfinite()
        points = signature(by_field(rays), present)
        padded = torch.nn.functional.pad(points, (0, 1), value=1)
        best = [(link @ self.signatures.T).view(len(link), SEARCHED_RAYS, -1).amax(1) for link in padded]
        odds = torch.stack(best) - points.square().sum(-1, True) / 2 + LOG_K
        return (odds.clamp(min=0) * present[..., None]).sum(1)

    def search(self, rays: np.ndarray) -> Found:
        """The best node anywhere for each link (N, R, 7), at any clock and heading."""
        parts = []
        for chunk in tqdm(
            torch.from_numpy(rays).split(CHUNK), "searching", leave=False, unit="batch", delay=5
        ):
            nodes = self.resemblance(chunk.numpy()).topk(min(SEARCHED_NODES, len(self.nodes))).indices.numpy()
            found = match(chunk, torch.from_numpy(self.known.take(nodes, 1)), free=True)
            evidence, position = found.evidence(), torch.from_numpy(self.nodes[nodes]) + found.shift
            best = torch.arange(len(chunk)), evidence.argmax(1)
            apart = (position - position[best][:, None]).norm(dim=-1)
            rivals = nine_tenths(apart.numpy(), (AMBIGUITY * evidence).softmax(1).numpy())
            chosen = (each[best].numpy() for each in (evidence, position, found.clock, wrap(found.heading)))
            parts.append([*chosen, rivals * (rivals > self.grain * NEAR_M)])
        return Found(*map(np.concatenate, zip(*parts)))


def signature(rays: Tensor, may_be_first: Tensor) -> Tensor:
    """Rays (6 or more, B, R) → (B, R, 8): coordinates that no clock or heading changes."""
    excess = rays[LENGTH] - rays[LENGTH].where(may_be_first, torch.inf).amin(1, keepdim=True)
    delay = (excess.clamp(min=0) + EXCESS_FLOOR_M).log() / EXCESS_TOLERANCE
    return torch.stack([*coordinates(rays, torch.inf), delay], -1)
