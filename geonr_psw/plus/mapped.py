"""GeoNR-PSW+ with its radio map: the network guesses, and the map weighs the places round the guess.

    log w(place) = mixing · (log prior, the guess's log density, evidence, learned score, ...)

A link that the guess leaves poorly explained is searched for over the whole site, at any clock and heading.
Shapes are for N links of R rays, and C places a link.
"""

from dataclasses import astuple, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.special import expit, softmax
from tqdm import tqdm

from geonr_psw.config import TrainConfig
from geonr_psw.dataset.impairments import ESTIMATED
from geonr_psw.dataset.links import (
    AOD_AZIMUTH,
    POWER,
    Links,
    are_exact,
    first_arrivals,
    have_relative_delays,
    turn_departures,
    without_offsets,
    wrap,
)
from geonr_psw.dataset.splits import Splits
from geonr_psw.dataset.station import BEARING_RAD
from geonr_psw.method import Fixes
from geonr_psw.plus.matching import match
from geonr_psw.plus.model import VEHICLE, GeoNRPSWPlus, spread_of
from geonr_psw.plus.posterior import LEVEL, Posterior
from geonr_psw.plus.radio_map import CHUNK, NEAR_M, Found, RadioMap
from geonr_psw.plus.scorer import Scorer

PLACES, FEW_PLACES, TIGHT_GUESS_M = 56, 20, 1.2  # a tight guess needs few
GUESS_FLOOR_M = 0.5  # added to the guess's deviation, since places are about twice that apart
NODE_ERROR_M = 3.0
FAR_OFF = 3  # deviations of a clock or a heading, beyond what the network has seen
SAMPLE, FEWEST_FOR_A_TREND, FREE_SHARE, FREE_GAIN = 32, 4, 0.3, 6.0
SEARCH_TEMPERATURE = 2.0  # in evidence
SEARCH_FIT = 0.7  # of a low usual fit; a search that finds less has found a chance likeness
LEAST_DOUBT_M = 10.0  # added to the spread once the fit is below the usual
DOUBT_SCALES = 4.0  # of the site, added as the fit falls to nothing
DISPUTE_RADII = 2  # beyond which the map disputes the fix of an exact link
CONFIRMED_M = 0.01  # a radius that only an exact direct ray gives, which the map may widen but not overrule
FIT_LEVELS = (0.1, 0.5)  # the quantiles of the validation links' fit that `usual_fit` holds
TIED, FREE, EXACT = range(3)  # kinds of link: with a receiver's small offsets, with any, and with no errors
SETTINGS = {
    "mixing": [0.4, 0.8, 0.15, 0.6, 0.0, 0.0],
    "place_error_m": [0.3],
    "usual_fit": [0.0, 0.0],
    "radius_factors": np.ones((3, 2, 2)),  # by kind, by tracking, and by whether the first ray looks direct
    "search_cost": [6.0],  # in evidence, of a second look against the first
    "swerve_m_s2": [1.0],
    "station_rotation": np.eye(3),
    "always_free": [0.0],  # whether the training links' clocks or headings were far off
    "traced": [0.0],  # whether the network knows only exact rays
    "overrules": [0.0],  # whether the map replaces the exact fixes that it disputes, or widens their radii
}


class MappedPlus(GeoNRPSWPlus):
    packed_map: torch.Tensor
    mixing: torch.Tensor
    place_error_m: torch.Tensor
    usual_fit: torch.Tensor
    radius_factors: torch.Tensor
    search_cost: torch.Tensor
    swerve_m_s2: torch.Tensor
    station_rotation: torch.Tensor
    always_free: torch.Tensor
    traced: torch.Tensor
    overrules: torch.Tensor

    def __init__(self, config: TrainConfig) -> None:
        super().__init__(config)
        self.scorer = Scorer()
        self.register_buffer("packed_map", torch.zeros(0, dtype=torch.uint8))
        for name, value in SETTINGS.items():
            self.register_buffer(name, torch.tensor(value).float())

    def migrate(self, state: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """The first radio maps had one radius factor alone and one tracked, and fewer settings."""
        if "map_radius_factors" not in state:
            return state
        state = {name: getattr(self, name).clone() for name in SETTINGS} | state
        state["radius_factors"][[TIED, FREE]] = state.pop("map_radius_factors")[:, None]
        return state

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *arguments: Any) -> None:
        self.packed_map.resize_(state.get(f"{prefix}packed_map", self.packed_map).shape)  # the site decides
        super()._load_from_state_dict(state, prefix, *arguments)

    @cached_property
    def map(self) -> RadioMap:
        return RadioMap.unpack(self.packed_map)

    @property
    def low_fit(self) -> float:
        """The fit that nine in ten validation links exceed, kept positive so that it can divide."""
        return max(self.usual_fit[0].item(), 1e-3)

    @property
    def starts_from_search(self) -> bool:
        """Whether the network alone cannot guess the position of a link with a receiver's errors."""
        return bool(self.traced or self.always_free)

    def set_map(self, radio_map: RadioMap) -> None:
        self.packed_map = radio_map.pack().to(self.origin.device)
        vars(self).pop("map", None)

    def calibrate_radius(self, splits: Splits) -> None:
        """`calibrate_map` has done so."""

    def unturned(self, links: Links) -> Links:
        return replace(links, rays=turn_departures(links.rays, self.station_rotation.cpu().numpy()))

    def guess(self, rays: np.ndarray, found: Found | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rays, a mean (N, 3) and a covariance. A search also takes the clock and heading out of the rays."""
        if found:
            rays = without_offsets(rays, found.clock, found.heading)
        mean, covariance = self.network_gaussians(rays)
        mean -= self.origin.cpu().numpy()
        if found:
            lost = (np.linalg.norm(mean - found.position, axis=1) > self.map.grain * NEAR_M) | bool(
                self.traced
            )
            mean[lost], covariance[lost] = (
                found.position[lost],
                (self.map.grain * NODE_ERROR_M) ** 2 * np.eye(3),
            )
        return rays, mean, covariance

    @torch.no_grad()
    def weigh(
        self, rays: np.ndarray, mean: np.ndarray, covariance: np.ndarray, *, count: int = PLACES
    ) -> tuple[np.ndarray, ...]:
        """Places (N, C, 3), their variances, their evidence, and the terms (N, C, 6) of their log weights.

        The last place is the guess itself, in case nobody has been there.
        """
        precision = np.linalg.inv(covariance + (self.map.grain * GUESS_FLOOR_M) ** 2 * np.diag(LEVEL))
        extra = mean[:, None], np.zeros((len(mean), 1)), self.map.nearest_nodes(mean[:, None])
        places, log_prior, nodes = map(np.hstack, zip(self.map.near(mean, precision, count - 1), extra))
        known, measured = self.map.known_at(places, nodes), torch.from_numpy(rays)
        found = match(measured, known)
        evidence, score = found.evidence().numpy(), self.scorer(measured, known, found).numpy()

        away = places + found.shift.numpy() - mean[:, None]
        log_density = -np.log1p((away @ precision * away).sum(-1) / 4)
        is_guess = np.broadcast_to(np.arange(places.shape[1]) == places.shape[1] - 1, score.shape)
        spread = spread_of(covariance)[:, None]
        terms = np.stack([log_prior, log_density, evidence, score, is_guess, is_guess * np.log(spread)], -1)
        # A place is known only so well, and within that the guess has its say.
        own = self.place_error_m.item() ** 2 * np.diag(LEVEL)
        kept = np.linalg.solve(covariance + own, covariance)
        variance = np.where(is_guess, spread**2, spread_of(own @ kept)[:, None] ** 2) / LEVEL.sum()
        return mean[:, None] + away @ kept, variance, evidence, terms

    def look(self, rays: np.ndarray, search: bool) -> Posterior:
        """The posterior round one guess a link."""
        found = self.map.search(rays) if search else None
        guesses, mixing = self.guess(rays, found), self.mixing.cpu().numpy()
        places, (weight, variance) = (
            np.zeros((len(rays), PLACES, 3), "f"),
            np.zeros((2, len(rays), PLACES), "f"),
        )
        fit, tight = np.zeros(len(rays)), spread_of(guesses[2]) < self.map.grain * TIGHT_GUESS_M
        chunks = [
            (rows[start : start + CHUNK * PLACES // count], count)
            for rows, count in ((np.flatnonzero(tight), FEW_PLACES), (np.flatnonzero(~tight), PLACES))
            for start in range(0, len(rows), CHUNK * PLACES // count)
        ]
        for rows, count in tqdm(chunks, "weighing places", leave=False, unit="batch", delay=5):
            weighed, variances, evidence, terms = self.weigh(*(each[rows] for each in guesses), count=count)
            weights, used = softmax(terms @ mixing, axis=1), np.minimum(np.arange(PLACES), terms.shape[1] - 1)
            places[rows], variance[rows], weight[rows, : terms.shape[1]] = (
                weighed[:, used],
                variances[:, used],
                weights,
            )
            fit[rows] = (weights * evidence).sum(1) / count_rays(rays[rows])
        return Posterior(
            places, weight, variance, fit, found.rivals if found else 0 * fit, search, self.map.grain
        )

    def has_free_offsets(self, rays: np.ndarray) -> bool:
        """Whether many of these links have a clock or a heading that is far off."""
        if self.always_free or have_relative_delays(rays):
            return True
        rays = sample(rays)
        found = self.map.search(rays)
        off = np.maximum(np.abs(found.clock) / ESTIMATED.clock, np.abs(found.heading) / ESTIMATED.heading)
        if (
            len(rays) < FEWEST_FOR_A_TREND
            or found.evidence @ (off > FAR_OFF) <= FREE_SHARE * found.evidence.sum()
        ):
            return False
        # A sparse survey fits its links unevenly, and there a search gains more by chance.
        low, median = self.usual_fit.tolist()
        gain = (self.look(rays, search=True).fit - self.look(rays, search=False).fit) * count_rays(rays)
        return gain.mean() * median > FREE_GAIN * (median - low)

    def posterior(self, rays: np.ndarray) -> Posterior:
        if self.has_free_offsets(rays):
            return self.look(rays, search=True)
        first = self.look(rays, search=False)
        unheeded = bool(self.traced) & ~are_exact(rays)
        again = unheeded | (first.fit < self.usual_fit[0].item())
        if again.any():
            second = self.look(rays[again], search=True)
            count = count_rays(rays[again])
            second.fit[:] -= self.search_cost.item() / count * ~unheeded[again]
            gain = (second.fit - first.fit[again]) * count
            share = expit(gain / SEARCH_TEMPERATURE) * (second.fit > SEARCH_FIT * self.usual_fit[0].item())
            first.put(again, first[again].blended(second, np.where(unheeded[again], 1, share)))
        return first

    def follow(self, links: Links, posterior: Posterior) -> Posterior:
        ahead, _, up = VEHICLE.acceleration_m_s2
        motion = replace(VEHICLE, acceleration_m_s2=(ahead, self.swerve_m_s2.item(), up))
        return posterior.tracked(links.drives(), links.time_s, motion)

    def summarise(self, posterior: Posterior) -> tuple[np.ndarray, np.ndarray]:
        """Positions (N, 3) on the site, and spreads that widen as the fit falls below the usual."""
        position = posterior.median()
        shortfall = posterior.shortfall(self.low_fit)
        doubt = (
            self.map.grain * LEAST_DOUBT_M * (shortfall > 0) + DOUBT_SCALES * self.scale.item() * shortfall**2
        )
        return position + self.origin.cpu().numpy(), posterior.spread(position) + doubt

    def looks_direct(self, links: Links, position: np.ndarray) -> np.ndarray:
        """(N,): whether the first ray left towards the fix."""
        east, north, _ = (position - self.origin.cpu().numpy()).T
        return (
            np.abs(wrap(first_arrivals(links.rays)[:, AOD_AZIMUTH] - np.arctan2(north, east))) < BEARING_RAD
        )

    def conclude(self, links: Links, posterior: Posterior, tracked: bool) -> Fixes:
        """On exact rays the network and the consensus are far finer than the map."""
        position, spread = self.summarise(posterior)
        factors = self.radius_factors[:, int(tracked)].cpu().numpy()
        radius = spread * factors[FREE if posterior.free else TIED, 1 * self.looks_direct(links, position)]
        exact = np.flatnonzero(are_exact(links.rays) & bool(self.traced and not posterior.free))
        if len(exact):
            fine = super().locate(links[exact], tracked)
            fine_radius = fine.radius90 * factors[EXACT, 1 * self.looks_direct(links[exact], fine.position)]
            apart = np.linalg.norm(fine.position - position[exact], axis=1)
            disputed = apart > DISPUTE_RADII * radius[exact]
            fits_well = posterior.fit[exact] >= self.usual_fit[0].item()
            kept = ~(bool(self.overrules) & disputed & fits_well & (fine.radius90 >= CONFIRMED_M))
            position[exact[kept]] = fine.position[kept]
            radius[exact[kept]] = np.where(disputed, apart + radius[exact], fine_radius)[kept]
        return Fixes(position, radius)

    def fix(self, links: Links, tracked: bool) -> tuple[Fixes, Posterior]:
        """For links that have a ray."""
        links = self.unturned(links)
        posterior = self.posterior(links.rays)
        posterior = self.follow(links, posterior) if tracked else posterior
        return self.conclude(links, posterior, tracked), posterior

    def locate(self, links: Links, tracked: bool = False) -> Fixes:
        return self.fill_in(links, lambda heard: astuple(self.fix(heard, tracked)[0]), 1.0)


def count_rays(rays: np.ndarray) -> np.ndarray:
    return np.isfinite(rays[..., POWER]).sum(1)


def sample(rays: np.ndarray, size: int = SAMPLE) -> np.ndarray:
    return rays[np.random.default_rng(0).permutation(len(rays))[:size]]
