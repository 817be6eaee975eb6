"""The errors with which a real receiver estimates rays."""

from dataclasses import dataclass, replace

import numpy as np

from common.geometry import SPEED_OF_LIGHT
from geonr_psw.dataset.links import AOA_AZIMUTH, AZIMUTHS, LENGTH, LOS, first_arrivals, strongest_first, wrap


@dataclass(frozen=True)
class Noise:
    """Standard deviations of independent Gaussian errors, in dB, metres and radians."""

    power: float = 0.0
    length: float = 0.0
    departure: float = 0.0
    arrival: float = 0.0
    clock: float = 0.0
    """Shared by a link's rays, as is the heading."""
    heading: float = 0.0
    miss: float = 0.0
    """The probability that a ray is not detected."""
    relative_delays: bool = False
    """Delays count from the first ray that is detected."""
    own_heading: bool = False
    """Arrival azimuths are in the frame of a vehicle that may face any way."""

    def per_ray(self) -> np.ndarray:
        """The deviations of a ray's six measured fields."""
        return np.array([self.power, self.length, *[self.departure] * 2, *[self.arrival] * 2])


ESTIMATED = Noise(
    power=2.0,
    length=1e-9 * SPEED_OF_LIGHT,
    departure=np.radians(1),
    arrival=np.radians(3),
    clock=30e-9 * SPEED_OF_LIGHT,
    heading=np.radians(5),
    miss=0.1,
)
# Traced rays are exact but for the rounding in their files.
ROUNDING = Noise(power=0.05, length=0.002, departure=5e-5, arrival=5e-5, clock=1e-4, heading=1e-6)
NOISE_OF = {
    "none": ROUNDING,
    "estimated": ESTIMATED,
    "unknown-clock": replace(ESTIMATED, relative_delays=True),
    "unknown-heading": replace(ESTIMATED, own_heading=True),
    "unknown-both": replace(ESTIMATED, relative_delays=True, own_heading=True),
}


def impair(rays: np.ndarray, noise: Noise, rng: np.random.Generator, count: int) -> np.ndarray:
    """The `count` strongest rays by noisy power, without their line-of-sight flags. (N, rays, 7) in."""
    noisy = rays.copy()
    noisy[..., :LOS] += rng.standard_normal((*rays.shape[:2], LOS), np.float32) * noise.per_ray()
    noisy[..., LENGTH] += rng.normal(0, noise.clock, (len(rays), 1))
    noisy[..., AOA_AZIMUTH] += rng.normal(0, noise.heading, (len(rays), 1))
    noisy[..., LOS] *= 0
    noisy[rng.random(rays.shape[:2]) < noise.miss] = np.nan
    noisy = strongest_first(noisy, count)
    if noise.relative_delays:
        noisy[..., LENGTH] -= first_arrivals(noisy)[:, None, LENGTH]
    if noise.own_heading:
        noisy[..., AOA_AZIMUTH] += rng.uniform(-np.pi, np.pi, (len(rays), 1))
    noisy[..., AZIMUTHS] = wrap(noisy[..., AZIMUTHS])
    return noisy
