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


def find_response(
    model: GLocFMPlus,
    prepared: PreparedSearch,
    channels: Tensor,
    places: int,
    advance_m: Tensor | None,
    *height: Tensor,
) -> tuple[Response | None, ChannelFit]:
    """The response, unless the receivers are as good as ideal, and the fit without it.

    `channels` (S, R, A, bins) have free clocks. For synchronised ones, `advance_m` (S, R) is what freeing took off.
    """
    band, fit = prepared.search.band, fit_channels(model, prepared, channels, *height)
    filters = fit.filters.new_zeros(channels.shape[1], TERMS)
    for _ in range(MOST_ROUNDS):
        missing, _, clear = typical(fit.filters * filters.new_tensor(WITHOUT_DELAY), places, SLIGHT_FILTER)
        if not clear.any():
            break
        filters = filters + missing
        fit = fit_channels(model, prepared, equalised(band, channels, filters[None]), *height)

    delay_m = torch.zeros_like(filters[:, 0])
    if advance_m is not None:
        offset_m, deviation_m, clear = typical(fit.clock_m + advance_m, places, SLIGHT_DELAY_M)
        delay_m = offset_m * (deviation_m < STEADY_M) * (clear.any() | filters.any())
    return Response(band, filters, delay_m) if filters.any() or delay_m.any() else None, fit
