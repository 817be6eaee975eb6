"""What real antennas and receivers do to a channel. These are statistical models, and not of any one product.

A fault is drawn once for all of a room's samples. Shapes: S samples, R receivers, A antennas, P paths, and K
frequencies, which are given in half bandwidths from the carrier.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from scipy import signal
from torch import Tensor

from glocfm.dataset.arrays import Antennas
from glocfm.dataset.channels import phasor, squared_magnitude, unit
from glocfm.dataset.scene import as_tensor

PROTOTYPES = (signal.buttap, partial(signal.cheb1ap, rp=0.5), partial(signal.besselap, norm="mag"))
ORDERS, CUTOFFS, CUTOFF_TOLERANCE = (2, 6), (0.7, 1.15), 0.03
LINEAR_PHASE_SHARE, TILT_NEPERS, RIPPLE_NEPERS = 0.35, 0.08, 0.04
PATTERN_EXPONENTS, BACK_LOBE, PATTERN_RIPPLE = (1, 4), 0.06, 0.08  # the last in nepers and radians
COUPLING_DB = (-22, -14)  # between neighbours
MISMATCH_RAD, CROSS_POLAR = 0.6, 0.7  # the latter is a reflection's amplitude in the other polarisation
DEAD_CHANCE, FEWEST_TO_LOSE_ONE = 0.6, 4
PLACEMENT_WAVELENGTHS = 0.02
SWITCHING_DEG = 10.0
IMAGE_DB = -18.0
INTERFERED_SHARE = 0.25  # of the band


def complex_normal(rng: Generator, *shape: int) -> np.ndarray:
    """Real and imaginary parts of σ = 1."""
    return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


def pattern(steering: Tensor, direction: Tensor, antennas: Antennas, rng: Generator) -> Tensor:
    """A beam 65° to 130° wide with the same total power, from which each antenna's own pattern strays."""
    exponent = rng.uniform(*PATTERN_EXPONENTS)
    lobe = ((1 + direction[..., :1]).clamp(min=0) / 2) ** exponent * (2 * exponent + 1) ** 0.5
    slopes = as_tensor(
        PATTERN_RIPPLE * complex_normal(rng, len(antennas.arrays), 2, steering.shape[-1]), lobe.device
    )
    across = direction[..., 1:]
    return steering * (lobe + BACK_LOBE) * (1 + across.to(slopes.dtype) @ slopes)


def coupling(values: Tensor, antennas: Antennas, rng: Generator) -> Tensor:
    """Each antenna passes some of its signal to the others, less and later the further they are."""
    apart = torch.cdist(antennas.positions, antennas.positions)  # (R, A, A)
    spacing = as_tensor([array.spacing_wavelengths for array in antennas.arrays], apart.device)[:, None, None]
    amplitude = 10 ** (rng.uniform(*COUPLING_DB) / 20) * (spacing / apart.maximum(spacing)) ** 1.5
    leak = amplitude * phasor(rng.uniform() - apart) * (apart > spacing / 2) * antennas.present[:, None]
    return values + values @ leak


def polarisation(steering: Tensor, direction: Tensor, antennas: Antennas, rng: Generator) -> Tensor:
    """The transmitter is tilted. That weakens the first path, and mixes the others with their cross-polar parts."""
    samples, receivers, paths, _ = steering.shape
    tilt = rng.normal(0, MISMATCH_RAD, (samples, receivers, 1))
    crossed = CROSS_POLAR / 2**0.5 * complex_normal(rng, samples, receivers, paths) * (np.arange(paths) > 0)
    return steering * as_tensor(np.cos(tilt) + np.sin(tilt) * crossed, steering.device)[..., None]


def dead(values: Tensor, antennas: Antennas, rng: Generator) -> Tensor:
    """Most receivers have an antenna that gives only noise."""
    counts = np.array([[len(array)] for array in antennas.arrays])
    broken = (rng.random(counts.shape) < DEAD_CHANCE) & (counts >= FEWEST_TO_LOSE_ONE)
    working = ~broken | (np.arange(values.shape[-1]) != rng.integers(counts))
    return values * as_tensor(working, values.device)[:, None]


def placement(steering: Tensor, direction: Tensor, antennas: Antennas, rng: Generator) -> Tensor:
    """Each antenna is off its place, along all three axes."""
    error = rng.normal(0, PLACEMENT_WAVELENGTHS, (len(antennas.arrays), 3, steering.shape[-1]))
    return steering * phasor(direction @ as_tensor(error, steering.device))


def switching(values: Tensor, antennas: Antennas, rng: Generator) -> Tensor:
    """The antennas are read in turn while the oscillator drifts, so their phases differ in every sample."""
    error = rng.normal(0, SWITCHING_DEG / 360, (*values.shape[:2], 1, values.shape[-1]))
    return values * phasor(as_tensor(error, values.device))


def receive_filter(channels: Tensor, frequency: np.ndarray, rng: Generator) -> Tensor:
    """A low-pass design with tilt and ripple. Synchronising the clocks has taken out the delay of its peak."""
    receivers = channels.shape[1]
    poles = PROTOTYPES[rng.integers(len(PROTOTYPES))](int(rng.integers(*ORDERS, endpoint=True)))[1]
    cutoff = rng.uniform(*CUTOFFS) * (1 + rng.normal(0, CUTOFF_TOLERANCE, (receivers, 1)))
    response = np.prod(poles / (poles - 1j * (frequency / cutoff)[..., None]), -1)  # (R, K)
    response = np.abs(response) if rng.uniform() < LINEAR_PHASE_SHARE else response
    ripple = np.cos(rng.uniform(2, 10) * frequency + rng.uniform(0, 2 * np.pi, (receivers, 1)))
    response = response * np.exp(
        rng.normal(0, TILT_NEPERS, (receivers, 1)) * frequency + RIPPLE_NEPERS * ripple
    )
    advances = np.exp(1j * np.pi * np.outer(np.arange(0, 4, 0.01), frequency))  # by up to four taps
    response = response * advances[np.abs(response @ advances.T).argmax(1)]
    return channels * as_tensor(response, channels.device)[:, None]


def hopping(channels: Tensor) -> Tensor:
    """Each frequency has a phase and a level of its own, as in Bluetooth, and is lined up with what all share."""
    channels = unit(channels.mT).mT
    shared = torch.linalg.eigh(channels @ channels.mH).eigenvectors[..., -1:]
    return channels * (shared.mH @ channels).sgn().conj()


def imbalance(channels: Tensor, frequency: np.ndarray, rng: Generator) -> Tensor:
    """Unequal I and Q branches add the conjugate of the subcarrier across the carrier."""
    receivers, antennas = channels.shape[1:3]
    image = 10 ** (IMAGE_DB / 20) * np.exp(2j * np.pi * rng.random((receivers, antennas, 1)))
    across = np.abs(frequency + frequency[:, None]).argmin(1)
    return channels + as_tensor(image, channels.device) * channels[..., across].conj()


def interference(channels: Tensor, frequency: np.ndarray, rng: Generator) -> Tensor:
    """Another station, as strong as the transmitter, sends on a part of the band."""
    samples, receivers, antennas, count = channels.shape
    used = np.abs(frequency - rng.uniform(-1, 1) * (1 - INTERFERED_SHARE)) < INTERFERED_SHARE
    symbols = as_tensor(complex_normal(rng, samples, 1, 1, count) * used / 2**0.5, channels.device)
    phases = phasor(as_tensor(rng.random((receivers, antennas, 1)), channels.device))
    return channels + squared_magnitude(channels).mean(-1, keepdim=True).sqrt() * phases * symbols


# From the steering vectors (S, R, P, A) and directions (S, R, P, 3) of paths in order of arrival, to the real ones.
ON_PATHS: dict[str, Callable[[Tensor, Tensor, Antennas, Generator], Tensor]] = {
    fault.__name__: fault for fault in (pattern, placement, polarisation)
}
# These act alike on steering vectors and on channels, (S, R, P or K, A).
ON_ANTENNAS: dict[str, Callable[[Tensor, Antennas, Generator], Tensor]] = {
    fault.__name__: fault for fault in (coupling, dead, switching)
}
# From channels (S, R, A, K) to what the receivers report.
ON_FREQUENCIES: dict[str, Callable[[Tensor, np.ndarray, Generator], Tensor]] = {
    "interference": interference,
    "filter": receive_filter,
    "imbalance": imbalance,
}
