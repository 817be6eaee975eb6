"""The radio map's settings and radii, which validation links choose."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import softmax

from common.metrics import radius_factor
from geonr_psw.dataset.links import Links
from geonr_psw.dataset.splits import Splits, draw_links
from geonr_psw.method import Fixes, choose
from geonr_psw.plus.map_training import Folds, as_estimated, estimated_validation
from geonr_psw.plus.mapped import EXACT, FIT_LEVELS, FREE, TIED, MappedPlus, count_rays
from geonr_psw.plus.matching import match
from geonr_psw.plus.posterior import Posterior
from geonr_psw.plus.radio_map import CHUNK

FEWEST_FITS = 600
MIXING_RIDGE = 5.0  # in links' worth of error, so that a few links leave the mixing near its default
CLEAR_GAIN = 0.75  # of the mean error on exact rays, which a few links decide
PLACE_ERRORS_M, SWERVES_M_S2 = (0.2, 0.5, 1.5), (0.3, 1.0, 3.0)
SEARCH_COSTS, SEARCH_HARM = (6.0, 9.0, 14.0, 20.0), 1.02
MAP_WIDENING, LABELS_THAT_HALVE = (1.45, 2.0), 150  # as on the streets' validation links
FEWEST_OF_A_KIND, RESAMPLES, CONFIDENCE = 50, 100, 0.8


def fit_mixing(model: MappedPlus, rays: np.ndarray, truth: np.ndarray, search: bool) -> None:
    """Minimise the energy score, E|x − truth| − ½ E|x − x′|, which is least for the true posterior."""
    guesses = model.guess(rays, model.map.search(rays) if search else None)
    parts = (
        model.weigh(*(each[start : start + CHUNK] for each in guesses))
        for start in range(0, len(rays), CHUNK)
    )
    places, _, _, terms = map(np.concatenate, zip(*parts))
    error, apart = np.linalg.norm(places - truth[:, None], axis=-1), np.stack([cdist(p, p) for p in places])
    default = model.mixing.cpu().numpy().astype(float)
    ridge = MIXING_RIDGE * (softmax(terms @ default, axis=1) * error).sum(1).mean()

    def score(mixing: np.ndarray) -> tuple[float, np.ndarray]:
        weight, change = softmax(terms @ mixing, axis=1), mixing - default
        between = (apart @ weight[..., None])[..., 0]
        slope = weight * (error - between - (weight * (error - between)).sum(1, keepdims=True))
        value = (weight * (error - between / 2)).sum() + ridge * change @ change
        return value, np.tensordot(slope, terms) + 2 * ridge * change

    model.mixing[:] = torch.from_numpy(minimize(score, default, jac=True, method="L-BFGS-B", tol=1e-6).x)


def held_out_fits(model: MappedPlus, splits: Splits, folds: Folds, count: int) -> Iterator[np.ndarray]:
    """How well about `count` training links fit maps that were made without them, at their true positions."""
    rng = np.random.default_rng(0)
    for held_out, radio_map in folds if count > 0 else []:
        links = as_estimated(model, splits, draw_links(held_out, CHUNK + count // len(folds), rng), rng)
        truth = (links.position - splits.transmitter)[:, None]
        known = radio_map.known_at(truth, radio_map.nearest_nodes(truth))
        yield match(torch.from_numpy(links.rays), known).evidence()[:, 0].numpy() / count_rays(links.rays)


def radius_factors(links: Links, fixes: Fixes, kind: np.ndarray) -> torch.Tensor:
    """(2,): what widens the radii to nine in ten, for each kind (N,) of link that has enough of them.

    A drive's errors go together, so a few drives may be lucky. The factor suffices for most resamplings of them.
    """
    ratios, rng = (
        np.linalg.norm(fixes.position - links.position, axis=1) / fixes.radius90,
        np.random.default_rng(0),
    )

    def factor(rows: np.ndarray) -> float:
        drives = [drive.to_numpy() for _, drive in pd.Series(ratios[rows]).groupby(links[rows].groups())]
        draws = rng.integers(len(drives), size=(RESAMPLES, len(drives)))
        return np.quantile(
            [radius_factor(np.concatenate([drives[n] for n in draw])) for draw in draws], CONFIDENCE
        )

    kinds = (kind == flag for flag in (False, True))
    return torch.tensor([factor(rows | (rows.sum() < FEWEST_OF_A_KIND)) for rows in kinds])


def map_widening(splits: Splits) -> torch.Tensor:
    """(2, 1), alone and tracked. A map's errors last, and drawn ones don't, so its links give too small a radius."""
    if not splits.validation.from_map.any():
        return torch.ones(2, 1)
    uncorrected = 1 / (1 + (~splits.training.from_map).sum() / LABELS_THAT_HALVE)
    return 1 + uncorrected * (torch.tensor(MAP_WIDENING)[:, None] - 1)


def calibrate_radii(model: MappedPlus, links: Links, alone: Posterior, kind: int) -> None:
    model.radius_factors[kind] = 1
    for tracked, posterior in enumerate((alone, model.follow(links, alone))):
        fixes = model.conclude(links, posterior, bool(tracked))
        model.radius_factors[kind, tracked] = radius_factors(
            links, fixes, model.looks_direct(links, fixes.position)
        )


def calibrate_map(model: MappedPlus, splits: Splits, folds: Folds) -> None:
    links, search = estimated_validation(model, splits), model.starts_from_search

    def errors(posterior: Posterior) -> np.ndarray:
        return np.linalg.norm(model.summarise(posterior)[0] - links.position, axis=1)

    fit_mixing(model, links.rays, links.position - splits.transmitter, search)
    choose(
        model.place_error_m,
        model.map.grain * np.array(PLACE_ERRORS_M),
        lambda: errors(model.look(links.rays, search)),
    )
    # A few validation drives may all have been lucky, and then a sparse survey would refuse good files.
    first_look = model.look(links.rays, search)
    fits = (
        first_look.fit,
        *held_out_fits(model, splits, folds, FEWEST_FITS - len(splits.validation)),
    )
    model.usual_fit[:] = torch.from_numpy(np.quantile(np.concatenate(fits), FIT_LEVELS))
    # Where chance likenesses are common, a second look must gain more to be believed.
    bearable = SEARCH_HARM * errors(first_look).mean()
    for cost in SEARCH_COSTS:
        model.search_cost[:] = cost
        alone = replace(model.posterior(links.rays), free=False)
        if errors(alone).mean() <= bearable:
            break
    choose(model.swerve_m_s2, SWERVES_M_S2, lambda: errors(model.follow(links, alone)))
    calibrate_radii(model, links, alone, TIED)
    calibrate_radii(model, links, first_look if search else model.look(links.rays, search=True), FREE)
    model.radius_factors *= map_widening(splits).to(model.origin.device)
    if model.traced and not model.always_free:
        decide_overruling(model, splits)
        calibrate_radii(model, splits.validation, model.posterior(splits.validation.rays), EXACT)


def decide_overruling(model: MappedPlus, splits: Splits) -> None:
    model.overrules[:] = 1
    overruled = np.linalg.norm(model.locate(splits.validation).position - splits.validation.position, axis=1)
    model.overrules[:] = float(overruled.mean() < CLEAR_GAIN * model.validation_errors(splits)[0].mean())
