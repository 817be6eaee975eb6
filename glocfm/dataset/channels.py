"""Channels from paths (Eq. 1 and 2), on the subcarriers or directly in a compact basis."""

from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from common.geometry import SPEED_OF_LIGHT
from glocfm.dataset.radio import Radio

# Per antenna and subcarrier, in units of the free-space power at 1 m: a 5 m link has 10 dB.
NOISE_POWER = 1 / 5**2 / 10
# Where a link's strongest arrival is put when its clock says nothing about the time of flight.
FREE_CLOCK_PEAK_S = 40e-9
TABLE_RANGE_S = (-100e-9, 700e-9)
TABLE_STEPS_PER_TAP = 32


def phasor(turns: Tensor) -> Tensor:
    """exp(2πj·turns). Separate sines and cosines are vectorised, where `polar` and a complex `exp` are not."""
    angle = 2 * torch.pi * turns
    return torch.complex(angle.cos(), angle.sin())


def squared_magnitude(values: Tensor) -> Tensor:
    return values.real.square() + values.imag.square()


def unit(values: Tensor) -> Tensor:
    return values * (squared_magnitude(values).sum(-1, keepdim=True) + 1e-30).rsqrt()


@lru_cache(maxsize=256)
def antenna_positions(radio: Radio, device: torch.device) -> Tensor:
    return torch.tensor(radio.antennas, dtype=torch.float32, device=device)


def steering(radio: Radio, direction: Tensor) -> Tensor:
    """The array's response to unit vectors in its own frame, (..., 3) → (..., antennas)."""
    return phasor(direction[..., 1:] @ antenna_positions(radio, direction.device).T)


def channels_from_paths(steering: Tensor, gain: Tensor, response: Tensor) -> Tensor:
    """Eq. 1: (..., paths, antennas), (..., paths) and (..., paths, K) → (..., antennas, K)."""
    return (steering * gain[..., None]).mT @ response


def peak_delay_s(radio: Radio, csi: Tensor) -> Tensor:
    """(..., antennas, subcarriers) → (...): when the power peaks, to half a tap, anywhere in the symbol."""
    offsets = radio.offsets_hz - radio.offsets_hz.min()
    spacing = np.diff(np.sort(offsets)).min()
    if np.abs(offsets / spacing - np.round(offsets / spacing)).max() > 0.1:
        spacing /= 8
    spacing = max(spacing, offsets.max() / 16384)
    slots = torch.from_numpy(np.round(offsets / spacing).astype(np.int64)).to(csi.device)
    size = 2 ** int(np.ceil(np.log2(2 * offsets.max() / spacing)))
    few = csi[..., :: max(1, csi.shape[-2] // 3), :]
    padded = few.new_zeros(*few.shape[:-1], size).index_copy_(-1, slots, few)
    peak = squared_magnitude(torch.fft.ifft(padded)).sum(-2).argmax(-1)
    return ((peak + size // 2) % size - size // 2) / (size * spacing)


def clock_advance_m(radio: Radio, csi: Tensor) -> Tensor:
    """(...): what `restart_clocks` takes off each link's delays, as a length."""
    return (peak_delay_s(radio, csi) - FREE_CLOCK_PEAK_S) * SPEED_OF_LIGHT


def restart_clocks(radio: Radio, csi: Tensor) -> Tensor:
    """Shift each link in time so that its strongest arrival comes at FREE_CLOCK_PEAK_S."""
    offsets_hz = torch.tensor(radio.offsets_hz, dtype=torch.float32, device=csi.device)
    return csi * phasor((peak_delay_s(radio, csi) - FREE_CLOCK_PEAK_S)[..., None, None] * offsets_hz)


class Subcarriers:
    """The channel as it is measured: one value a subcarrier."""

    def __init__(self, radio: Radio, device: torch.device) -> None:
        self.radio, self.device = radio, device
        self.offsets_hz = torch.tensor(radio.offsets_hz, dtype=torch.float32, device=device)
        self.size, self.noise_power = radio.subcarriers, NOISE_POWER

    def response(self, delay_s: Tensor) -> Tensor:
        return phasor(-delay_s[..., None] * self.offsets_hz)

    def project(self, csi: Tensor) -> Tensor:
        return csi


class Basis(Subcarriers):
    """A few orthonormal combinations of the subcarriers, divided by √N so that a path keeps its amplitude.

    Noise stays white in them, so simulating here equals simulating N subcarriers and projecting.
    """

    def __init__(self, radio: Radio, device: torch.device, columns: np.ndarray) -> None:
        super().__init__(radio, device)
        self.matrix = torch.tensor(columns.conj() / len(columns) ** 0.5, dtype=torch.complex64, device=device)
        self.size, self.noise_power = columns.shape[1], NOISE_POWER / len(columns)
        self.step_s = 1 / (TABLE_STEPS_PER_TAP * radio.bandwidth_hz)

    @cached_property
    def table(self) -> Tensor:
        delay_s = torch.arange(*TABLE_RANGE_S, self.step_s, device=self.device)
        return self.project(super().response(delay_s))

    def response(self, delay_s: Tensor) -> Tensor:
        return interpolate(self.table, (delay_s - TABLE_RANGE_S[0]) / self.step_s)

    def project(self, csi: Tensor) -> Tensor:
        return csi @ self.matrix


def interpolate(table: Tensor, position: Tensor) -> Tensor:
    """Rows of a complex table at fractional positions, (...) → (..., columns)."""
    flat = position.reshape(-1, 1).clamp(0, len(table) - 1.001)
    below = flat.long()
    rows = torch.nn.functional.embedding_bag(
        torch.cat([below, below + 1], 1),
        torch.view_as_real(table).flatten(1),
        per_sample_weights=torch.cat([below + 1 - flat, flat - below], 1),
        mode="sum",
    )
    return torch.view_as_complex(rows.view(*position.shape, -1, 2))


@lru_cache(maxsize=16)
def delay_taps(radio: Radio, device: torch.device, count: int = 20) -> Basis:
    """The first `count` taps of the inverse Fourier transform, 1/bandwidth apart."""
    turns = np.outer(radio.offsets_hz, np.arange(count) / radio.bandwidth_hz)
    return Basis(radio, device, np.exp(-2j * np.pi * turns) / len(turns) ** 0.5)
