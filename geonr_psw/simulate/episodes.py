"""One episode of the street dataset, from traffic to Raymobtime's arrays."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from geonr_psw.simulate import city, traffic

if TYPE_CHECKING:
    from geonr_psw.simulate.street_scene import StreetTracer

BANDS_GHZ = (2.8, 60.0)
RECEIVERS = 10
RAYS_KEPT = 25
WEAKEST_RAY_DBM = -160.0
# Powers of two, so that rounded float32 values end in zero bits and compress: 1/16 dB, 3.6 ps (1 mm),
# 1/256 degree (1 cm at 150 m), and 8 degrees of phase.
FIELD_STEPS = 2.0 ** np.array([-4, -38, -8, -8, -8, -8, 0, 3])


def strongest(fields: np.ndarray) -> np.ndarray:
    """One link's paths (P, 8) as (RAYS_KEPT, 8): detectable, distinct, strongest first, padded with NaN."""
    # Very rarely, Sionna repeats a direct path with its departure direction unset, at zenith 0.
    fields = fields[(fields[:, 0] > WEAKEST_RAY_DBM) & (fields[:, 2] > 0)]
    fields = np.round(fields / FIELD_STEPS) * FIELD_STEPS
    fields = np.unique(fields, axis=0)[::-1][:RAYS_KEPT]
    return np.vstack([fields, np.full((RAYS_KEPT - len(fields), 8), np.nan)])


def choose_receivers(seed: int, episode: int, scenes: int) -> tuple[traffic.Traffic, np.ndarray]:
    """The episode's traffic, and the vehicles that carry a receiver. Quiet side streets get extra weight."""
    rng = np.random.default_rng([seed, episode])
    vehicles = traffic.simulate(scenes, rng)
    present = np.flatnonzero(vehicles.inside[0])
    on_side_street = np.abs(np.sin(vehicles.heading[present])) > 0.5
    weight = np.where(on_side_street, 0.6 / on_side_street.sum(), 0.4 / (~on_side_street).sum())
    return vehicles, rng.choice(present, RECEIVERS, replace=False, p=weight)


def trace_episode(
    tracer: "StreetTracer",
    vehicles: traffic.Traffic,
    carriers: np.ndarray,
    station: ArrayLike = city.TRANSMITTER_M,
    bands_ghz: tuple[float, ...] = BANDS_GHZ,
) -> np.ndarray:
    """Rays (bands, scenes, receivers, rays, 8); NaN where a receiver has left or hears nothing."""
    rays = np.full((len(bands_ghz), len(vehicles.xy), RECEIVERS, RAYS_KEPT, 8), np.nan, np.float32)
    for scene, inside in enumerate(vehicles.inside[:, carriers]):
        if inside.any():
            tracer.place(vehicles.bodies(scene))
            antennas = vehicles.antennas(scene)[carriers[inside]]
            rays[:, scene, inside] = tracer.trace(station, antennas, [1e9 * ghz for ghz in bands_ghz])
    return rays
