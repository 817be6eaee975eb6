"""The radio map's links, and the examples and the loss of its scorer."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from common.errors import blaming
from common.metrics import error_summary
from geonr_psw.dataset.impairments import ESTIMATED
from geonr_psw.dataset.links import Links, are_exact, strongest_first, turn_departures
from geonr_psw.dataset.splits import Splits, draw_links
from geonr_psw.dataset.station import Station
from geonr_psw.plus.alignment import restore
from geonr_psw.plus.diagnosis import unexplained
from geonr_psw.plus.mapped import MappedPlus
from geonr_psw.plus.matching import match
from geonr_psw.plus.model import GeoNRPSWPlus
from geonr_psw.plus.neighbours import SPARE_RAYS
from geonr_psw.plus.radio_map import RadioMap
from geonr_psw.plus.survey import survey

FOLDS, BATCH, RIVALS, RIVAL_POOL = 3, 32, 24, 80
RIVAL_ERROR_M, TARGET_M = 2.0, 0.5
PRIOR_WEIGHT = 0.5
MOST_VALIDATION_LINKS, DRAWS = 1500, 2
GUESSING_ROUNDS, MOST_GUESSED = 3, 20_000
SUREST_SHARE = 0.9  # of the unlabelled links, whose fixes join the map

Folds = list[tuple[Links, RadioMap]]


def as_surveyed(splits: Splits) -> Splits:
    """With departures in the site's frame, and without any large offsets of the labelled links."""
    links, station = splits.links, splits.station
    links = replace(links, rays=turn_departures(links.rays, station.rotation).copy())
    rows = splits.is_labelled & links.heard & (links.split != "test")
    with blaming(splits.path):
        links.rays[rows] = restore(links[rows], Station(station.position)).rays
    surveyed = splits.of(links)
    surveyed.station = Station(station.position)
    if splits.options.impairment != "none":  # the network sees rays once a search has found their offsets
        surveyed.noise = ESTIMATED
    return surveyed


def map_of(links: Links, splits: Splits) -> RadioMap:
    return RadioMap(
        **survey(links.rays, links.position - splits.transmitter, splits.options.rays, links.from_map)
    )


def with_map(network: GeoNRPSWPlus, splits: Splits, given: Splits) -> MappedPlus:
    """The trained network, with a map of the labelled training links and an untrained scorer.

    `splits` is `as_surveyed(given)`.
    """
    links, config = splits.training, network.config
    torch.manual_seed(config.seed)
    model = MappedPlus(config).to(network.origin.device).eval()
    model.load_state_dict(network.state_dict(), strict=False)
    model.set_map(map_of(links, splits))
    model.always_free[:] = float(any(given.free_offsets))
    model.traced[:] = float(
        config.impairment == "none" and not links.from_map.any() and are_exact(links.rays).all()
    )
    return model


def add_guessed_links(model: MappedPlus, splits: Splits, unlabelled: Links) -> None:
    """Map the unlabelled links too, at their fixes. They show where the lanes are, and what traffic hides."""
    labelled = splits.training.with_rays(lambda rays: rays[:, : model.config.rays + SPARE_RAYS])
    unlabelled = unlabelled[np.sort(np.random.default_rng(0).permutation(len(unlabelled))[:MOST_GUESSED])]
    for _ in range(GUESSING_ROUNDS):
        fixes, posterior = model.fix(unlabelled, tracked=True)
        spread = posterior.spread(posterior.median())
        sure = (spread <= np.quantile(spread, SUREST_SHARE)) & ~unexplained(model, posterior.fit)
        if sure.sum() < BATCH:
            return
        guessed = restore(replace(model.unturned(unlabelled), position=fixes.position)[sure], splits.station)
        guessed = guessed.with_rays(lambda rays: strongest_first(rays, labelled.rays.shape[1]))
        model.set_map(map_of(labelled.followed_by(guessed), splits))
        # A map's own links are spread evenly, so validating on them finds no use in a prior.
        model.mixing[0].clamp_(min=PRIOR_WEIGHT)


def as_estimated(model: MappedPlus, splits: Splits, links: Links, rng: np.random.Generator) -> Links:
    """Those that are heard, with a receiver's errors: their own, or else added ones."""
    links = splits.observe(links, rng, ESTIMATED if model.traced else None)
    return links[links.heard]


def held_out_maps(splits: Splits) -> Folds:
    """Shares of the training links, by whole drives if there are enough, each with a map of the others."""
    links = splits.training
    tracks, track = np.unique(links.track, return_inverse=True)
    fold = np.where((links.track != "") & (len(tracks) >= 2 * FOLDS), track, np.arange(len(links))) % FOLDS
    return [(links[fold == n], map_of(links[fold != n], splits)) for n in np.unique(fold)]


def scorer_loss(
    model: MappedPlus, splits: Splits, folds: Folds
) -> Callable[[np.random.Generator], torch.Tensor]:
    """The cross-entropy of picking a link's place among rivals, on a map that was made without it."""

    def loss(rng: np.random.Generator) -> torch.Tensor:
        held_out, radio_map = folds[rng.integers(len(folds))]
        links = as_estimated(model, splits, draw_links(held_out, BATCH, rng), rng)
        measured, truth = torch.from_numpy(links.rays), links.position - splits.transmitter
        error_m, target_m = radio_map.grain * RIVAL_ERROR_M, radio_map.grain * TARGET_M
        guess = truth + rng.normal(0, error_m / 2, truth.shape)
        pool = radio_map.near(guess, np.tile(np.eye(3) / error_m**2, (len(truth), 1, 1)), RIVAL_POOL)
        distance = np.linalg.norm(pool[0] - truth[:, None], axis=-1)
        nearest = distance == distance.min(1, keepdims=True)
        drawn = (rng.random(distance.shape) - nearest).argsort(1)[:, :RIVALS]
        places, log_prior, nodes = (table[np.arange(len(truth))[:, None], drawn] for table in pool)

        known = radio_map.known_at(places, nodes)
        found = match(measured, known)
        error = torch.from_numpy(places - truth[:, None]).float() + found.shift
        logits = model.scorer(measured, known, found) + PRIOR_WEIGHT * torch.from_numpy(log_prior).float()
        return torch.nn.functional.cross_entropy(
            logits, (-error.square().sum(-1) / (2 * target_m**2)).softmax(1)
        )

    return loss


def estimated_validation(model: MappedPlus, splits: Splits) -> Links:
    """The labelled validation links, several times over where their errors are drawn, each time as new tracks."""
    links = splits.split("val")[splits.labelled("val")][:MOST_VALIDATION_LINKS]
    draws = DRAWS if model.traced or model.config.impairment != "none" else 1
    copies = links[np.tile(np.arange(len(links)), draws)]
    suffix = np.repeat(np.arange(draws), len(links)).astype(str)
    track = np.where(copies.track == "", "", np.char.add(copies.track.astype(str), suffix))
    return as_estimated(model, splits, replace(copies, track=track), np.random.default_rng(0))


def scorer_validator(model: MappedPlus, splits: Splits) -> Callable[[], dict[str, float]]:
    links = estimated_validation(model, splits)[: len(splits.validation)]

    def validate() -> dict[str, float]:
        position, _ = model.summarise(model.look(links.rays, model.starts_from_search))
        return error_summary(np.linalg.norm(position - links.position, axis=1))

    return validate
