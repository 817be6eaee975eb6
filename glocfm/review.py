"""A locator's second thoughts: about a file as a whole, and about single samples that it could not explain."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from common.errors import InputError
from glocfm.calibration import readings
from glocfm.calibration.directions import FEWEST_PLACES, free_channels
from glocfm.calibration.trust import REVIEWED_SAMPLES, RadiusRule, only_noise, review_fit, spread
from glocfm.dataset.channels import clock_advance_m
from glocfm.plus import limits
from glocfm.plus.band import band_of
from glocfm.readers.scans import WALL_TOLERANCE_M

if TYPE_CHECKING:
    from glocfm.locator import Links, Locator

SCREENED_SAMPLES = 24
MOST_PROBED_VALUES = 2**26
# The search is tried again beyond the walls. The network has seen no transmitter out there, and doubts one, so that
# fix wins even with a somewhat larger radius.
AROUND_M, COSINE_MARGIN, OUTSIDE_HANDICAP = 3.0, 0.03, 1.5
# One array cannot tell its front from its back, so there the fix outside must be far surer.
LONE_HANDICAP = 0.5
SURE_M = 0.15  # a fix with a smaller radius is not of noise, and is questioned only if the search prefers the outside
NOISE_NOTE, OUTSIDE_NOTE = "the channels hold only noise", "the signal seems to come from outside the room"


@dataclass(frozen=True)
class Review:
    rule: RadiusRule
    response: np.ndarray | None = None  # (receivers, subcarriers), to be divided out


def probe(
    locator: Locator, csi: Any, most: int, wanted: Sequence[int] = ()
) -> tuple[np.ndarray, Links | None]:
    """Samples from all over a file, and some `wanted` ones: the largest group that is alike."""
    most = min(most, max(1, MOST_PROBED_VALUES // int(np.prod(csi.shape[1:]))))
    samples = np.union1d(spread(len(csi), most), np.array(wanted, int)[spread(len(wanted), most)])
    for rows, links in sorted(locator.alike_samples(csi[samples]), key=lambda group: -len(group[0])):
        with suppress(InputError):
            limits.check_supported(locator.scene_of(links), "")
            return samples[rows], links
    return samples[:0], None


def heard(links: Links) -> tuple[np.ndarray, Tensor]:
    """The rows that hold more than noise, and their channels with free clocks."""
    channels = free_channels(links.radio, links.csi)
    rows = np.flatnonzero(~only_noise(band_of(links.radio, channels.device), channels).cpu().numpy())
    return rows, channels[rows]


def check_conventions(locator: Locator, links: Links) -> None:
    few = links.with_free_clocks(spread(len(links.csi), SCREENED_SAMPLES))
    prepared, angles = locator.prepared(few, model=locator.judge), locator.survey.angles[list(few.receivers)]
    readings.check_readings(locator.judge, prepared, locator.scene_of(few), few.csi, angles, few.receivers)


@torch.no_grad()
def review_file(locator: Locator, csi: Any) -> Review:
    """Refuse a file that doesn't fit its description. Otherwise, what its fit says about its receivers."""
    stated = Review(RadiusRule(survey_error_m=locator.survey.survey_error_m or 0.0))
    # A few samples say little, and a stream of them need not pay again once its first ones have passed.
    few = len(csi) < FEWEST_PLACES
    wanted = locator.check and not (few and locator.passed_samples >= SCREENED_SAMPLES)
    links = probe(locator, csi, REVIEWED_SAMPLES)[1] if wanted else None
    if links is None:
        return stated
    check_conventions(locator, links)
    if few:
        locator.passed_samples += len(links.csi)
        return stated
    scene, (rows, channels) = locator.scene_of(links), heard(links)
    if len(rows) and (cause := readings.disagreement(scene, channels)):
        raise InputError(cause)
    if not (len(rows) and locator.varied):
        return stated
    prepared, height = locator.prepared(links.with_free_clocks()), locator.known_height(len(rows))
    advance_m = clock_advance_m(links.radio, links.csi)[rows]
    found, rule = review_fit(
        locator.model, prepared, scene, channels, advance_m, stated.rule.survey_error_m, *height
    )
    if found is None:
        return Review(rule)
    response = np.ones((csi.shape[1], csi.shape[3]), np.complex64)
    response[list(links.receivers)] = found.at(locator.survey.radio(csi.shape[3]).offsets_hz)
    return Review(rule, response)


def unexplained(locator: Locator, links: Links, position: np.ndarray, radius90: np.ndarray) -> np.ndarray:
    """For each sample, why no position in the room explains it, or nothing."""
    notes = np.where(np.isnan(position).any(1), "the fit failed", "").astype(object)
    if not (locator.varied and locator.check):
        return notes
    doubtful = radius90 > SURE_M
    if len(rows := np.flatnonzero(lead_outside(locator, links) > COSINE_MARGIN * np.where(doubtful, -1, 1))):
        wider = locator.fix(replace(links, csi=links.csi[rows]), AROUND_M)
        assert wider.radius90 is not None
        beyond_m = locator.prepared(links).search.beyond_walls_m(wider.position).cpu().numpy()
        handicap = OUTSIDE_HANDICAP if len(links.receivers) > 1 else LONE_HANDICAP
        surer = wider.radius90.cpu().numpy() < handicap * radius90[rows]
        notes[rows[surer & (beyond_m > WALL_TOLERANCE_M)]] = OUTSIDE_NOTE
    if len(rows := np.flatnonzero(doubtful)):
        notes[np.delete(rows, heard(replace(links, csi=links.csi[rows]))[0])] = NOISE_NOTE
    return notes


def lead_outside(locator: Locator, links: Links) -> np.ndarray:
    """(S,): the search's best cosine beyond the walls, less its best within them. That is cheaper than a fix."""
    room, around = (locator.prepared(links, *margin).search for margin in ((), (AROUND_M,)))
    cosines = around.cosines(locator.channels_of(links))
    beyond = room.beyond_walls_m(around.candidates) > WALL_TOLERANCE_M
    return (cosines.where(beyond, -1).amax(1) - cosines.where(~beyond, -1).amax(1)).cpu().numpy()
