"""One representation for any set of subcarriers. Delays are in metres here."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from common.geometry import SPEED_OF_LIGHT
from glocfm.dataset.channels import FREE_CLOCK_PEAK_S, Basis, interpolate, phasor, squared_magnitude
from glocfm.dataset.radio import Radio
from glocfm.dataset.scene import as_tensor

BIN_HZ, FEWEST_BINS = 2.5e6, 16
MODES, FILTER_DEGREE = 10, 4
BEYOND_BAND = 1.5  # in half spans from the mean frequency: how far a filter's polynomials are followed
WINDOW_START_M, LONGEST_WINDOW_M = -3.5, 45.0  # the delays that the modes span, counted from the direct path
DIFFUSE_ONSET_M, DIFFUSE_DECAY_M = 0.3, 4.0
SEARCH_TAP_M, SEARCH_TAPS = 3.75, 12
TAPER_CYCLES_PER_TAP = 0.6
TABLE_START_M, TABLE_END_M, TABLE_STEP_M = -10.0, 80.0, 0.04
PEAK_M = FREE_CLOCK_PEAK_S * SPEED_OF_LIGHT


class Band(Basis):
    """Neighbouring subcarriers are averaged into bins, which keeps every delay that a room can produce.

    The fit then works in a few modes: functions of frequency that span the delays just before and after the
    direct path, chosen so that diffuse multipath, which only arrives after it, is uncorrelated among them.
    """

    def __init__(self, radio: Radio, device: torch.device) -> None:
        offsets = radio.offsets_hz
        span_hz = float(np.ptp(offsets))
        bins = max(FEWEST_BINS, round(span_hz / BIN_HZ))
        bin_of = ((offsets - offsets.min()) / span_hz * bins).astype(int).clip(max=bins - 1)
        members = bin_of[:, None] == np.unique(bin_of)  # (subcarriers, bins)
        counts = members.sum(0)
        super().__init__(radio, device, members / np.sqrt(counts))
        self.span_hz = span_hz
        cycles_per_m = (offsets @ members / counts - offsets.mean()) / SPEED_OF_LIGHT

        def arrivals(delay_m: np.ndarray) -> np.ndarray:
            """(delays, bins): the channel of a unit path at each delay."""
            return np.exp(-2j * np.pi * np.outer(delay_m, cycles_per_m)) * np.sqrt(counts / len(offsets))

        # A window holds about delay × bandwidth independent values, and its edges take three more.
        window_m = min(LONGEST_WINDOW_M, (MODES - 3) * SPEED_OF_LIGHT / span_hz)
        in_window = arrivals(np.linspace(WINDOW_START_M, WINDOW_START_M + window_m, 200))
        subspace = np.linalg.svd(in_window.T, full_matrices=False).U[:, :MODES]
        # Within it, the Karhunen–Loève basis of an exponential power delay profile.
        late_m = np.linspace(0, 10 * DIFFUSE_DECAY_M, 400)
        amplitude = np.exp(-late_m / DIFFUSE_DECAY_M / 2)[:, None]
        diffuse = arrivals(DIFFUSE_ONSET_M + late_m) @ subspace.conj() * amplitude
        rotation, strengths, _ = np.linalg.svd(diffuse.T, full_matrices=False)
        to_modes = (subspace @ rotation).conj()  # (bins, modes)

        # A taper holds the search's resolution to what its grid can sample, however wide the band.
        taper = np.exp(-((cycles_per_m * SEARCH_TAP_M / TAPER_CYCLES_PER_TAP) ** 2))
        to_taps = (arrivals(SEARCH_TAP_M * np.arange(SEARCH_TAPS)) * taper).conj().T  # (bins, taps)
        table = arrivals(np.arange(TABLE_START_M, TABLE_END_M, TABLE_STEP_M))
        slopes = -2j * np.pi * cycles_per_m * table
        self.cycles_per_m = as_tensor(cycles_per_m, device)
        self.to_modes, self.to_taps = as_tensor(to_modes, device), as_tensor(to_taps, device)
        self.log_diffuse = as_tensor(np.log(strengths**2 / (strengths**2).mean() + 1e-9), device)  # (modes,)
        self.mode_table = as_tensor(np.hstack([table @ to_modes, slopes @ to_modes]), device)
        self.tap_table = as_tensor(table @ to_taps, device)
        shapes = self.legendre(cycles_per_m * SPEED_OF_LIGHT + offsets.mean())
        self.filter_shapes = as_tensor(shapes[1:], device)  # (degree, bins)
        self.filter_terms = as_tensor(to_modes.conj().T * shapes[:, None] @ to_modes, device)

    def legendre(self, offsets_hz: np.ndarray) -> np.ndarray:
        """(FILTER_DEGREE + 1, K): the polynomials over this band."""
        position = 2 * (offsets_hz - self.radio.offsets_hz.mean()) / self.span_hz
        return np.polynomial.legendre.legvander(position.clip(-BEYOND_BAND, BEYOND_BAND), FILTER_DEGREE).T

    def as_radio(self) -> Radio:
        """The radio whose subcarriers are the bins."""
        offsets_hz = tuple((self.cycles_per_m.double() * SPEED_OF_LIGHT).tolist())
        return replace(self.radio, subcarriers=len(offsets_hz), listed_offsets_hz=offsets_hz)

    def modes(self, channels: Tensor, delay_m: Tensor) -> Tensor:
        """Channels (..., antennas, bins), advanced by `delay_m` (...), in the modes."""
        return (channels * phasor(delay_m[..., None, None] * self.cycles_per_m)) @ self.to_modes

    def mode_response(self, excess_m: Tensor) -> tuple[Tensor, ...]:
        """A path's value in each mode, and its derivative by the delay: (...) → (..., modes) each."""
        return interpolate(self.mode_table, (excess_m - TABLE_START_M) / TABLE_STEP_M).chunk(2, -1)

    def tap_power(self, delay_m: Tensor, taps: int) -> Tensor:
        """A path's power in the search's first taps: (...) → (..., taps)."""
        rows = (delay_m - TABLE_START_M) / TABLE_STEP_M
        return squared_magnitude(interpolate(self.tap_table[:, :taps], rows))

    def peak_delay_m(self, channels: Tensor) -> Tensor:
        """(..., antennas, bins) → (...): the strongest arrival within 10 m of PEAK_M, to 20 cm."""
        delay_m = torch.arange(PEAK_M - 10, PEAK_M + 10, 0.2, device=channels.device)
        profile = squared_magnitude(channels @ phasor(self.cycles_per_m[:, None] * delay_m)).sum(-2)
        return delay_m[profile.argmax(-1)]


@lru_cache(maxsize=128)
def band_of(radio: Radio, device: torch.device) -> Band:
    return Band(radio, device)
