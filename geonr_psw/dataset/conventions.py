"""The usual ways to get a ray table's angles and units wrong, and how labelled links give them away."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from common.errors import InputError
from common.geometry import zenith_azimuth
from geonr_psw.dataset.links import (
    AOD_ZENITH,
    AZIMUTHS,
    LENGTH,
    LOS,
    Links,
    are_level,
    directions,
    first_arrivals,
    have_relative_delays,
    wrap,
)
from geonr_psw.dataset.station import (
    BEARING_RAD,
    FEWEST_DIRECT,
    SIMPLER_FIT,
    Station,
    densest,
    find_station,
    likely_direct,
    meeting_point,
    resect,
)

# From the unit vectors of departure and arrival as they are written, to the ones that were meant.
Reading = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
LEVEL = np.array([1, 1, 0])
CLEARLY_BETTER, SAME_TURN_DEG = 1.5, 10
NEAR_THE_MAP_M, FEWEST_SEEN, LEAST_SEEN_SHARE = 15.0, 10, 0.3
MISTAKES: dict[str, Reading] = {
    "the departure (aod) and arrival (aoa) columns seem swapped": lambda d, a: (a, d),
    "the departure and arrival azimuths seem swapped": lambda d, a: (
        np.where(LEVEL, a, d),
        np.where(LEVEL, d, a),
    ),
    "arrival angles must point back along the ray": lambda d, a: (d, -a),
    "zenith angles must be measured from straight up": lambda d, a: (d * [1, 1, -1], a * [1, 1, -1]),
    "azimuths must run from +x towards +y, and these seem clockwise": lambda d, a: (
        d * [1, -1, 1],
        a * [1, -1, 1],
    ),
    "azimuths must run from +x towards +y, and these seem compass bearings (or x and y are swapped)": (
        lambda d, a: (d[..., [1, 0, 2]], a[..., [1, 0, 2]])
    ),
}


def as_written(departure: np.ndarray, arrival: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return departure, arrival


def reread(rays: np.ndarray, read: Reading) -> np.ndarray:
    """Rays (..., 7) with the angles that were meant."""
    rays = rays.copy()
    departure, arrival = read(*directions(rays))
    rays[..., AOD_ZENITH:LOS] = np.stack([*zenith_azimuth(departure), *zenith_azimuth(arrival)], -1)
    return rays


def check_against_positions(links: Links, source: str) -> None:
    """Direct rays, followed from their receivers by either angle, must meet at the transmitter."""
    rays, position = likely_direct(links)
    length = rays[:, LENGTH, None]

    def scatter_m(read: Reading) -> float:
        departure, arrival = read(*directions(rays))
        return densest(np.hstack([position - length * departure, position + length * arrival]), 0.25)[1] + 0.1

    def explained(read: Reading, find: Callable[[np.ndarray, np.ndarray], Station]) -> tuple[float, Station]:
        meant = reread(rays, read)
        station = find(meant, position)
        return station.explains(directions(meant)[0], position), station

    def refuse(message: str) -> None:
        raise InputError(f"{source}: the rays don't fit the positions: {message}")

    given, station = explained(as_written, resect)
    scatters_m = {message: scatter_m(read) for message, read in MISTAKES.items()}
    message = min(scatters_m, key=scatters_m.__getitem__)
    # A turned array or a free heading scatters the rays too, and then another reading may win by chance.
    if scatters_m[message] < scatter_m(as_written) / 2:
        mended, _ = explained(MISTAKES[message], lambda *direct: Station(meeting_point(*direct)))
        if mended > SIMPLER_FIT * given:
            refuse(message)

    # Without times of flight, the angles must tell.
    swapped, *_, clockwise, compass = MISTAKES
    mirrored, mirrored_station = explained(MISTAKES[clockwise], resect)
    if mirrored > CLEARLY_BETTER * given + FEWEST_DIRECT:
        refuse(compass if abs(mirrored_station.turn_deg - 90) < SAME_TURN_DEG else clockwise)
    opposed = np.abs(wrap(np.subtract(*rays[:, AZIMUTHS].T) - np.pi)) < 2 * np.radians(SAME_TURN_DEG)
    if abs(station.turn_deg) > 180 - SAME_TURN_DEG and opposed.sum() > SIMPLER_FIT * given > FEWEST_DIRECT:
        refuse(f"{swapped}, or both azimuths turned by 180°")


def check_scale(links: Links, source: str) -> None:
    """Two receivers cannot be further apart than their paths are long together."""
    extent = np.linalg.norm(np.subtract(*np.quantile(links.position, [0.99, 0.01], axis=0)))
    lengths = (np.nanmax if have_relative_delays(links.rays) else np.nanmin)(links.rays[..., LENGTH], axis=1)
    if not np.ptp(np.quantile(lengths, [0.25, 0.75])) / 200 < extent < 10 * np.abs(lengths).max():
        raise InputError(
            f"{source}: positions span {extent:.3g}, but paths are {np.median(lengths):.3g} m long; "
            "x, y and z must be in metres, and times in seconds"
        )


def check_against_map(real: Links, traced: Links, source: str) -> None:
    """Real links must lie in the map and, where it has line of sight, mostly leave its station towards them."""
    if are_level(real.rays):
        raise InputError(f"{source}: has no zenith angles, which a map's links need beside them")
    tree = KDTree(traced.position)
    distance, nearest = tree.query(real.position)
    spacing = np.median(tree.query(traced.position, [2])[0])
    if distance.min() > NEAR_THE_MAP_M + spacing:
        raise InputError(
            f"{source}: its positions are {distance.min():,.0f} m or more from the map's; they must share one frame"
        )
    seen = real[(traced.rays[nearest, :, LOS] == 1).any(1)]
    misfit = find_station(traced).misfit(directions(first_arrivals(seen.rays))[0], seen.position)
    if len(seen) >= FEWEST_SEEN and np.mean(misfit < 2 * BEARING_RAD) < LEAST_SEEN_SHARE:
        raise InputError(
            f"{source}: the rays don't leave the map's station towards their positions; "
            "check its position and yaw_pitch_roll_deg in the stations file"
        )
