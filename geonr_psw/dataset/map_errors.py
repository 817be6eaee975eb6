"""How a site differs from its map: walls stand a little off, their materials are guesses, and there is traffic.

Links that were traced in a map get these errors whenever they are used, so that a model expects them.
"""

import numpy as np

from common.geometry import unit_vector, zenith_azimuth
from geonr_psw.dataset.impairments import Noise, impair
from geonr_psw.dataset.links import (
    AOA_AZIMUTH,
    AOA_ZENITH,
    AOD_AZIMUTH,
    AOD_ZENITH,
    LENGTH,
    LOS,
    POWER,
    directions,
    strongest_first,
    wrap,
)

WALLS = Noise(power=6.0, length=0.9, departure=np.radians(0.6), arrival=np.radians(1.5), miss=0.4)
DIRECT_BLOCKED = 0.15
SHIFT_M = np.array([0.7, 0.7, 0.2])  # by which walls that stand off move every fix nearby
ECHOES, ECHO_SHARE = 5, 0.6  # off passing things, each from one of the link's two strongest rays
NEAREST_ECHO_M, FURTHEST_ECHO_M, ECHO_HEIGHT_M = 3.0, 40.0, 0.7
ECHO_LOSS_DB = (3.0, 30.0)


def echoes(rays: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(N, rays, 7) → (N, ECHOES, 7): rays that bounce once more, near the receiver."""
    shape = (len(rays), ECHOES)
    echo = rays[np.arange(len(rays))[:, None], rng.integers(2, size=shape)]
    distance = NEAREST_ECHO_M * (FURTHEST_ECHO_M / NEAREST_ECHO_M) ** rng.random(shape)
    zenith = np.pi / 2 + rng.normal(0, ECHO_HEIGHT_M, shape) / distance
    azimuth = rng.uniform(-np.pi, np.pi, shape)
    # From the scatterer back to the transmitter's image.
    back = echo[..., LENGTH, None] * directions(echo)[1] - distance[..., None] * unit_vector(zenith, azimuth)
    back_zenith, back_azimuth = zenith_azimuth(back)
    swing = np.where(echo[..., LOS] == 1, 1, rng.integers(-1, 1, shape))  # off a wall, or round an edge
    echo[..., AOD_AZIMUTH] += swing * wrap(back_azimuth - echo[..., AOA_AZIMUTH])
    echo[..., AOD_ZENITH] = np.pi / 2 + np.abs(back_zenith - np.pi / 2) * np.sign(
        echo[..., AOD_ZENITH] - np.pi / 2
    )
    echo[..., LENGTH] = np.linalg.norm(back, axis=-1) + distance
    echo[..., AOA_ZENITH], echo[..., AOA_AZIMUTH], echo[..., LOS] = zenith, azimuth, 0
    echo[..., POWER] -= rng.uniform(*ECHO_LOSS_DB, shape)
    echo[np.isnan(echo[..., POWER]) | (rng.random(shape) > ECHO_SHARE)] = np.nan
    return echo


def as_on_site(rays: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Traced rays (N, rays, 7) as they might be on the site. A link that would lose them all keeps its own."""
    direct = rays[..., LOS, None] == 1
    clear = np.where(direct & (rng.random((len(rays), 1, 1)) > DIRECT_BLOCKED), rays, np.nan)
    bounced = impair(np.where(direct, np.nan, rays), WALLS, rng, rays.shape[1])
    found = strongest_first(np.concatenate([clear, bounced, echoes(rays, rng)], 1), rays.shape[1])
    return np.where(np.isnan(found[:, :1, :1]), rays, found).astype(np.float32)
