"""Delay–angle power spectra (Eq. 11–15).

An array of C × R antennas has a beam power with only (2C − 1)(2R − 1) degrees of freedom. Spectra are kept in
an orthonormal basis of that space, where cosines equal those over all the 5° directions.
"""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from glocfm.dataset.channels import squared_magnitude, steering
from glocfm.dataset.radio import Radio
from glocfm.dataset.scene import as_tensor


def direction_grid(step_deg: float = 5.0) -> np.ndarray:
    """(1296, 3) unit vectors in front of the array, by azimuth and then elevation."""
    angles = np.radians(np.arange(-90 + step_deg / 2, 90, step_deg))
    azimuth, elevation = (axis.ravel() for axis in np.meshgrid(angles, angles, indexing="ij"))
    across = np.cos(elevation)
    return np.stack([across * np.cos(azimuth), across * np.sin(azimuth), np.sin(elevation)], axis=1)


def fourier_beams(radio: Radio, across: int, up: int) -> np.ndarray:
    """(antennas, across × up) weights for beams evenly spaced in spatial frequency."""
    frequencies = np.stack(np.meshgrid(np.fft.fftfreq(across), np.fft.fftfreq(up), indexing="ij")).reshape(
        2, -1
    )
    return np.exp(-2j * np.pi * radio.antennas / radio.spacing_wavelengths @ frequencies) / len(
        radio.antennas
    )


def beam_interpolation(radio: Radio, directions: np.ndarray) -> np.ndarray:
    """The power in any direction is a fixed combination of the powers in (2C − 1)(2R − 1) Fourier beams.

    Returns that combination, (beams, directions), found from channels with random phases.
    """
    beams = fourier_beams(radio, 2 * radio.cols - 1, 2 * radio.rows - 1)
    weights = np.exp(-2j * np.pi * radio.antennas @ directions[:, 1:].T) / len(beams)
    probes = np.exp(2j * np.pi * np.random.default_rng(0).uniform(size=(4 * beams.shape[1], len(beams))))
    return np.linalg.lstsq(np.abs(probes @ beams) ** 2, np.abs(probes @ weights) ** 2, rcond=1e-10)[0]


class AngularBasis:
    def __init__(self, radio: Radio, device: torch.device) -> None:
        self.radio = radio
        vectors, lengths, _ = np.linalg.svd(beam_interpolation(radio, direction_grid()), full_matrices=False)
        self.beams = as_tensor(fourier_beams(radio, 2 * radio.cols - 1, 2 * radio.rows - 1), device)
        self.to_basis = as_tensor(vectors * lengths, device)
        self.encoder_beams = as_tensor(fourier_beams(radio, 7, 7), device)

    def beam_powers(self, channels: Tensor) -> Tensor:
        return squared_magnitude(channels @ self.beams)

    def spectrum(self, channels: Tensor) -> Tensor:
        """(..., antennas) → (..., degrees of freedom)."""
        return self.beam_powers(channels) @ self.to_basis

    def beam_pattern(self, direction: Tensor) -> Tensor:
        """The spectrum of one path from a direction in the array's frame."""
        return self.spectrum(steering(self.radio, direction))


@lru_cache(maxsize=64)
def angular_basis(radio: Radio, device: torch.device) -> AngularBasis:
    return AngularBasis(radio, device)


def spread_over_taps(power: Tensor, delay_taps: Tensor, count: int) -> Tensor:
    """power × sinc²(delay − tap), the delay kernel of each path, (..., paths) → (..., count, paths)."""
    taps = torch.arange(count, device=power.device, dtype=power.dtype)[:, None]
    # The sine is the same for every tap. Keeping the delay just off a tap gives the limit, 1, instead of 0/0.
    nearest = delay_taps.round()
    fraction = delay_taps - nearest
    fraction = fraction.abs().clamp(min=1e-4).copysign(fraction)
    delay_taps = nearest + fraction
    numerator = power * (torch.sin(torch.pi * (delay_taps - nearest)) / torch.pi).square()
    return numerator[..., None, :] / (delay_taps[..., None, :] - taps).square_()


def unit_length(spectra: Tensor, tap_exponent: float = 1.0) -> Tensor:
    """(..., taps, angles) → (..., taps × angles), so that a dot product is the cosine of Eq. 15."""
    if tap_exponent != 1:
        spectra = spectra * (spectra.norm(dim=-1, keepdim=True) + 1e-12) ** (tap_exponent - 1)
    return torch.nn.functional.normalize(spectra.flatten(-2), dim=-1, eps=1e-20)
