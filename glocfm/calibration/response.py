"""Each receiver's filter and fixed delay, from many samples at once. One sample shows them only roughly."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from common.geometry import SPEED_OF_LIGHT
from glocfm.calibration.channel_fit import ChannelFit, fit_channels
from glocfm.plus.band import Band
from glocfm.plus.equaliser import TERMS, WITHOUT_DELAY, equalised
from glocfm.plus.network import GLocFMPlus, PreparedSearch

MOST_ROUNDS = 3
# Less than this is left alone: a term of a filter in nepers or radians, and a delay.
SLIGHT_FILTER, SLIGHT_DELAY_M, STANDARD_ERRORS = 0.04, 0.15, 4.0
ERROR_PER_DEVIATION = 1.86  # a median's standard error, in median absolute deviations over √n
DELAY_PER_SURVEY_ERROR = 3.0
STEADY_M = 2.0  # a clock that wanders further from sample to sample is not synchronised


@dataclass(frozen=True)
class Response:
    band: Band
    filters: Tensor  # (R, TERMS)
    delay_m: Tensor  # (R,)

    def at(self, offsets_hz: np.ndarray) -> np.ndarray:
        """(R, K): what each receiver multiplies its channel by."""
        terms = torch.view_as_complex(self.filters.unflatten(1, (-1, 2))).cpu().numpy()
        turns = np.outer(self.delay_m.cpu().numpy(), offsets_hz / SPEED_OF_LIGHT)
        return np.exp(terms @ self.band.legendre(offsets_hz)[1:] - 2j * np.pi * turns).astype(np.complex64)


def typical(values: Tensor, places: int, slight: float) -> tuple[Tensor, Tensor, Tensor]:
    """Over the samples: the median, the median deviation from it, and whether it is clearly more than slight."""
    median = values.median(0).values
    deviation = (values - median).abs().median(0).values
    chance = STANDARD_ERRORS * ERROR_PER_DEVIATION * deviation / places**0.5
    return median, deviation, median.abs() > chance.clamp(min=slight)


def find_filters(
    model: GLocFMPlus, prepared: PreparedSearch, channels: Tensor, places: int, *height: Tensor
) -> tuple[Tensor, ChannelFit]:
    """The filters (R, TERMS) in channels (S, R, A, bins), or zeros if they are slight, and the fit without them."""
    band, fit = prepared.search.band, fit_channels(model, prepared, channels, *height)
    filters = fit.filters.new_zeros(channels.shape[1], TERMS)
    for _ in range(MOST_ROUNDS):
        missing, _, clear = typical(fit.filters * filters.new_tensor(WITHOUT_DELAY), places, SLIGHT_FILTER)
        if not clear.any():
            break
        filters = filters + missing
        fit = fit_channels(model, prepared, equalised(band, channels, filters[None]), *height)
    return filters, fit


def find_delays(clock_m: Tensor, places: int, survey_error_m: float, filtered: bool) -> Tensor:
    """(R,), from each link's clock error (S, R). Zeros if a rough survey could explain them, unless a filter
    is taken out, which moves the arrivals."""
    slight_m = max(SLIGHT_DELAY_M, DELAY_PER_SURVEY_ERROR * survey_error_m)
    delay_m, deviation_m, clear = typical(clock_m, places, slight_m)
    return delay_m * (deviation_m < STEADY_M) * (clear.any() | filtered)
