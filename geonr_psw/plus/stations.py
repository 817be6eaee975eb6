"""Several stations: a radio map for each, and the product of their posteriors.

    p(x | all) ∝ Π (p(x | station) + lost)

Each station has solved for its own clock, so none is shared. `lost` is the density with which a station is
quite wrong, and then the others outvote it. Shapes are for N links of C places.
"""

from dataclasses import astuple, replace

import numpy as np
import torch
from torch import nn

from geonr_psw.config import TrainConfig
from geonr_psw.dataset.links import Links, are_exact
from geonr_psw.dataset.splits import Splits
from geonr_psw.method import Fixes, Method, choose
from geonr_psw.plus.map_settings import map_widening, radius_factors
from geonr_psw.plus.map_training import estimated_validation
from geonr_psw.plus.mapped import MappedPlus
from geonr_psw.plus.posterior import LEVEL, Posterior

LOST_DENSITY, UNEXPLAINED_DENSITY = 1e-5, 1e-1  # per m³, at a usual fit and at none
BLURS_M = (0.1, 0.3, 0.7, 1.5)
CHUNK = 256


def informed(
    own: Posterior, other: Posterior, lost: np.ndarray, blur_m: float
) -> tuple[Posterior, np.ndarray]:
    """Each of `own` places times all of `other`, as one Gaussian, and the product's total weight (N,)."""
    apart = (other.places[:, None] - own.places[:, :, None]).transpose(3, 0, 1, 2)  # (3, N, C, C)
    variance = own.variance[..., None] + other.variance[:, None] + blur_m**2
    squared = np.tensordot(1 / LEVEL, apart**2, 1)
    density = np.exp(-squared / variance / 2) / np.sqrt((2 * np.pi * variance) ** 3 * LEVEL.prod())
    joint, gain = other.weight[:, None] * density, own.variance[..., None] / variance
    total = joint.sum(-1) + lost[:, None]
    share = joint / total[..., None]
    step = (share * gain * apart).sum(-1)  # (3, N, C)
    scatter = ((share * gain**2 * squared).sum(-1) - np.tensordot(1 / LEVEL, step**2, 1)) / len(LEVEL)
    weight = own.weight * total
    return replace(
        own,
        places=own.places + step.transpose(1, 2, 0),
        weight=weight / weight.sum(1, keepdims=True),
        variance=own.variance * (1 - (share * gain).sum(-1)) + scatter,
    ), weight.sum(1)


def product(first: Posterior, second: Posterior, low_fit: float, blur_m: float) -> Posterior:
    """Each has only the places round its own guess, so the product is taken on both sets."""
    shortfalls = (each.shortfall(low_fit) for each in (first, second))
    first_lost, second_lost = (LOST_DENSITY * (UNEXPLAINED_DENSITY / LOST_DENSITY) ** s for s in shortfalls)
    one, one_total = informed(first, second, second_lost, blur_m)
    other, other_total = informed(second, first, first_lost, blur_m)
    both = one.blended(other, other_total / (one_total + other_total))
    return replace(
        both, fit=np.maximum(first.fit, second.fit), rivals=np.minimum(first.rivals, second.rivals)
    )


class SeveralStations(Method):
    """Posteriors are in the first station's frame, and their fits on its scale."""

    blur_m: torch.Tensor
    radius_factors: torch.Tensor  # by tracking, and by whether several stations heard the link

    def __init__(self, config: TrainConfig, members: list[MappedPlus] | None = None) -> None:
        super().__init__()
        self.members = dict(zip(config.stations, members or (MappedPlus(config) for _ in config.stations)))
        self.maps = nn.ModuleList(self.members.values())
        self.register_buffer("blur_m", torch.ones(1))
        self.register_buffer("radius_factors", torch.ones(2, 2))

    @property
    def first(self) -> MappedPlus:
        return next(iter(self.members.values()))

    def each(self, links: Links) -> list[tuple[MappedPlus, np.ndarray, Links]]:
        """For each station that heard any: its model, which links it heard, and those."""
        own = {name: links.at([name]) for name in self.members}
        return [(self.members[name], x.heard, x[x.heard]) for name, x in own.items() if x.heard.any()]

    def posteriors(self, links: Links) -> list[tuple[np.ndarray, Posterior]]:
        found = []
        for member, rows, heard in self.each(links):
            own = member.posterior(member.unturned(heard).rays)
            shift = (member.origin - self.first.origin).float().cpu().numpy()
            scale = self.first.usual_fit[0].item() / member.low_fit
            found.append((np.flatnonzero(rows), replace(own, places=own.places + shift, fit=own.fit * scale)))
        return found

    def fuse(self, posteriors: list[tuple[np.ndarray, Posterior]], size: int) -> tuple[Posterior, np.ndarray]:
        """The posterior of each link, and how many stations heard it."""
        fused, count = posteriors[0][1][np.zeros(size, int)], np.zeros(size, int)
        low_fit = self.first.low_fit
        for rows, own in posteriors:
            new, again = np.flatnonzero(count[rows] == 0), np.flatnonzero(count[rows])
            fused.put(rows[new], own[new])
            for part in np.split(again, range(CHUNK, len(again), CHUNK)):
                fused.put(rows[part], product(fused[rows[part]], own[part], low_fit, self.blur_m.item()))
            count[rows] += 1
        return fused, count

    def conclude(self, posterior: Posterior, count: np.ndarray, tracked: bool) -> Fixes:
        position, spread = self.first.summarise(posterior)
        return Fixes(position, spread * self.radius_factors[int(tracked)].cpu().numpy()[1 * (count > 1)])

    def fix(self, links: Links, tracked: bool) -> tuple[Fixes, Posterior]:
        """For links that have a ray. Where rays are exact, one station's own fix may be the finer."""
        posterior, count = self.fuse(self.posteriors(links), len(links))
        posterior = self.first.follow(links, posterior) if tracked else posterior
        fixes = self.conclude(posterior, count, tracked)
        for member, rows, heard in self.each(links):
            if member.traced and are_exact(heard.rays).all():
                own = member.locate(heard, tracked)
                finer = own.radius90 < fixes.radius90[rows]
                rows = np.flatnonzero(rows)[finer]
                fixes.position[rows], fixes.radius90[rows] = own.position[finer], own.radius90[finer]
        return fixes, posterior

    def locate(self, links: Links, tracked: bool = False) -> Fixes:
        return self.fill_in(links, lambda heard: astuple(self.fix(heard, tracked)[0]), 1.0)

    def calibrate_radius(self, splits: Splits) -> None:
        """Also chooses how far the stations' maps may disagree."""
        self.set_frame(splits, self.first.origin.cpu().numpy())
        links = estimated_validation(self.first, splits)
        posteriors = self.posteriors(links)

        def errors() -> np.ndarray:
            position, _ = self.first.summarise(self.fuse(posteriors, len(links))[0])
            return np.linalg.norm(position - links.position, axis=1)

        choose(self.blur_m, self.first.map.grain * np.array(BLURS_M), errors)
        alone, count = self.fuse(posteriors, len(links))
        for tracked, posterior in enumerate((alone, self.first.follow(links, alone))):
            fixes = self.conclude(posterior, count, bool(tracked))
            self.radius_factors[tracked] = radius_factors(links, fixes, count > 1)
        self.radius_factors *= map_widening(splits).to(self.origin.device)


def members_of(model: Method) -> dict[str, MappedPlus]:
    """Each station's radio map, by its name if there are several."""
    if isinstance(model, SeveralStations):
        return model.members
    return {"": model} if isinstance(model, MappedPlus) else {}
