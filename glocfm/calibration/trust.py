"""How far to trust a fix, beyond what the network can tell from one sample."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from glocfm.calibration.blind import POSE
from glocfm.calibration.directions import (
    FEWEST_PLACES,
    places_of,
    strongest_arrivals,
)
from glocfm.calibration.response import Response, find_delays, find_filters
from glocfm.calibration.site import adjust
from glocfm.dataset.channels import squared_magnitude
from glocfm.dataset.scene import Scene
from glocfm.plus.band import Band
from glocfm.plus.network import GLocFMPlus, PreparedSearch

# Set on the validation rooms. The network's radius allows for some error in the survey, so only a share is added to.
OWN_SHARE, RADII_PER_SURVEY_ERROR, RADII_PER_SPREAD = 0.7, 1.5, 2.0
REVIEWED_SAMPLES = 64
NOISE_SIGMAS = 3.5


@dataclass(frozen=True)
class RadiusRule:
    """What a file as a whole does to the network's radii."""

    scale: float = 1.0
    survey_error_m: float = 0.0

    def __call__(self, radius90: np.ndarray, position: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        own = self.scale * radius90
        widened = np.maximum(own, np.hypot(OWN_SHARE * own, RADII_PER_SURVEY_ERROR * self.survey_error_m))
        farthest_m = np.linalg.norm(np.abs(position[:, None] - bounds).max(1), axis=1)
        return np.minimum(widened, np.minimum(farthest_m, np.ptp(bounds, axis=0).max()))


def spread(count: int, most: int) -> np.ndarray:
    """Up to `most` of `count` rows, evenly spaced from the first."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def review_fit(
    model: GLocFMPlus,
    prepared: PreparedSearch,
    scene: Scene,
    channels: Tensor,
    advance_m: Tensor,
    stated_m: float,
    *height: Tensor,
) -> tuple[Response | None, RadiusRule]:
    """The receivers' response. And one step of calibration shows how far the survey's errors move the fixes, and
    how well the links agree.

    `prepared` and `channels` (S, R, A, bins) have free clocks, whatever `scene` has. Freeing took off `advance_m`.
    """
    places = places_of(strongest_arrivals(prepared.search.band, channels))
    (_, receivers, antennas, _), count = channels.shape, len(np.unique(places))
    if count < FEWEST_PLACES or receivers < 2:
        return None, RadiusRule(1.0, stated_m)
    labels = channels.real.new_full((len(channels), 3), torch.nan)
    labels[:, 2] = height[0] if height else torch.nan
    filters, fit = find_filters(model, prepared, channels, count, *height)
    step = adjust(fit, scene, places, labels, labels.new_zeros(receivers, POSE + 2 * antennas))
    # Measured channels can look far worse to the network than they are. With clocks, this fit is not the fixes' own.
    spread_m = np.median(step.spread_m.cpu().numpy() / np.bincount(places)[places] ** 0.5)
    comparable = receivers > 2 and not height and not scene.radio.synchronised
    scale = min(1.0, RADII_PER_SPREAD * spread_m / float(fit.radius90.median())) if comparable else 1.0
    rule = RadiusRule(scale, float(np.hypot(stated_m, float(step.moved_m.median()))))
    delay_m = find_delays(fit.clock_m + advance_m, count, rule.survey_error_m, bool(filters.any()))
    delay_m = delay_m * scene.radio.synchronised
    return Response(fit.band, filters, delay_m) if filters.any() or delay_m.any() else None, rule


def only_noise(band: Band, channels: Tensor) -> Tensor:
    """(S,): no arrival stands out from the other delays by more than chance would have it."""
    gathered = squared_magnitude(strongest_arrivals(band, channels)).sum(-1)
    contrast = gathered / (squared_magnitude(channels).sum((-1, -2)) + 1e-30)
    antennas = channels[..., 0].count_nonzero(-1).clamp(min=1)
    return contrast.mean(1) < 1 + NOISE_SIGMAS * antennas.rsqrt().mean(1)
